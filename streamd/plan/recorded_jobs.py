"""A generator that does, at each moment of a simulation, what the real one did at that moment."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median

from streamd.core.pool.job import Job
from streamd.core.values.failures import FailureReason
from streamd.h3.rules import time_factor
from streamd.media.size import Size

FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS = 1.0, 30.0
SHORTEST_SECONDS = 0.001


@dataclass(frozen=True)
class Attempt:
    start: float
    seconds: float
    size: Size
    failure: FailureReason | None

    @property
    def end(self) -> float:
        return self.start + self.seconds


class RecordedJobs:
    """A run of failures is one outage, which costs the same time whichever job runs into it."""

    def __init__(self, attempts: Sequence[Attempt], until: float) -> None:
        """In the order of their starts. At least one must have made a clip."""
        self._made = [each for each in attempts if not each.failure]
        self._usual = {
            size: median(each.seconds for each in self._made if each.size == size)
            for size in {each.size for each in self._made}
        }
        self._next = 0
        self._outages: list[Attempt] = []
        starts = [each.start for each in self._made]
        for has_failed, run in groupby(attempts, lambda each: bool(each.failure)):
            if has_failed:
                first, *_ = failed = list(run)
                following = starts[(place := bisect_right(starts, failed[-1].start)) : place + 1]
                # A job that still hangs has no record yet, so an outage with no clip after it lasts to the end.
                latest = failed[-1].end + LONGEST_BACKOFF_SECONDS
                over = min(*following, latest) - FIRST_BACKOFF_SECONDS if following else until
                self._outages.append(Attempt(first.start, over - first.start, first.size, failed[-1].failure))

    def __call__(self, job: Job, now: float) -> tuple[float, FailureReason | None]:
        usual = self._usual_at(job.rung.size)
        while self._outages and self._outages[0].end <= now + SHORTEST_SECONDS:
            del self._outages[0]
        if self._outages and (outage := self._outages[0]).start <= now + usual / 2:
            return outage.end - now, outage.failure
        while self._next < len(self._made) and self._made[self._next].end <= now:
            self._next += 1
        if self._next == len(self._made) or (real := self._made[self._next]).start > now + usual:
            return max(usual, SHORTEST_SECONDS), None
        self._next += 1
        return max(usual + real.seconds - self._usual[real.size], SHORTEST_SECONDS), None

    def _usual_at(self, size: Size) -> float:
        nearest = size.nearest(self._usual)
        return self._usual[nearest] * time_factor(size, nearest)
