"""Alerts as HTTP POSTs, for operators without Prometheus. Its address is often a secret, so nothing repeats it."""

import html
from typing import Any

import aiohttp

from streamd.monitoring.alerts.outbox import Answer, Body

NAME = "webhook"
TIMEOUT_SECONDS = 10
DISCORD_CHARACTERS = 2000


class Webhook:
    def __init__(self, url: str) -> None:
        self.name, self.least_severity = NAME, "ticket"
        self._url = url

    async def check(self) -> Answer:
        return Answer()

    async def send(self, body: Body) -> Answer:
        # Done only now, so that it holds for alerts which an older version left unsent. Mattermost obeys @channel.
        sent = body | _discord_fields(html.unescape(body["text"]))
        sent["text"] = body["text"].replace("@", "@\N{ZERO WIDTH SPACE}")
        limit = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
        try:
            async with aiohttp.request("POST", self._url, json=sent, timeout=limit, allow_redirects=False) as response:
                return Answer.of_status(response.status)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            return Answer(f"it cannot be reached ({type(error).__name__})", may_pass=True)


def _discord_fields(text: str) -> dict[str, Any]:
    """Discord refuses a body without `content`, or with too much. What a server said must not ping or hide a link."""
    content = text.replace("](", "] (")
    # Counted in UTF-16, the strictest way, in which an emoji is two.
    if len(units := content.encode("utf-16-le", "replace")) > 2 * DISCORD_CHARACTERS:
        content = units[: 2 * (DISCORD_CHARACTERS - 1)].decode("utf-16-le", "ignore") + "…"
    return {"content": content, "allowed_mentions": {"parse": []}}
