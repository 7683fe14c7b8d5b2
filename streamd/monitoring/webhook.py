"""Alerts as HTTP POSTs, for operators without Prometheus. Its address is often a secret, so nothing repeats it."""

import asyncio
import html
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import aiohttp

from streamd.core.events import Alert, Event

log = logging.getLogger(__name__)

MOST_PENDING = 100
TIMEOUT_SECONDS = 10
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1, 60
Body = dict[str, Any]


def alert_details(alert: Alert) -> Body:
    return {"severity": alert.severity, "summary": alert.summary, "cause": alert.cause, "action": alert.action}


class Webhook:
    def __init__(self, url: str, channel: str, unsent: Iterable[Body], keep: Callable[[list[Body]], None]) -> None:
        """`keep` is given what is unsent whenever that changes, so that no page is lost to a restart."""
        self.problem: str | None = None
        self._url = url
        self._channel = channel
        self._unsent = deque(unsent, maxlen=MOST_PENDING)
        self._keep = keep
        self._arrived = asyncio.Event()

    def on_event(self, event: Event) -> None:
        if isinstance(event, Alert):
            # Chat services show `text`. A cause may quote a server, whose "<!channel>" must stay text.
            text = html.escape(f"{self._channel}: {event.text}", quote=False)
            body = {"event": event.name, "time": round(time.time(), 3), "channel": self._channel, "text": text}
            self._unsent.append(body | alert_details(event))
            self._keep([*self._unsent])
            self._arrived.set()

    async def run(self) -> None:
        """In order, so that an incident's end never comes before its start."""
        while True:
            self._arrived.clear()
            pause = FIRST_PAUSE_SECONDS
            while self._unsent:
                if await self._post(body := self._unsent[0]):
                    await asyncio.sleep(pause)
                    pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
                elif self._unsent[0] is body:
                    self._unsent.popleft()
                    self._keep([*self._unsent])
            await self._arrived.wait()

    async def _post(self, body: Body) -> bool:
        """Returns whether to try again."""
        status, limit = None, aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
        try:
            async with aiohttp.request("POST", self._url, json=body, timeout=limit, allow_redirects=False) as response:
                status = response.status
            problem = None if status < 300 else f"it answered HTTP {status}"
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            problem = f"it cannot be reached ({type(error).__name__})"
        if problem and problem != self.problem:
            log.error("the alert webhook fails: %s", problem)
        self.problem = problem
        return status is None or status >= 500 or status in (408, 429)
