"""The sizes that one generator can make, each with its own job times. An untried size is estimated from the others."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import linear_regression

from streamd.core.pool.job_times import JobTime, JobTimes
from streamd.core.values.spec import GeneratorSpec, Price
from streamd.h3.rules import TIME_GROWTH, time_factor
from streamd.media.size import Size

LEAST_GROWTH, MOST_GROWTH = 0.5, 1.5
"""A few jobs at neighbouring sizes can suggest that time grows with any power of the area."""
FAILURES_TO_REST = 2
"""In a row. A size that has made a clip gets one more, since two may be chance."""
FIRST_REST_SECONDS, LONGEST_REST_SECONDS = 30.0, 3600.0


@dataclass(eq=False)
class Rung:
    size: Size
    price: Price | None
    times: JobTimes
    cold: bool = True
    """Its next job may load the model or compile."""
    failures: int = 0
    """In a row."""
    rests_until: float | None = None
    """While it is left out, because it keeps failing. The GPU may lack the memory for it."""
    head_start: float = 0
    """How long before its job's end a requested clip can begin to air, since it comes in pieces."""


class Ladder:
    def __init__(self, spec: GeneratorSpec) -> None:
        self.rungs = [
            Rung(
                size,
                spec.size_prices.get(size, spec.price),
                JobTimes(spec.clip_seconds, overlap=spec.max_in_flight, regular=spec.takes_prompts),
            )
            for size in sorted(spec.sizes, key=lambda size: -size.area)
        ]
        """Largest first."""
        self.largest, self.smallest = self.rungs[0], self.rungs[-1]
        self.has_choice = len(self.rungs) > 1
        self._by_size = {rung.size: rung for rung in self.rungs}

    def __contains__(self, size: Size) -> bool:
        return size in self._by_size

    @property
    def warm_clips(self) -> int:
        return sum(rung.times.warm_clips for rung in self.rungs)

    @property
    def jobs(self) -> int:
        return sum(rung.times.jobs for rung in self.rungs)

    @property
    def failures(self) -> int:
        return sum(rung.times.failures for rung in self.rungs)

    @property
    def outages(self) -> int:
        return sum(rung.times.outages for rung in self.rungs)

    @property
    def overdue_seconds(self) -> float:
        """Of the slowest size that has been tried, or 0."""
        return max(rung.times.overdue_seconds or 0 for rung in self.rungs)

    @property
    def usable(self) -> list[Rung]:
        """Those under any that rests."""
        return [*takewhile(lambda rung: rung.rests_until is None, reversed(self.rungs))][::-1]

    def nearest(self, size: Size) -> Rung:
        return self._by_size[size.nearest(self._by_size)]

    def within(self, area: float) -> Rung:
        """The largest usable one of at most that area, or else the smallest."""
        return next((rung for rung in self.usable if rung.size.area <= area), self.smallest)

    def cool(self) -> None:
        for rung in self.rungs:
            rung.cold = True

    def failed(self, rung: Rung, now: float) -> None:
        """For a reason that may lie in the request."""
        rung.failures += 1
        if (beyond := rung.failures - FAILURES_TO_REST - (not rung.cold)) >= 0 and rung is not self.smallest:
            rest = FIRST_REST_SECONDS * 4.0 ** min(beyond, 10)
            rung.rests_until = now + min(rest, LONGEST_REST_SECONDS)

    def succeeded(self, rung: Rung) -> None:
        rung.failures, rung.rests_until = 0, None

    def end_rests(self, now: float) -> None:
        for rung in self.rungs:
            if rung.rests_until is not None and now >= rung.rests_until:
                rung.rests_until = None

    def rendered(self, rung: Rung, seconds: float) -> None:
        rung.times.record_time(seconds, cold=rung.cold)
        rung.cold = False
        self._estimate()

    def record(self, rung: Rung, job: JobTime) -> None:
        """A warm job. A new pace at one size outdates the times of the others, which may seldom be used."""
        if rung.times.record(job):
            for other in self.rungs:
                if other is not rung:
                    other.times.forget()
        self._estimate()

    def forget_last_failures(self) -> None:
        for rung in self.rungs:
            rung.times.forget_last_failures()
        self._estimate()

    def _estimate(self) -> None:
        if not self.has_choice:
            return
        warm = [rung for rung in self.rungs if rung.times.warm_clips and rung.times.job_seconds]
        if not (known := warm or [rung for rung in self.rungs if rung.times.cold_seconds][-1:]):
            return
        growth = _growth(known)
        for rung in self.rungs:
            if rung not in known:
                like = self._by_size[rung.size.nearest(each.size for each in known)]
                rung.times.estimate(like.times, time_factor(rung.size, like.size, growth))


def _growth(rungs: Sequence[Rung]) -> float:
    areas = [math.log(rung.size.area) for rung in rungs]
    if len(set(areas)) < 2:
        return TIME_GROWTH
    slope, _ = linear_regression(areas, [math.log(rung.times.job_seconds or 1) for rung in rungs])
    return min(max(slope, LEAST_GROWTH), MOST_GROWTH)
