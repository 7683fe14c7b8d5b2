"""Spreads the budget over the day: a token bucket, kept as the debt that spending runs up and time pays off.

Ambient clips may run up a small debt. Requested ones may run up the part that is kept for them as well, and ambient
clips then wait until that is paid off.
"""

import math
from typing import NamedTuple

from streamd.core.values.charge import DAY

AMBIENT_BURST = 0.02
"""Of the budget. It lets a new channel make its first reruns and its reserve at once."""


class Limits(NamedTuple):
    per_day: float
    kept: float
    """For requested prompts."""
    job: float
    """The usual cost of the dearest job."""
    scene: float
    """The same of the longest scene."""

    @property
    def ambient_debt(self) -> float:
        return AMBIENT_BURST * self.per_day

    @property
    def scene_debt(self) -> float:
        """The most at which a scene goes on that began at `ambient_debt`."""
        return self.ambient_debt + self.scene - self.job

    @property
    def requested_debt(self) -> float:
        return self.scene_debt + max(self.kept, self.job)

    @property
    def ambient_rate(self) -> float:
        """Each second. With the burst, a day of it just fits under the cap, so there is no gap at the day's end."""
        return max(0, self.per_day - self.kept - self.ambient_debt) / DAY


class Allowance:
    def __init__(self) -> None:
        self.debt = 0.0

    def add(self, amount: float) -> None:
        self.debt = max(0, self.debt + amount)

    def pay_off(self, seconds: float, limits: Limits) -> None:
        """What only requested prompts can have run up is paid off at the whole budget's rate."""
        debt = min(self.debt, limits.requested_debt + limits.job)  # The budget may have been lowered.
        if (beyond := debt - limits.ambient_debt - limits.scene) > 0 and limits.per_day:
            paid = min(beyond, seconds * limits.per_day / DAY)
            debt, seconds = debt - paid, seconds - paid * DAY / limits.per_day
        self.debt = max(0, debt - seconds * limits.ambient_rate)

    def seconds_until(self, debt: float, limits: Limits) -> float:
        """Until the debt has fallen to that."""
        if self.debt <= debt:
            return 0
        turn = min(max(limits.ambient_debt + limits.scene, debt), self.debt)
        if not limits.per_day or (turn > debt and not limits.ambient_rate):
            return math.inf
        return (self.debt - turn) * DAY / limits.per_day + ((turn - debt) / limits.ambient_rate if turn > debt else 0)
