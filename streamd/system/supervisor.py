"""Keeps a bug in one part from ending the daemon."""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

from streamd.system.clock import Clock
from streamd.system.reports import Metric, Reporter, counter

log = logging.getLogger(__name__)

RESTART_SECONDS = 2
REPORTED_SECONDS = 60

Loop = Callable[[], Coroutine[Any, Any, None]]


class Supervisor(Reporter):
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._failures: Counter[str] = Counter()
        self._last_failed: dict[str, float] = {}
        self._last_logged: dict[str, float] = {}

    @contextlib.contextmanager
    def guard(self, part: str) -> Iterator[None]:
        """An error in the block is logged, counted and reported, and goes no further."""
        try:
            yield
        except Exception:
            self._failures[part] += 1
            self._last_failed[part] = now = self._clock.now()
            if now >= self._last_logged.get(part, float("-inf")) + REPORTED_SECONDS:
                self._last_logged[part] = now
                log.exception("%s failed, which is a bug in streamd; the channel goes on", part)

    async def keep_running(self, part: str, loop: Loop) -> None:
        """Starts `loop` again whenever it raises."""
        while True:
            with self.guard(part):
                # A task of its own, because a task group that fails inside it can leave its task marked as cancelled.
                return await asyncio.create_task(loop())
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError
            await asyncio.sleep(RESTART_SECONDS)

    def metrics(self, now: float) -> Iterator[Metric]:
        yield counter(
            "part_failures",
            "Bugs that a part was restarted after. It should stay 0, and the log has the traceback.",
            self._failures.total(),
        )

    def problems(self) -> dict[str, str | None]:
        since = self._clock.now() - REPORTED_SECONDS
        problem = "it has failed through a bug in streamd, and is tried again; the log has the traceback"
        return {part: problem for part, when in self._last_failed.items() if when > since}
