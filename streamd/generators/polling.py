"""When to ask a server whether a job is done: often where its last jobs ended, and seldom elsewhere."""

from collections import deque

JOBS_KEPT = 10
EARLY, LATE = 0.9, 1.1
"""A job is expected to end between these shares of the shortest and of the longest recent one."""


class PollSchedule:
    def __init__(self, *, always_often: bool = False) -> None:
        self._always_often = always_often
        self._ends: deque[tuple[float, float]] = deque(maxlen=JOBS_KEPT)

    def record(self, last_seen_running: float, seen_done: float) -> None:
        """A job ended between these two ages."""
        self._ends.append((last_seen_running, seen_done))

    def pause(self, age: float, *, awaited: bool = False) -> float:
        """The seconds until the next poll of a job that is this old."""
        # The GPU idles from a job's end to our next poll. This keeps that to about half a percent of a job.
        often = _within(age / 200, 0.04, 1)
        if self._always_often:
            return often
        # The first job may also have compiled, so the second can end at any time too.
        seldom = _within(age / 5, 0.5, 5) if len(self._ends) > 1 else _within(age / 20, 0.25, 2)
        if awaited:
            often, seldom = _within(age / 1000, 0.025, 0.1), _within(age / 100, 0.1, 1)
        if not self._ends:
            return seldom
        opens = EARLY * min(running for running, _ in self._ends)
        closes = LATE * max(done for _, done in self._ends)
        return _within(opens - age if age < opens else (age - closes) / 10, often, seldom)


def _within(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)
