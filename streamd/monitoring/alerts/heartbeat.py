"""Fetches a secret address while viewers can play, so that a service outside pages when that stops."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from typing import Any

import aiohttp
from tenacity import AsyncRetrying, retry_if_result, stop_after_attempt, wait_fixed

from streamd.monitoring.alerts.outbox import Answer
from streamd.system.clock import Clock
from streamd.system.reports import Metric, Reporter, gauge, rounded

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10
ATTEMPTS, RETRY_SECONDS = 3, 2
LOOK_SECONDS = 1
START_SECONDS = 10
"""A daemon that keeps dying as it starts must not look alive."""


class Heartbeat(Reporter):
    def __init__(self, url: str | None, seconds: float, is_playing: Callable[[], bool], clock: Clock) -> None:
        self._url = url
        self._seconds = seconds
        self._is_playing = is_playing
        self._clock = clock
        self._sent: float | None = None
        self._problem: str | None = None

    async def run(self) -> None:
        await asyncio.sleep(min(START_SECONDS, self._seconds))
        while self._url:
            began = self._clock.now()
            if is_playing := self._is_playing():
                await self._beat(self._url)
            await self._clock.sleep_until(began + (self._seconds if is_playing else LOOK_SECONDS))

    def status(self, now: float) -> dict[str, Any]:
        age = None if self._sent is None else now - self._sent
        return {"alerts": {"heartbeat": self._url and {"seconds_ago": rounded(age, 1), "problem": self._problem}}}

    def metrics(self, now: float) -> Iterator[Metric]:
        yield gauge("heartbeat_up", "0 while the heartbeat's address fails.", not self._problem if self._url else None)

    def problems(self) -> dict[str, str | None]:
        return {"heartbeat": self._problem and f"{self._problem}; check alerts.heartbeat_url"}

    async def _beat(self, url: str) -> None:
        retrying = AsyncRetrying(
            stop=stop_after_attempt(ATTEMPTS),
            wait=wait_fixed(RETRY_SECONDS),
            retry=retry_if_result(lambda answer: answer.may_pass),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        answer: Answer = await retrying(_fetch, url)
        if answer.problem and answer.problem != self._problem:
            log.error("the heartbeat fails: %s", answer.problem)
        self._problem, self._sent = answer.problem, self._sent if answer.problem else self._clock.now()


async def _fetch(url: str) -> Answer:
    try:
        async with aiohttp.request("GET", url, timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)) as response:
            return Answer.of_status(response.status)
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        return Answer(f"it cannot be reached ({type(error).__name__})", may_pass=True)
