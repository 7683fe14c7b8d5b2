"""Alerts through Apprise. Each goes from a process of its own, since Apprise blocks and is slow to load."""

import asyncio
import re
from dataclasses import dataclass

from streamd.monitoring.alerts.outbox import Answer, Body
from streamd.settings.notify_list import NotifyUrl
from streamd.system.children import spawn
from streamd.system.connection import ChildDied

TIMEOUT_SECONDS = 20
_MARKUP = re.compile(r"[@<]|\](?=\()")
"""What starts a mention or a hidden link in Slack, Discord or Mattermost."""


@dataclass(frozen=True)
class Message:
    title: str
    text: str
    severity: str
    key: str
    """The same for an alert and its end."""


class AppriseRoute:
    def __init__(self, address: NotifyUrl, places: asyncio.Semaphore) -> None:
        self.name, self.least_severity = address.name, address.least_severity
        self._url = address.url
        self._places = places

    async def check(self) -> Answer:
        return await self._ask(None)

    async def send(self, body: Body) -> Answer:
        title = f"[{body['severity']}] {body['channel_name']}: {body['summary']}"
        text = " ".join(filter(None, [f"{body['channel_name']}: {body['summary']}", body["cause"], body["action"]]))
        key = f"streamd/{body['channel_name']}/{body['subject']}"
        return await self._ask(Message(_inert(title), _inert(text), body["severity"], key))

    async def _ask(self, message: Message | None) -> Answer:
        try:
            async with self._places, asyncio.timeout(TIMEOUT_SECONDS), spawn(f"{__package__}.apprise_process") as child:
                await child.send((self._url, message))
                answer: Answer = await child.receive()
                return answer
        except TimeoutError:
            return Answer(f"it gave no answer in {TIMEOUT_SECONDS} s", may_pass=True)
        except (ChildDied, OSError):
            return Answer("the process that sends to it has failed", may_pass=True)


def _inert(text: str) -> str:
    """A cause may quote a server or a file's name."""
    return _MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)
