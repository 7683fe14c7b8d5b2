"""The buffer target in force: the operator's, or the automatic one.

The automatic target is the smallest that would have ridden out the slow jobs and retries of the last two days. It
measures their effect, not their causes: a dip is how far the lead fell before it was full again, plus any time spent
dry. That holds for any mix of servers, job times and failures, and needs no model of them.
"""

import math
from collections import deque
from collections.abc import Iterable

from streamd.core.events import DipsChanged, Emit
from streamd.core.policy import CurrentPolicy

HOURS_KEPT = 48
MARGIN = 1.5
"""The next dip may be deeper than any so far."""
SPARE_SECONDS = 1.0
STARTING_SECONDS = 30.0
"""Held at least until an hour has been measured."""


class BufferTarget:
    def __init__(self, policy: CurrentPolicy, emit: Emit) -> None:
        self.deepest_by_hour: deque[float] = deque([0.0], maxlen=HOURS_KEPT)
        self._policy = policy
        self._emit = emit
        self.deepest_dip = 0.0
        self._into_hour = 0.0
        self._lead: float | None = None
        self._dip = 0.0
        self._bottom = 0.0
        self._for_warning = 0.0
        self._surplus = 0.0

    @property
    def seconds(self) -> float:
        return self._policy().target_seconds or self.automatic_seconds

    @property
    def automatic_seconds(self) -> float:
        least, most = self._policy().target_bounds
        return min(max(self._wanted, least), most)

    @property
    def reason(self) -> str:
        """Why the automatic target is what it is."""
        hours, wanted = len(self.deepest_by_hour), self._wanted
        if wanted == self._for_warning:
            why = f"the channel is paced, and {wanted:g} s leaves time for a warning when a job hangs"
        elif wanted > self.needed:
            why = f"under an hour is measured, so it holds {STARTING_SECONDS:g} s to start with"
        else:
            span = "the last hour" if hours == 1 else f"the last {hours} hours"
            why = (
                f"slow jobs and retries cost up to {self.deepest_dip:.1f} s of lead in {span}; {wanted:g} s covers that"
            )
        bound = "min" if wanted < self.automatic_seconds else "max"
        return (
            why
            if wanted == self.automatic_seconds
            else f"{why}, but {bound}_target_seconds is {self.automatic_seconds:g}"
        )

    def restore(self, deepest_by_hour: Iterable[float]) -> None:
        """The last hour goes on, so that restarts never count as hours measured."""
        self.deepest_by_hour = deque([*deepest_by_hour] or [0], maxlen=HOURS_KEPT)
        self.deepest_dip = max(self.deepest_by_hour)

    def observe(self, lead: float, seconds: float, *, missed_seconds: float) -> None:
        """`seconds` have aired since the last call, in which `missed_seconds` of fresh footage were wanted in vain."""
        target = self.seconds + self._surplus
        self._into_hour += seconds
        if self._into_hour >= 3600:
            self._into_hour = 0
            self.deepest_by_hour.append(0)
            self._dips_changed()
        if lead >= target or self._dip <= 0:
            # A dip that the largest target would not have covered is an outage, which is no reason to hold more.
            if self.deepest_by_hour[-1] < self._bottom <= self._policy().target_bounds[1]:
                self.deepest_by_hour[-1] = self._bottom
                self._dips_changed()
            self.forget_dip()
        if self._lead is not None and lead < target:
            self._dip += min(self._lead, target) - lead + missed_seconds
            self._bottom = max(self._bottom, self._dip)
        self._lead = lead

    def discount(self, seconds: float) -> None:
        """Lead that was spent on purpose. More lead would only be spent as well, so it must not raise the target."""
        self._dip -= seconds
        self._bottom -= seconds

    def allow_for_warning(self, spent_before_acting: float) -> None:
        """A paced lead hardly dips, so its dips alone would size a reserve that is gone before anybody is warned."""
        self._for_warning = math.ceil(spent_before_acting)

    def allow_for_surplus(self, seconds: float) -> None:
        """Lead that is held above the target. Dips count from there, or it would hide them."""
        self._surplus = seconds

    def forget_dip(self) -> None:
        self._dip = self._bottom = 0

    @property
    def is_too_small(self) -> bool:
        """For the dips that have been measured, which the automatic target would cover."""
        return min(self._for_dips, self.automatic_seconds) > self.seconds

    @property
    def needed(self) -> float:
        return max(self._for_dips, self._for_warning)

    @property
    def _for_dips(self) -> float:
        return math.ceil(MARGIN * self.deepest_dip + SPARE_SECONDS)

    @property
    def _wanted(self) -> float:
        return self.needed if len(self.deepest_by_hour) > 1 else max(self.needed, STARTING_SECONDS)

    def _dips_changed(self) -> None:
        self.deepest_dip = max(self.deepest_by_hour)
        self._emit(DipsChanged([round(dip, 1) for dip in self.deepest_by_hour]))
