"""How each chat stands, for the status and the metrics."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Any

from streamd.system.reports import Metric, Reporter, counter, gauge

log = logging.getLogger(__name__)


class Connection(StrEnum):
    CONNECTING = "connecting"
    CONNECTED = "connected"
    NO_BROADCAST = "no_broadcast"
    OUT_OF_QUOTA = "out_of_quota"
    DOWN = "down"


class Outcome(StrEnum):
    TALK = "talk"
    PROMPT = "prompt"
    VOTE = "vote"
    LIKE = "like"
    REFUSED = "refused"
    DROPPED = "dropped"


class ChatState:
    def __init__(self, name: str) -> None:
        self.name = name
        self.connection = Connection.CONNECTING
        self.problem: str | None = None
        self.connections = 0
        self.messages: Counter[Outcome] = Counter(dict.fromkeys(Outcome, 0))
        self.last_refusal: str | None = None
        self.units_left: int | None = None
        self.poll_seconds: float | None = None

    def set_connection(self, connection: Connection, problem: str | None = None) -> None:
        if (connection, problem) != (self.connection, self.problem):
            log.log(logging.WARNING if problem else logging.INFO, "chat %s: %s", self.name, problem or connection)
            self.connections += connection is Connection.CONNECTED
        self.connection, self.problem = connection, problem

    def count(self, outcome: Outcome, refusal: str | None = None) -> None:
        self.messages[outcome] += 1
        self.last_refusal = refusal or self.last_refusal

    def set_quota(self, units_left: int, poll_seconds: float | None) -> None:
        self.units_left, self.poll_seconds = units_left, poll_seconds


class ChatReport(Reporter):
    def __init__(self, chats: Sequence[ChatState]) -> None:
        self._chats = chats

    def status(self, now: float) -> dict[str, Any]:
        return {
            "chat": [
                {"name": chat.name, "state": chat.connection, "problem": chat.problem, "messages": dict(chat.messages)}
                | {"last_refusal": chat.last_refusal, "connections": chat.connections, "units_left": chat.units_left}
                | {"poll_seconds": chat.poll_seconds and round(chat.poll_seconds, 1)}
                for chat in self._chats
            ]
        }

    def metrics(self, now: float) -> Iterator[Metric]:
        chats = {chat.name: chat for chat in self._chats}
        states = {
            (name, connection): connection is chat.connection
            for name, chat in chats.items()
            for connection in Connection
        }
        yield gauge(
            "chat_state",
            "1 for each chat's state: connecting, connected, no_broadcast, out_of_quota or down.",
            states,
            "chat",
            "state",
        )
        messages = {(name, outcome): n for name, chat in chats.items() for outcome, n in chat.messages.items()}
        yield counter(
            "chat_messages",
            "Messages in chat: talk, prompt, vote, like, refused or dropped.",
            messages,
            "chat",
            "outcome",
        )
        connections = {name: chat.connections for name, chat in chats.items()}
        yield counter("chat_connections", "Times that each chat was joined.", connections, "chat")
        units = {name: chat.units_left for name, chat in chats.items()}
        yield gauge("chat_units_left", "What is left of YouTube's quota for the day.", units, "chat")

    def problems(self) -> dict[str, str | None]:
        return {f"chat {chat.name}": chat.problem for chat in self._chats}
