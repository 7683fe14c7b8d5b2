"""The share of the last hour's airtime that was fresh."""

import math
from collections import deque
from collections.abc import Iterable

MINUTES_KEPT = 60


class FreshShare:
    def __init__(self) -> None:
        self._minutes: deque[tuple[float, float]] = deque(maxlen=MINUTES_KEPT)
        self._fresh = 0.0
        self._aired = 0.0
        self._earlier_fresh = self._earlier_aired = 0.0
        self._since_idling = math.inf

    @property
    def covers_idling(self) -> bool:
        """Then it is low through no fault."""
        return self._since_idling < 60 * MINUTES_KEPT

    @property
    def value(self) -> float | None:
        fresh, aired = self._fresh + self._earlier_fresh, self._aired + self._earlier_aired
        return fresh / aired if aired else None

    def restore(self, aired: Iterable[tuple[float, bool]], *, may_have_idled: bool) -> None:
        """The seconds of each item, oldest first, and whether it was fresh."""
        for seconds, fresh in aired:
            minutes, rest = divmod(min(seconds, 60 * MINUTES_KEPT), 60)
            for part in [60] * int(minutes) + [rest]:
                self.record(part, fresh=fresh, idle=may_have_idled)

    def record(self, seconds: float, *, fresh: bool, idle: bool = False) -> None:
        self._since_idling = 0 if idle else self._since_idling + seconds
        self._aired += seconds
        self._fresh += seconds if fresh else 0
        if self._aired >= 60:
            self._minutes.append((self._fresh, self._aired))
            self._earlier_fresh, self._earlier_aired = map(sum, zip(*self._minutes, strict=True))
            self._fresh = self._aired = 0
