"""One read-only view of the channel, and of why it is short of footage.

The verdict, the alerts, the prompts' delays and the page's "next" all read it, so they cannot disagree.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from streamd.core.clips import AirKind
from streamd.core.forecast.forecast import Forecast
from streamd.core.pool.generator_state import GeneratorState
from streamd.core.stages import Delay
from streamd.core.values.verdict import Advice


class Cause(Enum):
    """Why fresh footage is short, or is not on air."""

    FORCED_SLATE = auto()
    STORAGE = auto()
    DOWN = auto()
    HUNG = auto()
    REVIEW = auto()
    """Clips cannot be checked, or so many wait that no more are made."""
    DRAINED = auto()
    """The generators that are left cannot keep up."""
    BUDGET = auto()
    """Everything works, and only money keeps footage short."""
    SHOW_CHANGE = auto()
    OPENING = auto()
    IDLE = auto()
    NO_RERUNS = auto()
    """The show on air has none."""
    SLOW = auto()
    """The supply is under what the expected share needs."""


@dataclass(frozen=True)
class Reserve:
    """A paced channel's lead."""

    spent: bool
    """No fresh scene is left but the one on air, if that."""
    all_stalled: bool


@dataclass(frozen=True)
class View:
    now: float
    causes: frozenset[Cause]
    storage_fault: Advice | None
    in_use: Sequence[GeneratorState]
    """The generators that are not drained."""
    delay: Delay | None
    """Why no new job can be expected at any given time, if that is so."""
    is_starved: bool
    """Generators hang or are down, and the others cannot make up for it."""
    forecast: Forecast
    share: float
    """The fresh share that is expected."""
    least_supply: float
    on_air: AirKind
    underrun: bool
    has_been_fresh: bool
    has_history: bool
    """Fresh footage has aired, in this run or an earlier one."""
    lead_seconds: float
    buffer_is_full: bool
    round_seconds: float
    unfinished_seconds: float
    """The footage so far of a channel that is waiting to open, or for the rest of a show's scene."""
    reserve: Reserve | None
    """None unless the channel is paced."""

    @property
    def is_fresh(self) -> bool:
        return self.on_air is AirKind.FRESH

    @property
    def all_down(self) -> bool:
        return not any(generator.usable for generator in self.in_use)

    @property
    def any_stalled(self) -> bool:
        return self.has(Cause.DOWN, Cause.HUNG)

    def has(self, *causes: Cause) -> bool:
        """Whether any of them holds."""
        return not self.causes.isdisjoint(causes)
