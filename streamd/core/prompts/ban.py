"""A ban on sending prompts and voting."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Ban:
    """Of a sender, or else of a name. Anybody can type any name, so a sender's ban leaves the name free."""

    sender: str | None
    author: str | None
    id: str
    date: float

    def covers(self, sender: str | None, author: str | None) -> bool:
        if self.sender:
            return sender == self.sender
        return author is not None and author.casefold() == (self.author or "").casefold()
