"""What happens in a chat, whatever its platform."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Message:
    id: str | None
    user: str
    """The platform's id, which does not change with the name."""
    name: str
    text: str
    reply_to: str | None = None
    date: float | None = None
    """When it was written, on a platform whose messages come late."""


@dataclass(frozen=True)
class MessageDeleted:
    id: str


@dataclass(frozen=True)
class UserBanned:
    user: str
    for_good: bool
    id: str | None = None
    """Of the ban itself."""


@dataclass(frozen=True)
class ChatCleared:
    pass


ChatEvent = Message | MessageDeleted | UserBanned | ChatCleared
