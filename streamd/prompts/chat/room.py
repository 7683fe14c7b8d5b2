"""Turns what happens in one chat into prompts, votes, likes and withdrawals, strictly in order."""

import asyncio
import contextlib
from collections import OrderedDict

from streamd.core.channel import ChannelCore
from streamd.core.events import Emit, OperatorActed
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.values.requested import FINISHED_KEPT, OPEN_STATES, PromptState, RequestedPrompt
from streamd.prompts.chat.events import ChatCleared, ChatEvent, Message, MessageDeleted, UserBanned
from streamd.prompts.chat.state import ChatState, Outcome
from streamd.prompts.intake import Intake
from streamd.settings.chat import ChatSettings
from streamd.system.clock import Clock
from streamd.system.plain_text import one_line

PROMPTS_A_SECOND, VOTES_A_SECOND = 20, 100
BURST_SECONDS = 10
"""YouTube's messages come a page at a time."""
MESSAGES_KEPT = 2 * FINISHED_KEPT
TIMEOUT_REACH_SECONDS = 3600
"""A timeout is for something recent, so it leaves the user's older clips alone."""
REMOVED = "it was removed in chat"


class _Allowance:
    """A token bucket. Checking a prompt takes about a millisecond of the event loop."""

    def __init__(self, a_second: float) -> None:
        self._step = 1 / a_second
        self._spent_until = float("-inf")

    def take(self, now: float) -> bool:
        if allowed := self._spent_until < now:
            self._spent_until = max(self._spent_until, now - BURST_SECONDS) + self._step
        return allowed


class Room:
    def __init__(
        self, settings: ChatSettings, state: ChatState, core: ChannelCore, intake: Intake, clock: Clock, emit: Emit
    ) -> None:
        """Call it once core's prompts are restored."""
        self._settings = settings
        self._state = state
        self._core = core
        self._intake = intake
        self._clock = clock
        self._emit = emit
        self._prompts, self._votes = _Allowance(PROMPTS_A_SECOND), _Allowance(VOTES_A_SECOND)
        known = [*reversed(core.prompts.last_ended(FINISHED_KEPT)), *core.prompts.having(*OPEN_STATES)]
        self._prompt_of = OrderedDict((p.origin, p.id) for p in known if p.origin and self._came_from_here(p))
        """By origin, the prompt that each message began."""

    async def hear(self, event: ChatEvent) -> None:
        await asyncio.sleep(0)  # A burst that has been read already must not keep the event loop to itself.
        match event:
            case Message():
                self._core.idling.wake()
                try:
                    self._state.count(await self._obey(event))
                except Refused as refusal:
                    self._state.count(Outcome.REFUSED, str(refusal))
            case MessageDeleted(message_id):
                if prompt_id := self._prompt_of.pop(self._origin(message_id), None):
                    await self._withdraw(prompt_id, "its message was deleted")
            case UserBanned(user, for_good):
                since = 0 if for_good else self._clock.date() - TIMEOUT_REACH_SECONDS
                if count := self._intake.withdraw_all_of(self._client(user), since, REMOVED):
                    self._record(
                        f"prompts and clips of a user who was {'banned' if for_good else 'timed out'}: {count}"
                    )
            case ChatCleared():
                for prompt in filter(self._came_from_here, self._core.prompts.having(*OPEN_STATES)):
                    await self._withdraw(prompt.id, "the chat was cleared")

    async def _obey(self, message: Message) -> Outcome:
        command, rest = _command_in(message)
        if command == self._settings.command:
            return await self._submit(message, rest) if self._prompts.take(self._clock.now()) else Outcome.DROPPED
        if command not in (self._settings.vote_command, self._settings.like_command):
            return Outcome.TALK
        if not self._votes.take(self._clock.now()):
            return Outcome.DROPPED
        if command != self._settings.vote_command:
            seen = (message.date or self._clock.date()) - self._settings.delay_seconds
            self._intake.like(self._core.likes.on_air_at(seen), self._client(message.user), message.name)
            return Outcome.LIKE
        await self._intake.vote(self._meant(message, one_line(rest[:200])), self._client(message.user), message.name)
        return Outcome.VOTE

    async def _submit(self, message: Message, text: str) -> Outcome:
        if (origin := self._origin(message.id)) in self._prompt_of and message.id:
            return Outcome.DROPPED  # It was heard before a reconnection.
        prompt = await self._intake.submit(text, message.name, self._client(message.user), origin=origin)
        if prompt.origin != origin:
            return Outcome.VOTE  # It joined a prompt that says the same.
        self._prompt_of[origin] = prompt.id
        if len(self._prompt_of) > MESSAGES_KEPT:
            self._prompt_of.popitem(last=False)
        return Outcome.PROMPT

    def _meant(self, vote: Message, argument: str) -> str:
        """The prompt at that place or of that author, else the one replied to, else this chat's newest."""
        if vote.reply_to and not argument:
            return self._prompt_of.get(self._origin(vote.reply_to), "")
        if argument.removeprefix("#").isdecimal():
            place = int(argument.removeprefix("#"))
            meant = self._core.prompts.in_order()[place - 1 : place] if place else []
        elif name := argument.removeprefix("@").casefold():
            queued = self._core.prompts.having(PromptState.QUEUED)
            meant = [p for p in queued if (p.author or "").removeprefix("@").casefold() == name]
        else:
            meant = list(filter(self._came_from_here, self._core.prompts.having(PromptState.QUEUED)))
        if not meant:
            raise Refused(RefusalReason.NOT_FOUND, "a vote named no prompt that is in the queue")
        return meant[-1].id

    async def _withdraw(self, prompt_id: str, cause: str) -> None:
        with contextlib.suppress(Refused):  # It has ended, and left no clip.
            if not (prompt := self._core.prompts.require(prompt_id)).operator:
                await self._intake.withdraw(prompt, REMOVED)
                self._record(f"{prompt.id}: {cause}")

    def _record(self, detail: str) -> None:
        self._emit(OperatorActed(f"chat {self._settings.name}", "withdraw", detail))

    def _client(self, user: str) -> str:
        return f"{self._settings.kind} {user}"

    def _origin(self, message_id: str | None) -> str:
        return f"{self._settings.name} {(message_id or '')[:200]}"

    def _came_from_here(self, prompt: RequestedPrompt) -> bool:
        return (prompt.origin or "").partition(" ")[0] == self._settings.name


def _command_in(message: Message) -> tuple[str, str]:
    """Its first word, and the rest. A reply starts with the name of whom it answers."""
    words = message.text.split(maxsplit=1)
    if message.reply_to and len(words) == 2 and words[0].startswith("@"):
        words = words[1].split(maxsplit=1)
    return (words[0].casefold(), "".join(words[1:])) if words else ("", "")
