"""Alerts as HTTP POSTs, for operators without Prometheus. Its address is often a secret, so nothing repeats it."""

import asyncio
import html
import logging
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import aiohttp
from tenacity import AsyncRetrying, retry_if_result, wait_exponential

from streamd.core.events import AlertRaised, Emit, Event, UnsentAlertsChanged
from streamd.system.clock import Clock
from streamd.system.reports import Metric, Reporter, gauge

log = logging.getLogger(__name__)

MOST_PENDING = 100
TIMEOUT_SECONDS = 10
DISCORD_CHARACTERS = 2000
_BACKOFF = wait_exponential(1, max=60)


class Webhook(Reporter):
    def __init__(self, url: str | None, channel: str, clock: Clock, emit: Emit) -> None:
        """Without a `url` it sends nothing."""
        self._url = url
        self._channel = channel
        self._clock = clock
        self._emit = emit
        self._problem: str | None = None
        self._unsent: deque[dict[str, Any]] = deque(maxlen=MOST_PENDING)
        self._arrived = asyncio.Event()

    def restore(self, unsent: Iterable[dict[str, Any]]) -> None:
        self._unsent.extend(unsent)

    def on_event(self, event: Event) -> None:
        if isinstance(event, AlertRaised) and self._url:
            alert = event.alert
            # Chat services show `text`. A cause may quote a server, whose "<!channel>" must stay text.
            text = html.escape(f"{self._channel}: {alert.text}", quote=False)
            body = {"event": alert.name, "time": round(self._clock.date(), 3), "channel": self._channel, "text": text}
            self._unsent.append(body | alert.details)
            self._emit(UnsentAlertsChanged([*self._unsent]))
            self._arrived.set()

    async def run(self) -> None:
        """In order, so that an incident's end never comes before its start."""
        while self._url:
            self._arrived.clear()
            while self._unsent:
                await AsyncRetrying(wait=_BACKOFF, retry=retry_if_result(bool))(self._post_oldest, self._url)
            await self._arrived.wait()

    def metrics(self, now: float) -> Iterator[Metric]:
        yield gauge("webhook_up", "0 while the alert webhook fails.", self._problem is None if self._url else None)

    def problems(self) -> dict[str, str | None]:
        return {"alert webhook": self._problem}

    async def _post_oldest(self, url: str) -> bool:
        """Returns whether to try again."""
        body, status, limit = self._unsent[0], None, aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
        # Added only now, so that alerts which an older version left unsent have them too.
        sent = body | _discord_fields(html.unescape(body["text"]))
        try:
            async with aiohttp.request("POST", url, json=sent, timeout=limit, allow_redirects=False) as response:
                status = response.status
            problem = None if status < 300 else f"it answered HTTP {status}"
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            problem = f"it cannot be reached ({type(error).__name__})"
        if problem and problem != self._problem:
            log.error("the alert webhook fails: %s", problem)
        self._problem = problem
        if status is None or status >= 500 or status in (408, 429):
            return True
        if self._unsent[0] is body:  # A full queue may have pushed it out meanwhile.
            self._unsent.popleft()
            self._emit(UnsentAlertsChanged([*self._unsent]))
        return False


def _discord_fields(text: str) -> dict[str, Any]:
    """Discord refuses a body without `content`, or with too much. What a server said must not ping or hide a link."""
    content = text.replace("](", "] (")
    # Counted in UTF-16, the strictest way, in which an emoji is two.
    if len(units := content.encode("utf-16-le", "replace")) > 2 * DISCORD_CHARACTERS:
        content = units[: 2 * (DISCORD_CHARACTERS - 1)].decode("utf-16-le", "ignore") + "…"
    return {"content": content, "allowed_mentions": {"parse": []}}
