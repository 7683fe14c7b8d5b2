"""How late the event loop runs what is due. The air loop shares it with every request."""

import asyncio
from collections import deque
from collections.abc import Iterator

from streamd.system.clock import Clock
from streamd.system.reports import Metric, Reporter, gauge

TICK_SECONDS = 0.1
WINDOW_SECONDS = 60


class LoopLag(Reporter):
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lags = deque([0.0], maxlen=round(WINDOW_SECONDS / TICK_SECONDS))

    async def run(self) -> None:
        while True:
            due = self._clock.now() + TICK_SECONDS
            await asyncio.sleep(TICK_SECONDS)
            self._lags.append(max(0, self._clock.now() - due))

    def metrics(self, now: float) -> Iterator[Metric]:
        yield gauge(
            "event_loop_lag_seconds",
            "The event loop's longest delay in the last minute. Over 0.15 s it can make a GOP late.",
            max(self._lags),
        )
