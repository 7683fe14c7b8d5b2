"""A ban on sending prompts and voting."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Ban:
    """Of a sender, or else of a name. Anybody can type any name, so a sender's ban leaves the name free."""

    sender: str | None
    author: str | None
    id: str
    date: float
    text: str | None = None
    """The prompt that it was for."""
