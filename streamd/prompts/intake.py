"""The one way in for requested prompts, from any source: check, store, acknowledge, and then moderate and expand."""

import asyncio
import hashlib
import logging
import math
import secrets
import sqlite3
import time
from collections.abc import Coroutine
from http import HTTPStatus
from typing import Any

from streamd.core.prompts.bans import Ban
from streamd.core.prompts.cooldown import Cooldown
from streamd.core.prompts.queue import PromptQueue, WrongState
from streamd.core.prompts.requested import PromptState, RequestedPrompt
from streamd.h3.prompt_format import one_line
from streamd.prompts.blocklist import BlockList
from streamd.prompts.endpoint import EndpointFailed, OpenAiEndpoint
from streamd.settings.model import PromptSettings
from streamd.store.prompts import PromptStore

log = logging.getLogger(__name__)

MAX_AUTHOR_CHARACTERS = 40
FULL_RETRY_SECONDS = 30
MODERATION_RETRY_SECONDS = (1, 2, 5, 10, 30)
AWAITING_APPROVAL = "it is waiting for the operator's approval"
ACTIONS = {
    "approve": (PromptState.QUEUED, None),
    "reject": (PromptState.REJECTED, "the operator turned it down"),
    "cancel": (PromptState.CANCELLED, "the operator withdrew it"),
}


class Refused(Exception):
    """Nothing was stored. The message is for whoever sent the prompt."""

    def __init__(self, status: HTTPStatus, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = None if retry_after is None else math.ceil(retry_after)


class Intake:
    def __init__(
        self,
        settings: PromptSettings,
        queue: PromptQueue,
        store: PromptStore,
        block_list: BlockList,
        moderator: OpenAiEndpoint | None,
        expander: OpenAiEndpoint | None,
        *,
        has_generator: bool,
    ) -> None:
        self.closed_because = None if has_generator else "this channel airs files and takes no prompts"
        self.problem: str | None = None
        self.bans: list[Ban] = []
        self._settings = settings
        self._queue = queue
        self._store = store
        self.block_list = block_list
        self._moderator = moderator
        self._expander = expander
        self._cooldown = Cooldown(settings.cooldown_seconds)
        self._tasks: set[asyncio.Task[Any]] = set()

    @property
    def closed_to_viewers_because(self) -> str | None:
        return self.closed_because or (None if self._settings.viewers else "this channel takes no prompts from viewers")

    def follow(self, settings: PromptSettings) -> None:
        """Prompts that are already held for approval stay held."""
        self._settings, self._cooldown.seconds = settings, settings.cooldown_seconds

    async def run(self) -> None:
        """Takes up the prompts that a restart found waiting."""
        if self.closed_because:
            for prompt in self._queue.having(PromptState.HELD, PromptState.QUEUED):
                self._queue.move(prompt, PromptState.CANCELLED, self.closed_because)
        for prompt in self._queue.having(PromptState.HELD):
            if prompt.reason != AWAITING_APPROVAL:
                self._screen(prompt)
        try:
            await asyncio.Event().wait()
        finally:
            for task in self._tasks:
                task.cancel()

    async def submit(
        self, text: str, author: str | None, client: str | None, *, operator: bool = False
    ) -> RequestedPrompt:
        """`client` is who the cooldown and the vote belong to. Returns the stored prompt, or the one that it joined."""
        now = time.monotonic()
        if because := self.closed_because if operator else self.closed_to_viewers_because:
            raise Refused(HTTPStatus.CONFLICT, because)
        text, author = self._cleaned(text, author)
        sender = _voter(client) if client and not operator else None
        if not operator:
            self._refuse_if_banned(sender, author)
        twin = self._queue.twin_of(text)
        if not (twin or self._queue.has_room(operator=operator)):
            raise Refused(
                HTTPStatus.SERVICE_UNAVAILABLE, "the queue is full; vote for a prompt in it", FULL_RETRY_SECONDS
            )
        if not operator:
            if client and (wait := self._cooldown.take(client, now)):
                raise Refused(HTTPStatus.TOO_MANY_REQUESTS, f"you can send another in {math.ceil(wait)} s", wait)
            if self.block_list.blocks(text) or self.block_list.blocks(author or ""):
                raise Refused(HTTPStatus.UNPROCESSABLE_ENTITY, "that has a word in it that this channel does not allow")
        if twin:
            self._queue.vote(twin, _voter(client), operator=operator)
            if operator and twin.state is PromptState.HELD:
                twin.author = author  # The operator has vouched for the text, but has not seen the viewer's name.
                self._clear(twin)
            await self._store.settled()
            return twin
        prompt = RequestedPrompt(secrets.token_hex(8), text, now, author, operator, {_voter(client)}, sender=sender)
        self._queue.add(prompt)
        # Shielded: a sender who hangs up must not leave a prompt that is stored and never looked at.
        if not await asyncio.shield(self._spawn(self._admit(prompt))):
            raise Refused(
                HTTPStatus.SERVICE_UNAVAILABLE, "the prompt could not be stored; try later", FULL_RETRY_SECONDS
            )
        return prompt

    def vote(self, prompt_id: str, client: str) -> RequestedPrompt:
        prompt = self.find(prompt_id)
        self._refuse_if_banned(_voter(client), None)
        try:
            if not self._queue.vote(prompt, _voter(client)):
                raise Refused(HTTPStatus.CONFLICT, "your vote for this prompt is counted already")
        except WrongState as error:
            raise Refused(HTTPStatus.CONFLICT, str(error)) from error
        return prompt

    def act(self, action: str, prompt_id: str) -> RequestedPrompt:
        """One of the operator's ACTIONS."""
        prompt = self.find(prompt_id)
        try:
            if action != "approve":
                self._queue.move(prompt, *ACTIONS[action])
            elif prompt.state is PromptState.HELD:
                self._clear(prompt)
            else:
                raise WrongState(f"the prompt is {prompt.state}, not held")
        except WrongState as error:
            raise Refused(HTTPStatus.CONFLICT, str(error)) from error
        return prompt

    def find(self, prompt_id: str) -> RequestedPrompt:
        if prompt := self._queue.get(prompt_id):
            return prompt
        raise Refused(HTTPStatus.NOT_FOUND, "there is no such prompt, or it ended long ago")

    def _refuse_if_banned(self, sender: str | None, author: str | None) -> None:
        if any(ban.covers(sender, author) for ban in self.bans):
            raise Refused(HTTPStatus.FORBIDDEN, "this channel no longer takes prompts or votes from you")

    def _cleaned(self, text: str, author: str | None) -> tuple[str, str | None]:
        limit = self._settings.max_characters
        if len(text) > 4 * limit or len(text := one_line(text)) > limit:
            raise Refused(HTTPStatus.UNPROCESSABLE_ENTITY, f"a prompt may have at most {limit} characters; shorten it")
        if not text:
            raise Refused(HTTPStatus.UNPROCESSABLE_ENTITY, "the prompt is empty; say what you would like to see")
        return text, one_line((author or "")[: 4 * MAX_AUTHOR_CHARACTERS])[:MAX_AUTHOR_CHARACTERS] or None

    async def _admit(self, prompt: RequestedPrompt) -> bool:
        try:
            await self._store.add(prompt)
        except sqlite3.Error as error:
            log.error("cannot store a prompt: %s", error)
            self._queue.open.pop(prompt.id, None)
            return False
        self._screen(prompt)
        return True

    def _screen(self, prompt: RequestedPrompt) -> None:
        if self._moderator and not prompt.operator:
            prompt.reason = "it is being checked"
            self._spawn(self._moderate(prompt, self._moderator))
        else:
            self._pass(prompt)

    async def _moderate(self, prompt: RequestedPrompt, moderator: OpenAiEndpoint) -> None:
        attempt = 0
        while prompt.state is PromptState.HELD:
            try:
                flagged = await moderator.flags("\n".join(filter(None, [prompt.text, prompt.author])))
            except EndpointFailed as error:
                if not self.problem:
                    log.error("the moderation endpoint fails, so prompts are held: %s", error)
                self.problem = f"prompts are held because the endpoint fails: {error}"
                await asyncio.sleep(MODERATION_RETRY_SECONDS[min(attempt, len(MODERATION_RETRY_SECONDS) - 1)])
                attempt += 1
                continue
            self.problem = None
            if flagged and prompt.state is PromptState.HELD:
                self._queue.move(prompt, PromptState.REJECTED, "moderation turned it down")
            self._pass(prompt)
            break

    def _pass(self, prompt: RequestedPrompt) -> None:
        if prompt.state is not PromptState.HELD:
            return
        if self._settings.approval and not prompt.operator:
            prompt.reason = AWAITING_APPROVAL
            self._store.note_reason(prompt)
        else:
            self._clear(prompt)

    def _clear(self, prompt: RequestedPrompt) -> None:
        if self._expander:
            prompt.expanding = True
            self._spawn(self._expand(prompt, self._expander))
        self._queue.move(prompt, PromptState.QUEUED)

    async def _expand(self, prompt: RequestedPrompt, expander: OpenAiEndpoint) -> None:
        try:
            description = one_line(await expander.expand(prompt.text, self._settings.style))
            if await asyncio.to_thread(self.block_list.blocks, description):
                raise EndpointFailed("its answer holds a blocked word")
            prompt.description = description
        except EndpointFailed as error:
            log.warning("prompt %s goes unexpanded: %s", prompt.id, error)
        finally:
            prompt.expanding = False

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """At most one for each waiting prompt."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def _voter(client: str | None) -> str:
    """Addresses are not stored as they are."""
    return hashlib.sha256((client or "").encode(errors="replace")).hexdigest()[:16]
