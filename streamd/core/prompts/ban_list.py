"""The bans in force."""

from collections.abc import Iterable

from streamd.core.events import BansChanged, Emit
from streamd.core.prompts.ban import Ban
from streamd.core.prompts.queue import PromptQueue
from streamd.core.prompts.requested import REJECTED_BY_OPERATOR, PromptState
from streamd.core.refusals import RefusalReason, Refused

MOST_BANS = 1000


class BanList:
    def __init__(self, queue: PromptQueue, emit: Emit) -> None:
        self.bans: tuple[Ban, ...] = ()
        self._queue = queue
        self._emit = emit

    def restore(self, bans: Iterable[Ban]) -> None:
        self.bans = tuple(bans)

    def covering(self, sender: str | None, author: str | None) -> Ban | None:
        return next((ban for ban in self.bans if ban.covers(sender, author)), None)

    def add(self, ban: Ban) -> Ban:
        """Also rejects the unstarted prompts that it covers. Returns the earlier ban, if one covers the same."""
        if same := self.covering(ban.sender, None if ban.sender else ban.author):
            return same
        if len(self.bans) >= MOST_BANS:
            raise Refused(RefusalReason.CONFLICT, f"there are {MOST_BANS} bans already; lift some")
        self.bans += (ban,)
        self._emit(BansChanged(self.bans))
        for prompt in self._queue.unstarted():
            if not prompt.operator and ban.covers(prompt.sender, prompt.author):
                self._queue.move(prompt, PromptState.REJECTED, REJECTED_BY_OPERATOR)
        return ban

    def lift(self, ban_id: str) -> None:
        if all(ban.id != ban_id for ban in self.bans):
            raise Refused(RefusalReason.NOT_FOUND, "there is no such ban; `streamd prompt --bans` lists them")
        self.bans = tuple(ban for ban in self.bans if ban.id != ban_id)
        self._emit(BansChanged(self.bans))
