"""Time as a frame count, tied to the monotonic clock by one anchor."""

COMMIT_AHEAD_SECONDS = 0.2
CATCH_UP_SECONDS = 1.0
"""Players absorb a burst this long. After a longer stop the anchor moves instead."""


class Timeline:
    """`frame` is the first frame that is not yet committed. Every time is derived from it, so none can drift."""

    def __init__(self, fps: int, frame: int, air_time: float, date: float) -> None:
        """`frame` airs at monotonic `air_time`, which is Unix time `date`. The wall clock is never read again."""
        self.fps = fps
        self.frame = frame
        self._anchor = air_time - frame / fps
        self._date_offset = date - air_time

    @property
    def air_time(self) -> float:
        return self._anchor + self.frame / self.fps

    @property
    def date(self) -> float:
        return self.air_time + self._date_offset

    @property
    def commit_time(self) -> float:
        return self.air_time - COMMIT_AHEAD_SECONDS

    def advance(self, frames: int) -> None:
        self.frame += frames

    def recover(self, now: float) -> float:
        """Re-anchor if the process was stopped for longer than can be caught up. Returns the seconds given up."""
        if now - self.air_time <= CATCH_UP_SECONDS:
            return 0
        lost = now - self.commit_time
        self._anchor += lost
        return lost
