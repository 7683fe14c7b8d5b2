"""How long a worker may take over a clip, and whether it is working on it at all."""

import psutil

from streamd.system.connection import ChildDied

TICK_SECONDS = 1.0
ALLOWANCE_SECONDS = 120.0
SECONDS_A_GOP = 6.0
"""Each GOP gives this much of the allowance back, so a long clip has longer, and a hopeless one is refused early."""
IDLE_SECONDS = 10.0
"""A worker that uses no CPU for this long is stopped, or waits on a dead disk."""
_WORRYING_SECONDS = 30.0


class OutOfTime(Exception):
    """The worker is busy, so another would do no better."""


class TimeLimit:
    def __init__(self, earlier_attempts: int) -> None:
        self.seconds = 0.0
        self._spent = 0.0
        self._idle = 0.0
        self._cpu_seconds: float | None = None
        self._most_idle = IDLE_SECONDS * 3**earlier_attempts  # The disk may be slow and not dead.

    @property
    def idle(self) -> bool:
        return self._idle >= IDLE_SECONDS / 2

    @property
    def worrying(self) -> bool:
        return self._spent >= _WORRYING_SECONDS or self.idle

    def count(self, waited: float, pid: int | None) -> None:
        """After each wait of up to a tick. One that took far longer means that the daemon itself was held up."""
        waited = min(waited, 2 * TICK_SECONDS)
        self.seconds += waited
        self._spent += waited
        if waited >= TICK_SECONDS / 2:
            self._idle = 0 if self._has_run(pid) else self._idle + waited

    def gop_done(self) -> None:
        self._spent, self._idle = max(0, self._spent - SECONDS_A_GOP), 0

    def check(self) -> None:
        if self._idle >= self._most_idle:
            raise ChildDied(f"it did nothing for {self._most_idle:g} s")
        if self._spent >= ALLOWANCE_SECONDS:
            raise OutOfTime(f"preparing it is too slow, and was given up after {self.seconds:.0f} s; scale it down")

    def _has_run(self, pid: int | None) -> bool:
        if pid is None:
            return False
        try:
            times = psutil.Process(pid).cpu_times()
        except (psutil.Error, OSError):
            return True  # Without a spare descriptor there is no telling.
        before, self._cpu_seconds = self._cpu_seconds, times.user + times.system
        return self._cpu_seconds != before
