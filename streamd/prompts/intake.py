"""The one way in for prompts, votes and likes, from any source: check, store, acknowledge, and then screen."""

import asyncio
import math
import secrets
import unicodedata
from collections.abc import Sequence
from functools import partial

from pydantic import BaseModel

from streamd.core.channel import ChannelCore
from streamd.core.prompts.cooldown import Cooldown
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.values.entry import ClipState, Entry
from streamd.core.values.requested import OPEN_STATES, TAKEN_BACK, PromptState, RequestedPrompt
from streamd.h3.plan import ClipPlan, ScenePlan
from streamd.h3.prompt_format import MAX_SCRIPT_CHARACTERS, title_of
from streamd.prompts.screening import Screener
from streamd.prompts.senders import Senders
from streamd.settings.live import LiveSettings
from streamd.store.database import DatabaseFailed
from streamd.store.prompts import PromptStore
from streamd.system.clock import Clock
from streamd.system.durations import format_duration
from streamd.system.plain_text import one_line
from streamd.system.tasks import BackgroundTasks

MAX_AUTHOR_CHARACTERS = 40
MOST_OPEN = 3
"""The prompts of one stranger that have not ended."""
MOST_TRIALS = 50
FULL_RETRY_SECONDS = 30
LONGEST_RETRY_SECONDS = 86_400
_OUT_OF_MONEY = "the channel's budget for new clips is used up for now"


class Submission(BaseModel, strict=True):
    """{"text": "what you would like to see"}, with an optional "author\""""

    text: str
    author: str | None = None


class OperatorSubmission(Submission, strict=True):
    """{"text": "what you would like to see"}, with an optional "author", "verbatim" or "hold\""""

    verbatim: bool = False
    hold: bool = False


class Intake:
    def __init__(
        self,
        core: ChannelCore,
        live: LiveSettings,
        store: PromptStore,
        screener: Screener,
        senders: Senders,
        clock: Clock,
    ) -> None:
        takes_prompts = live.current.takes_prompts
        self._closed_because = None if takes_prompts else "this channel airs files and takes no prompts"
        self._core = core
        self._live = live
        self._store = store
        self._screener = screener
        self._senders = senders
        self._clock = clock
        self._storing: dict[str, asyncio.Task[str | None]] = {}
        self._cooldown, self._second_chances = Cooldown(), Cooldown()
        self._tasks = BackgroundTasks()

    @property
    def closed_to_viewers_because(self) -> str | None:
        is_open = self._live.current.prompts.viewers
        return self._closed_because or (None if is_open else "this channel takes no prompts from viewers")

    async def run(self) -> None:
        """Cancels the prompts that a restart found unstarted, if no generator can make them any more."""
        if self._closed_because:
            for prompt in self._core.prompts.having(PromptState.PENDING, PromptState.QUEUED):
                self._core.takedowns.stop_prompt(prompt, PromptState.CANCELLED, self._closed_because)
        await self._tasks.run()

    async def submit(
        self,
        text: str,
        author: str | None,
        client: str | None,
        *,
        operator: bool = False,
        verbatim: bool = False,
        origin: str | None = None,
        is_local: bool = False,
        key: str | None = None,
    ) -> RequestedPrompt:
        """`client` is who the cooldown and the vote belong to. Returns the stored prompt, or the one that it joined.

        `verbatim` counts only for the operator. `key` is a secret that the sender has made up for this prompt.
        """
        now, voter = self._clock.now(), self._senders.of(client)
        if because := self._closed_because if operator else self.closed_to_viewers_because:
            raise Refused(RefusalReason.CONFLICT, because)
        plan = _as_written(text) if verbatim and operator else None
        text = (title_of(text) or "Untitled") if plan else self._cleaned(text)
        author = one_line((author or "")[: 4 * MAX_AUTHOR_CHARACTERS])[:MAX_AUTHOR_CHARACTERS] or None
        sender = voter if client and not operator else None
        repeated = partial(self._repeated, text, sender, author, key)
        if not operator and not repeated():
            self._refuse_if_closed(text, sender, author, is_local=is_local)
            self._take_a_turn(client, now)
            if await self._screener.blocks_any(text, author or ""):
                waits = "" if self._give_second_chance(client) else ", and it has used up your turn"
                raise Refused(RefusalReason.INVALID, f"that has a word in it that this channel does not allow{waits}")
            self._refuse_if_closed(text, sender, author, is_local=is_local)  # Others may have come meanwhile.
        if earlier := repeated():
            if storing := self._storing.get(earlier.id):
                await self._until_stored(storing, client, operator=operator)
            return earlier
        duplicate = None if plan else self._core.prompts.duplicate_of(text)
        if operator and not duplicate:
            self._refuse_if_full(operator=True)
        if duplicate and (storing := self._storing.get(duplicate.id)):
            await self._until_stored(storing, client, operator=operator)
            duplicate = self._core.prompts.duplicate_of(text)
        if duplicate:
            self._core.prompts.vote(duplicate, voter, operator=operator)
            if operator and duplicate.state is PromptState.PENDING:
                # The operator has vouched for the text, but has not seen the viewer's name.
                self._screener.release(duplicate, author)
            await self._store.settled()
            return duplicate
        prompt = RequestedPrompt(
            self._senders.prompt_id(key) if key else secrets.token_hex(8),
            text,
            now,
            author,
            operator,
            {voter},
            sender=sender,
            origin=origin,
            plan=plan,
            has_key=key is not None,
            is_local=is_local,
        )
        await self._until_stored(self._add(prompt), client, operator=operator)
        return prompt

    async def try_idea(self, text: str, *, verbatim: bool) -> RequestedPrompt:
        """For the operator. Its clip waits for their release."""
        plan = _as_written(text) if verbatim else None
        (prompt,) = await self._try([((title_of(text) or "Untitled") if plan else self._cleaned(text), plan)], None)
        return prompt

    async def try_scene(self, show: str, scene: ScenePlan) -> list[RequestedPrompt]:
        """As `try_idea`, for each of its clips."""
        count, places = len(scene.clips), enumerate(scene.clips, 1)
        return await self._try([(scene.title + f" ({n} of {count})" * (count > 1), clip) for n, clip in places], show)

    async def vote(self, prompt_id: str, client: str, author: str | None = None) -> RequestedPrompt:
        prompt, voter = self._core.prompts.require(prompt_id), self._senders.of(client)
        self._refuse_if_banned(voter, author)
        if not self._core.prompts.vote(prompt, voter):
            raise Refused(RefusalReason.CONFLICT, "this prompt has a vote from you, or from somebody at your address")
        await self._store.settled()
        return prompt

    def like(self, clip_id: str | None, client: str, author: str | None = None) -> Entry:
        return self._core.likes.add(clip_id, self._senders.of(client), author)

    def is_sender(self, prompt: RequestedPrompt, client: str, key: str | None) -> bool:
        if key or prompt.has_key:
            return prompt.has_key and secrets.compare_digest(self._senders.prompt_id(key or ""), prompt.id)
        return prompt.sender == self._senders.of(client)

    async def take_back(self, prompt: RequestedPrompt, client: str) -> None:
        """For its sender. Doing so twice is no mistake."""
        if prompt.reason == TAKEN_BACK:
            return
        if prompt.state is PromptState.AIRING or prompt.state.final:
            raise Refused(RefusalReason.CONFLICT, f"it is too late to take it back, since it is {prompt.state}")
        if prompt.operator:
            raise Refused(RefusalReason.CONFLICT, "the channel's operator has asked for it too, so it stays")
        if prompt.state in (PromptState.PENDING, PromptState.QUEUED):
            self._give_second_chance(client)
        self._core.takedowns.stop_prompt(prompt, PromptState.CANCELLED, TAKEN_BACK)
        if (entry := self._core.library.of_prompt(prompt.id)) and entry.state is not ClipState.MAKING:
            self._core.takedowns.drop(entry.clip, for_good=True)  # No operator has withheld it, or should put it back.
        await self._store.settled()

    async def withdraw(self, prompt: RequestedPrompt, reason: str) -> None:
        """For the place that it came from. Its clip is withheld too."""
        self._core.takedowns.stop_prompt(prompt, PromptState.REJECTED, reason)
        await self._store.settled()

    def withdraw_all_of(self, client: str, since: float, reason: str) -> int:
        """Their open prompts, and their clips from that date on. Returns how many that is."""
        return self._core.takedowns.stop_sender(self._senders.of(client), since, reason)

    async def _try(self, clips: Sequence[tuple[str, ClipPlan | None]], show: str | None) -> list[RequestedPrompt]:
        if self._closed_because:
            raise Refused(RefusalReason.CONFLICT, self._closed_because)
        if len(clips) + sum(prompt.is_trial for prompt in self._core.prompts.open.values()) > MOST_TRIALS:
            raise Refused(RefusalReason.CONFLICT, f"{MOST_TRIALS} trials may wait at once; release or delete some")
        trial = partial(RequestedPrompt, operator=True, is_trial=True, plan_show=show)
        prompts = [trial(secrets.token_hex(8), text, self._clock.now(), plan=plan) for text, plan in clips]
        for storing in list(map(self._add, prompts)):
            await self._until_stored(storing, None, operator=True)
        return prompts

    def _add(self, prompt: RequestedPrompt) -> asyncio.Task[str | None]:
        self._core.add_prompt(prompt)
        self._storing[prompt.id] = storing = self._tasks.start(self._store_and_screen(prompt))
        return storing

    def _repeated(self, text: str, sender: str | None, author: str | None, key: str | None) -> RequestedPrompt | None:
        """The prompt that an earlier send of the same request became, or joined."""
        if not sender:
            return None
        self._refuse_if_banned(sender, author)
        if not (earlier := self._core.prompts.get(key and self._senders.prompt_id(key))):
            return self._core.prompts.repeat_of(text, sender)
        if earlier.text != text:
            raise Refused(RefusalReason.CONFLICT, "that key belongs to another prompt; make up a new one for each")
        return earlier

    def _take_a_turn(self, client: str | None, now: float) -> None:
        seconds = self._live.current.prompts.cooldown_seconds
        if client and (wait := self._cooldown.take(client, seconds, now)):
            rule = f"this channel takes one prompt every {format_duration(seconds)} from each viewer or shared address"
            raise Refused(RefusalReason.TOO_SOON, rule, wait)

    def _give_second_chance(self, client: str | None) -> bool:
        """Only once in a cooldown, or the block list could be probed and the moderator kept busy at no cost."""
        seconds = self._live.current.prompts.cooldown_seconds
        if client and self._second_chances.take(client, seconds, self._clock.now()):
            return False
        self._cooldown.give_back(client or "")
        return True

    def _refuse_if_closed(self, text: str, sender: str | None, author: str | None, *, is_local: bool) -> None:
        self._refuse_if_banned(sender, author)
        if self._core.prompts.duplicate_of(text):
            return
        self._refuse_if_full(operator=False)
        if opens_in := self._core.dispatcher.prompts_open_in():
            why = _OUT_OF_MONEY if opens_in < math.inf else "the channel has no budget for new clips"
            raise Refused(RefusalReason.UNAVAILABLE, why, min(opens_in, LONGEST_RETRY_SECONDS))
        theirs = sum(prompt.sender == sender for prompt in self._core.prompts.having(*OPEN_STATES))
        if sender and not is_local and theirs >= MOST_OPEN:
            wait = f"{theirs} prompts from you or your address are waiting; send another once one has aired"
            raise Refused(RefusalReason.TOO_SOON, wait, FULL_RETRY_SECONDS)

    def _refuse_if_full(self, *, operator: bool) -> None:
        if not self._core.prompts.has_room(operator=operator):
            instead = "vote for a prompt in it" if self._core.prompts.having(PromptState.QUEUED) else "try again later"
            raise Refused(RefusalReason.UNAVAILABLE, f"the queue is full; {instead}", FULL_RETRY_SECONDS)

    def _refuse_if_banned(self, sender: str | None, author: str | None) -> None:
        if self._core.bans.covering(sender, author):
            raise Refused(RefusalReason.FORBIDDEN, "this channel no longer takes prompts or votes from you")

    def _cleaned(self, text: str) -> str:
        limit = self._live.current.prompts.max_characters
        # As the block list and the model read it, where one character can stand for 18.
        if len(text) > 4 * limit or len(unicodedata.normalize("NFKC", text := one_line(text))) > limit:
            raise Refused(RefusalReason.INVALID, f"a prompt may have at most {limit} characters; shorten it")
        if not text:
            raise Refused(RefusalReason.INVALID, "the prompt is empty; say what you would like to see")
        return text

    async def _until_stored(self, storing: asyncio.Task[str | None], client: str | None, *, operator: bool) -> None:
        # Shielded: a sender who hangs up must not leave a prompt that is stored and never screened.
        if cause := await asyncio.shield(storing):
            self._cooldown.give_back(client or "")
            problem = f"the prompt could not be stored{f': {cause}' if operator else '; try later'}"
            raise Refused(RefusalReason.UNAVAILABLE, problem, FULL_RETRY_SECONDS)

    async def _store_and_screen(self, prompt: RequestedPrompt) -> str | None:
        """Returns why it could not be stored."""
        try:
            await self._store.add(prompt)
        except DatabaseFailed as error:
            self._core.prompts.discard(prompt)
            return str(error)
        finally:
            del self._storing[prompt.id]
        self._screener.screen(prompt)
        return None


def _as_written(text: str) -> ClipPlan:
    if not text.strip() or len(text) > MAX_SCRIPT_CHARACTERS:
        raise Refused(RefusalReason.INVALID, f"a verbatim prompt has 1 to {MAX_SCRIPT_CHARACTERS} characters")
    return ClipPlan(prompt=text, by_operator=True)
