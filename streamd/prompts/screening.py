"""What happens to a stored prompt before it is queued: moderation, the operator's approval, and expansion."""

import asyncio
import logging
from collections.abc import Iterator
from functools import lru_cache

from tenacity import AsyncRetrying, retry_if_exception_type, wait_chain, wait_fixed

from streamd.core.channel import ChannelCore
from streamd.core.values.requested import PromptState, RequestedPrompt
from streamd.prompts.blocklist import BlockList
from streamd.prompts.endpoint import EndpointFailed, OpenAiEndpoint
from streamd.prompts.shows.lineup import Lineup
from streamd.prompts.shows.writer import fold_idea
from streamd.settings.live import LiveSettings
from streamd.settings.show_file import Show, WriterSection
from streamd.system.plain_text import one_line
from streamd.system.reports import Problem, Reporter
from streamd.system.tasks import BackgroundTasks

log = logging.getLogger(__name__)

AWAITING_APPROVAL = "it is waiting for the operator's approval"
_HOW_TO_OPEN = (
    "prompts from other machines and from chats wait for your approval in the console; to let them in by themselves, "
    "add [prompts.moderation], or set prompts.approval = false"
)
TEXTS_REMEMBERED = 512
APPROVAL_ALERT_SECONDS = 120
_MODERATION_BACKOFF = wait_chain(*map(wait_fixed, (1, 2, 5, 10, 30)))


class Screener(Reporter):
    def __init__(
        self,
        core: ChannelCore,
        live: LiveSettings,
        block_list: BlockList,
        moderator: OpenAiEndpoint | None,
        expander: OpenAiEndpoint | None,
        lineup: Lineup,
    ) -> None:
        self._lineup = lineup
        self._core = core
        self._live = live
        self._use(block_list)
        self._has_explained = False
        self._moderator = moderator
        self._expander = expander
        self._problem: str | None = None
        self._tasks = BackgroundTasks()
        """At most one for each unstarted prompt."""

    async def run(self) -> None:
        """Takes up the prompts that a restart found held. Those that await approval stay held.

        It also applies the block list to the library, which would take too long before the channel is on air.
        """
        for prompt in self._core.prompts.having(PromptState.PENDING):
            if prompt.reason != AWAITING_APPROVAL:
                self.screen(prompt)
        await self.recheck()
        await self._tasks.run()

    async def blocks_any(self, *texts: str) -> bool:
        """On a thread, since a long text takes a long list many milliseconds."""
        return bool(self._block_list) and await asyncio.to_thread(any, map(self.blocks, texts))

    async def replace_block_list(self, block_list: BlockList) -> None:
        """It also applies to the open prompts, and to the clips that viewers have asked for."""
        if block_list.digest != self._block_list.digest:
            self._use(block_list)
            await self.recheck()

    async def recheck(self) -> None:
        """Applies a change of the bans or the block list a little at a time, so that playout never waits."""
        await asyncio.shield(self._recheck())  # An operator who hangs up must not leave half of it undone.

    async def _recheck(self) -> None:
        while True:
            # Core then finds the answers remembered.
            await asyncio.to_thread(list, map(self.blocks, self._core.takedowns.texts_to_recheck()))
            if not self._core.takedowns.go_on_rechecking():
                return

    def _use(self, block_list: BlockList) -> None:
        self._block_list, self.blocks = block_list, lru_cache(TEXTS_REMEMBERED)(block_list.blocks)
        self._core.takedowns.set_block_list(self.blocks, block_list.digest)

    def screen(self, prompt: RequestedPrompt) -> None:
        if self._moderator and not prompt.operator and prompt.state is PromptState.PENDING:
            self._core.prompts.keep_pending(prompt, "it is being checked")
            self._tasks.start(self._moderate(prompt, self._moderator))
        else:
            self._after_moderation(prompt)

    def release(self, prompt: RequestedPrompt, author: str | None) -> None:
        """Queue a held prompt under that name, whatever it was held for."""
        expander = None if prompt.plan else self._expander
        self._core.prompts.admit(prompt, author, expanding=expander is not None)
        show = self._lineup.shows.get(self._core.schedule.due or "")
        if expander and show and show.writer:
            self._tasks.start(self._fold(prompt, expander, show, show.writer))
        elif expander:
            style = show.style.picture if show else self._live.current.prompts.style
            self._tasks.start(self._expand(prompt, expander, style))

    async def check_answer(self, answer: str) -> None:
        """For what a model has written. Raises EndpointFailed unless it passes the block list and moderation."""
        if await asyncio.to_thread(self.blocks, answer):
            raise EndpointFailed("its answer holds a blocked word")
        if self._moderator and await _flags_answer(self._moderator, answer):
            raise EndpointFailed("moderation turned its answer down")

    def problems(self) -> dict[str, str | None]:
        return {"moderation": self._problem}

    def problems_to_alert(self, now: float) -> Iterator[Problem]:
        yield from super().problems_to_alert(now)
        if any(prompt.reason == AWAITING_APPROVAL for prompt in self._core.prompts.having(PromptState.PENDING)):
            action = "Approve or reject them in the console. With [prompts.moderation], they need not wait for you."
            summary = "Viewers' prompts wait for your approval."
            yield Problem("held prompts", summary, action=action, after_seconds=APPROVAL_ALERT_SECONDS)

    async def _moderate(self, prompt: RequestedPrompt, moderator: OpenAiEndpoint) -> None:
        retrying = AsyncRetrying(wait=_MODERATION_BACKOFF, retry=retry_if_exception_type(EndpointFailed))
        if await retrying(self._is_flagged, prompt, moderator) and prompt.state is PromptState.PENDING:
            self._core.takedowns.stop_prompt(prompt, PromptState.REJECTED, "moderation turned it down")
        self._after_moderation(prompt)

    async def _is_flagged(self, prompt: RequestedPrompt, moderator: OpenAiEndpoint) -> bool:
        if prompt.state is not PromptState.PENDING:
            return False  # An operator has decided meanwhile.
        try:
            flagged = await moderator.flags("\n".join(filter(None, [prompt.text, prompt.author])))
        except EndpointFailed as error:
            if not self._problem:
                log.error("the moderation endpoint fails, so prompts are held: %s", error)
            self._problem = f"prompts are held because the endpoint fails: {error}"
            raise
        self._problem = None
        return flagged

    def _after_moderation(self, prompt: RequestedPrompt) -> None:
        if prompt.state is not PromptState.PENDING:
            return
        approval = self._live.current.prompts.approval
        by_default = approval is None and not (prompt.is_local or self._moderator)
        if (approval or by_default) and not prompt.operator:
            if by_default and not self._has_explained:
                self._has_explained = True
                log.warning(_HOW_TO_OPEN)
            self._core.prompts.keep_pending(prompt, AWAITING_APPROVAL)
        else:
            self.release(prompt, prompt.author)

    async def _expand(self, prompt: RequestedPrompt, expander: OpenAiEndpoint, style: str) -> None:
        description = None
        try:
            answer = one_line(await expander.expand(prompt.text, style))
            await self.check_answer(answer)
            description = answer
        except EndpointFailed as error:
            log.warning("prompt %s goes unexpanded: %s", prompt.id, error)
        finally:
            self._core.prompts.expanded(prompt, description)

    async def _fold(self, prompt: RequestedPrompt, endpoint: OpenAiEndpoint, show: Show, writer: WriterSection) -> None:
        plan = None
        try:
            answer = await fold_idea(endpoint, show, writer, self._lineup.memories[show.name].summary, prompt.text)
            await self.check_answer(f"{answer.action}\n{answer.line}")
            plan = answer
        except EndpointFailed as error:
            log.warning("prompt %s goes without the writer: %s", prompt.id, error)
        finally:
            self._core.prompts.folded(prompt, plan, show.name)


async def _flags_answer(moderator: OpenAiEndpoint, answer: str) -> bool:
    try:
        return await moderator.flags(answer)
    except EndpointFailed as error:
        raise EndpointFailed(f"its answer could not be moderated: {error}") from error
