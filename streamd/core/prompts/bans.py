"""Who may no longer send prompts or vote."""

import secrets
import time
from dataclasses import dataclass, field

MOST_BANS = 1000


@dataclass(frozen=True)
class Ban:
    """Of a sender, or else of a name. Anybody can type any name, so a sender's ban leaves the name free."""

    sender: str | None
    author: str | None
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    date: float = field(default_factory=time.time)

    def covers(self, sender: str | None, author: str | None) -> bool:
        if self.sender:
            return sender == self.sender
        return author is not None and author.casefold() == (self.author or "").casefold()
