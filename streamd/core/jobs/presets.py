"""When preparing has the time for the slow preset, which takes fewer bits."""

from streamd.core.jobs.scheduler import Scheduler
from streamd.core.jobs.supply import usual_supply

SLOW_PRESET_COST = 2.0
"""About how many times as long a clip takes to prepare with it."""
MARGIN = 1.25


def affords_slow_preset(scheduler: Scheduler) -> bool:
    """Whether the workers would keep up even if every clip took it."""
    if scheduler.preparing_is_behind:
        return False
    needed = min(usual_supply(scheduler) or 1, 1)
    pace = scheduler.preparing.supply
    return pace is None or pace * scheduler.prepare_workers / SLOW_PRESET_COST >= MARGIN * needed


def at_fast_preset(preparing_seconds: float, *, slow: bool) -> float:
    """What the workers can do is judged by the fast preset, since they take it whenever they must."""
    return preparing_seconds / SLOW_PRESET_COST if slow else preparing_seconds
