"""Time as a frame count, tied to the monotonic clock by one anchor."""

COMMIT_AHEAD_SECONDS = 0.15
"""Every cut waits this long, and a hold-up of the event loop that is shorter makes no frame late."""
LAST_COMMIT_SECONDS = 0.06
"""While a requested clip is on its way. WebRTC's sound must leave 0.04 s before air."""
CATCH_UP_SECONDS = 1.0
"""Players absorb a burst this long. After a longer stop the anchor moves instead."""
SMALLEST_STEP_SECONDS = 0.1
LISTED_SECONDS = 14
"""No playlist spans this long."""
OVERLAP_SECONDS = 0.25
"""HLS lets a segment's dates overlap those of the one before by under a second, and no two segments share a date."""


class Timeline:
    """`frame` is the first frame that is not yet committed. Every time is derived from it, so none can drift."""

    def __init__(self, fps: int, frame: int, air_time: float, date: float) -> None:
        """`frame` airs at monotonic `air_time`, which is Unix time `date`."""
        self.fps = fps
        self.frame = frame
        self.date_correction = 0.0
        """What to add to `date` for the steps that the wall clock has made since."""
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

    def follow_wall_clock(self, date: float) -> None:
        """Call it once for each GOP, with the wall clock's date for `air_time`. No air time changes.

        A short step back is spread over several GOPs, because it would repeat dates that are still listed.
        """
        step = date - self.date - self.date_correction
        if abs(step) >= SMALLEST_STEP_SECONDS:
            self.date_correction += step if step < -LISTED_SECONDS else max(step, -OVERLAP_SECONDS)

    def recover(self, now: float) -> float:
        """Re-anchor if the process was stopped for longer than can be caught up. Returns the seconds given up."""
        if now - self.air_time <= CATCH_UP_SECONDS:
            return 0
        lost = now - self.commit_time
        self._anchor += lost
        return lost
