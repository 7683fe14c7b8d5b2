"""The two clocks, passed to every part that needs the time so that tests can replace them."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

_READING_SECONDS = 0.05


@dataclass(frozen=True)
class Clock:
    """`now` must run at the rate of the event loop's own clock, because sleeps and timeouts use that one."""

    now: Callable[[], float] = time.monotonic
    """Monotonic seconds. All processes on a host share them."""
    date: Callable[[], float] = time.time
    """Unix time. It may be stepped, so it is only for what is stored or shown."""

    def date_of(self, moment: float) -> float:
        while True:
            before, date, now = self.now(), self.date(), self.now()
            if now - before < _READING_SECONDS:  # Losing the CPU between the readings would look like a step.
                return date - (now - moment)

    def moment_of(self, past_date: float) -> float:
        """A date that seems to lie ahead, because the clock was stepped back, is taken as now."""
        return self.now() - max(0, self.date() - past_date)

    async def sleep_until(self, moment: float) -> None:
        """Sleeping to a moment instead of for a duration keeps late wake-ups from adding up."""
        await asyncio.sleep(max(0, moment - self.now()))
