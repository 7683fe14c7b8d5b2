"""The bans in force."""

from collections.abc import Iterable

from streamd.core.events import BansChanged, Emit
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.values.ban import Ban

MOST_BANS = 1000


class BanList:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self.restore(())

    def restore(self, bans: Iterable[Ban]) -> None:
        self.bans = tuple(bans)
        self._by_sender = {ban.sender: ban for ban in self.bans if ban.sender}
        self._by_name = {ban.author.casefold(): ban for ban in self.bans if ban.author and not ban.sender}

    def covering(self, sender: str | None, author: str | None) -> Ban | None:
        return self._by_sender.get(sender or "") or self._by_name.get((author or "").casefold())

    def add(self, ban: Ban) -> Ban:
        """Returns the earlier ban, if one covers the same."""
        if same := self.covering(ban.sender, None if ban.sender else ban.author):
            return same
        if len(self.bans) >= MOST_BANS:
            raise Refused(RefusalReason.CONFLICT, f"there are {MOST_BANS} bans already; lift some")
        self.restore((*self.bans, ban))
        self._emit(BansChanged(self.bans))
        return ban

    def lift(self, ban_id: str) -> None:
        if all(ban.id != ban_id for ban in self.bans):
            raise Refused(RefusalReason.NOT_FOUND, "there is no such ban; `streamd prompt --bans` lists them")
        self.restore(ban for ban in self.bans if ban.id != ban_id)
        self._emit(BansChanged(self.bans))
