"""Requested prompts, their votes, and bans."""

from collections.abc import Mapping, Sequence

from streamd.core.air.idling import Idling
from streamd.core.jobs.dispatcher import Dispatcher
from streamd.core.prompts.ban import Ban
from streamd.core.prompts.ban_list import BanList
from streamd.core.prompts.queue import PromptQueue
from streamd.core.prompts.requested import PromptState, RequestedPrompt
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.stages import Delay
from streamd.core.takedowns import Takedowns
from streamd.h3.plan import ClipPlan


class PromptsInterface:
    def __init__(
        self, dispatcher: Dispatcher, prompts: PromptQueue, takedowns: Takedowns, idling: Idling, bans: BanList
    ) -> None:
        self._dispatcher = dispatcher
        self._prompts = prompts
        self._takedowns = takedowns
        self._idling = idling
        self._bans = bans

    # Commands

    def add(self, prompt: RequestedPrompt) -> None:
        """It starts out held. The caller stores it, and calls `discard` if that fails."""
        self._idling.wake()
        self._prompts.add(prompt)

    def discard(self, prompt: RequestedPrompt) -> None:
        self._prompts.discard(prompt)

    def hold(self, prompt: RequestedPrompt, reason: str) -> None:
        self._prompts.hold(prompt, reason)

    def release(self, prompt: RequestedPrompt, author: str | None, *, expanding: bool = False) -> None:
        """Queue a held prompt under that name. If it is `expanding`, it starts only after `expanded`."""
        self._prompts.release(prompt, author, expanding=expanding)

    def expanded(self, prompt: RequestedPrompt, description: str | None) -> None:
        self._prompts.expanded(prompt, description)

    def folded(self, prompt: RequestedPrompt, plan: ClipPlan | None, show: str) -> None:
        """As `expanded`, with the clip that the show's writer has made of it."""
        self._prompts.folded(prompt, plan, show)

    def reject(self, prompt: RequestedPrompt, reason: str) -> None:
        self._takedowns.stop_prompt(prompt, PromptState.REJECTED, reason)

    def cancel(self, prompt: RequestedPrompt, reason: str) -> None:
        self._takedowns.stop_prompt(prompt, PromptState.CANCELLED, reason)

    def stop_sender(self, sender: str, since: float, reason: str) -> int:
        """Stop their open prompts, and withhold their clips from that date on. Returns how many that is."""
        return self._takedowns.stop_sender(sender, since, reason)

    def vote(self, prompt: RequestedPrompt, voter: str, *, operator: bool = False) -> bool:
        """Returns False if this voter has been counted already."""
        return self._prompts.vote(prompt, voter, operator=operator)

    def ban(self, ban: Ban) -> Ban:
        """Returns the earlier ban, if one covers the same sender or name. Follow it with `recheck_library`."""
        ban = self._bans.add(ban)
        self._takedowns.begin_recheck()
        return ban

    def lift_ban(self, ban_id: str) -> None:
        self._bans.lift(ban_id)
        self._takedowns.begin_recheck()

    # Queries

    @property
    def bans(self) -> Sequence[Ban]:
        return self._bans.bans

    def is_banned(self, sender: str | None, author: str | None) -> bool:
        return self._bans.covering(sender, author) is not None

    def get(self, prompt_id: str) -> RequestedPrompt:
        if prompt := self._prompts.get(prompt_id):
            return prompt
        raise Refused(RefusalReason.NOT_FOUND, "there is no such prompt, or it ended long ago")

    def having(self, *states: PromptState) -> list[RequestedPrompt]:
        """Oldest first. Prompts that have ended are not listed."""
        return self._prompts.having(*states)

    def ended(self, count: int) -> list[RequestedPrompt]:
        """Newest first."""
        return self._prompts.last_ended(count)

    def queued(self) -> list[RequestedPrompt]:
        """In the order in which they would start."""
        return self._prompts.in_order()

    def duplicate_of(self, text: str) -> RequestedPrompt | None:
        return self._prompts.duplicate_of(text)

    def has_room(self, *, operator: bool) -> bool:
        return self._prompts.has_room(operator=operator)

    def open_in(self) -> float:
        """The seconds until the budget covers one more prompt: 0 if it does now, and infinite if it never will."""
        return self._dispatcher.prompts_open_in()

    def estimates(self, now: float) -> Mapping[str, float]:
        """By prompt id, the seconds until it airs."""
        return self._dispatcher.estimates(now)

    def delay(self, prompt: RequestedPrompt, now: float) -> Delay | None:
        """For a prompt that has no estimate."""
        return self._dispatcher.delay(prompt, now)
