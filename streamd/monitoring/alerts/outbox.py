"""One route's unsent alerts. They go in order, so that an incident's end never comes before its start."""

import asyncio
import contextlib
import logging
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol, Self

from tenacity import AsyncRetrying, retry_if_result, wait_exponential

log = logging.getLogger(__name__)

MOST_PENDING = 100
CHECK_AFTER_SECONDS = 5
_BACKOFF = wait_exponential(1, max=60)

Body = dict[str, Any]
"""An alert as the webhook gets it. That is also how it is stored."""


@dataclass(frozen=True)
class Answer:
    """A route's address is a secret, so `problem` is never in a server's or a library's own words."""

    problem: str | None = None
    may_pass: bool = False

    @classmethod
    def of_status(cls, status: int) -> Self:
        return cls() if status < 300 else cls(f"it answered HTTP {status}", status >= 500 or status in (408, 429))


class Route(Protocol):
    name: str
    least_severity: str

    async def check(self) -> Answer:
        """Whether its address is usable. Nothing is sent."""

    async def send(self, body: Body) -> Answer: ...


class Outbox:
    def __init__(self, route: Route, on_change: Callable[[], None]) -> None:
        self.route = route
        self.problem: str | None = None
        self.unsent: deque[Body] = deque(maxlen=MOST_PENDING)
        self._on_change = on_change
        self._arrived = asyncio.Event()

    def restore(self, unsent: Iterable[Body]) -> None:
        self.unsent.extend(unsent)

    def add(self, body: Body) -> None:
        self.unsent.append(body)
        self._on_change()
        self._arrived.set()

    async def run(self) -> None:
        # A check may start a process, which must not compete with getting on air.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0 if self.unsent else CHECK_AFTER_SECONDS):
                await self._arrived.wait()
        if not self.unsent and (answer := await self.route.check()).problem:
            self._note(answer)
        while True:
            self._arrived.clear()
            while self.unsent:
                await AsyncRetrying(wait=_BACKOFF, retry=retry_if_result(bool))(self._send_oldest)
            await self._arrived.wait()

    async def send_now(self, body: Body) -> Answer:
        """Once, and past any that wait."""
        self._note(answer := await self.route.send(body))
        return answer

    async def _send_oldest(self) -> bool:
        """Returns whether to try again."""
        if (await self.send_now(body := self.unsent[0])).may_pass:
            return True
        if self.unsent[0] is body:  # A full queue may have pushed it out meanwhile.
            self.unsent.popleft()
            self._on_change()
        return False

    def _note(self, answer: Answer) -> None:
        if answer.problem and answer.problem != self.problem:
            log.error("the alert route %s fails: %s", self.route.name, answer.problem)
        self.problem = answer.problem
