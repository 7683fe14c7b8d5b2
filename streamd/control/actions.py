"""The operator's actions, whichever way they come. Each applies at once, is logged, and survives a restart."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, Literal

from streamd.control.outcomes import outcome
from streamd.core.channel import ChannelCore
from streamd.core.clips import Clip
from streamd.core.events import Emit, OperatorActed
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.review.clip_actions import ClipAction
from streamd.core.values.ban import Ban
from streamd.core.values.entry import ClipState, DiskBudget, Entry
from streamd.core.values.requested import REJECTED_BY_OPERATOR, PromptState, RequestedPrompt
from streamd.h3.plan import ScenePlan
from streamd.ingest.filler import Filler
from streamd.prepare.preparer import Preparer
from streamd.prompts.intake import Intake
from streamd.prompts.screening import Screener
from streamd.settings.live import LiveSettings, value_of
from streamd.settings.loading import BadSettings, shown
from streamd.settings.sections import MEGABYTE
from streamd.store.clips import ClipStore
from streamd.system.clock import Clock
from streamd.system.money import format_money
from streamd.system.plain_text import one_line

PromptAction = Literal["approve", "reject", "cancel"]
BAN_TEXT_CHARACTERS = 300
SCENES_AT_ONCE = 250


class OperatorActions:
    """`via` says how an action came. Those that return a bool say whether the change is on disk."""

    def __init__(
        self,
        core: ChannelCore,
        live: LiveSettings,
        intake: Intake,
        screener: Screener,
        filler: Filler | None,
        preparer: Preparer,
        clip_store: ClipStore,
        forwarders: Callable[[], Iterable[str]],
        saved: Callable[[], Awaitable[bool]],
        clock: Clock,
        emit: Emit,
    ) -> None:
        """`forwarders` are the senders that are proxies. `saved` waits for the writes, and says if they succeeded."""
        self._core = core
        self._live = live
        self._intake = intake
        self._screener = screener
        self._filler = filler
        self._preparer = preparer
        self._clip_store = clip_store
        self._forwarders = forwarders
        self._saved = saved
        self._clock = clock
        self._emit = emit

    async def change_settings(self, wanted: Mapping[str, Any], via: str) -> bool:
        live, before = self._live, self._live.current
        try:
            live.change(wanted)
        except BadSettings as error:
            raise Refused(RefusalReason.INVALID, "; ".join(map(str, error.mistakes))) from error
        if wanted.get("buffer.expected_fresh_share") == "auto":
            self._core.meter.expected_share.forget()
        for key in wanted:
            old, new = (shown(value_of(settings, key)) for settings in (before, live.current))
            self._emit(OperatorActed(via, "set" if key in live.changes else "reset", f"{key} = {new} (was {old})"))
        return await self._saved()

    async def hold_slate(self, on: bool, via: str) -> bool:
        self._core.director.force_slate(on)
        return await self._record(via, "slate", "on" if on else "off")

    async def choose_show(self, show: str | None, via: str) -> bool:
        self._core.schedule.choose(show)
        return await self._record(via, "show", show or "by the timetable")

    async def skip(self, clip_id: str | None, via: str) -> bool:
        clip = self._core.skip(clip_id)
        return await self._record(via, "skip", f"{clip.id}: {clip.title}")

    async def act_on_clip(self, action: ClipAction, clip_id: str, via: str) -> tuple[str, bool]:
        """Returns what it has done, in a sentence."""
        if action == "remove" and self._preparer.cancel(clip_id):
            return "Its job is stopped.", await self._record(via, action, f"{clip_id}, while it was being prepared")
        title, entry = self._core.clips.act(action, clip_id, self._clock.now()), self._core.library.get(clip_id)
        if action == "remove" and not entry and self._filler:
            self._filler.exclude(clip_id)
        done = outcome(action, entry)
        saved = await self._record(via, "dismiss reports" if action == "dismiss" else action, f"{clip_id}: {title}")
        return done, (bool(entry) or await self._clip_store.removed(clip_id)) and saved

    async def preview_trim(self) -> list[tuple[DiskBudget, Entry]]:
        found = []
        for number, (budget, scene) in enumerate(self._core.library.shelves.preview_cut()):
            found += [(budget, entry) for entry in scene]
            if number % SCENES_AT_ONCE == 0:
                await asyncio.sleep(0)
        return found

    async def trim(self, via: str) -> bool:
        """The clips go over the next moments."""
        size_bytes, _ = self._core.library.shelves.waiting_cut()
        self._core.library.shelves.confirm_cut()
        self._core.library.evict()
        return await self._record(via, "trim", f"{size_bytes / MEGABYTE:.1f} MB")

    async def drain(self, generator: str, drained: bool, via: str) -> bool:
        self._core.scheduler.drain(generator, drained)
        return await self._record(via, "drain" if drained else "resume", generator)

    async def count_probe(self, probe_id: str, generator: str, cost: float, via: str) -> bool:
        self._core.scheduler.budget.count_probe(probe_id, generator, cost, self._clock.now())
        return await self._record(via, "probe", f"{generator}, at a cost of up to {format_money(cost)}")

    async def submit_prompt(
        self, text: str, author: str | None, via: str, *, verbatim: bool = False, hold: bool = False
    ) -> RequestedPrompt:
        if hold:
            prompt = await self._intake.try_idea(text, verbatim=verbatim)
        else:
            prompt = await self._intake.submit(text, author, "operator", operator=True, verbatim=verbatim)
        self._emit(OperatorActed(via, "try" if hold else "prompt", f"{prompt.id}: {prompt.text}"))
        return prompt

    async def try_scene(self, show: str, scene: ScenePlan, via: str) -> list[RequestedPrompt]:
        prompts = await self._intake.try_scene(show, scene)
        self._emit(OperatorActed(via, "try", f"the scene {scene.title} of {show}"))
        return prompts

    async def act_on_prompt(self, action: PromptAction, prompt_id: str, via: str) -> tuple[RequestedPrompt, bool]:
        prompt = self._core.prompts.require(prompt_id)
        match action:
            case "approve":
                self._screener.release(prompt, prompt.author)
            case "reject":
                self._core.takedowns.stop_prompt(prompt, PromptState.REJECTED, REJECTED_BY_OPERATOR)
            case "cancel":
                self._core.takedowns.stop_prompt(prompt, PromptState.CANCELLED, "the operator withdrew it")
        return prompt, await self._record(via, action, f"{prompt.id}: {prompt.text}")

    async def ban(
        self, via: str, *, prompt_id: str | None = None, clip_id: str | None = None, author: str | None = None
    ) -> tuple[Ban, bool]:
        """Bans whoever sent that prompt or asked for that clip, or else that name."""
        sender, author, text = self._to_ban(prompt_id, clip_id, author)
        if sender and sender in self._forwarders():
            fix = "have it send X-Forwarded-For, and list it in http.trusted_proxies"
            raise Refused(RefusalReason.CONFLICT, f"that sender is a proxy, so this would ban all its viewers; {fix}")
        wanted = Ban(sender, author, secrets.token_hex(4), self._clock.date(), text and text[:BAN_TEXT_CHARACTERS])
        if (ban := self._core.takedowns.ban(wanted)) is wanted:
            source = f" ({f'prompt {prompt_id}' if prompt_id else f'clip {clip_id}'})" if sender else ""
            self._emit(OperatorActed(via, "ban", f"{ban.id}: {_whom(ban)}{source}"))
        await self._screener.recheck()
        return ban, await self._saved()

    async def unban(self, ban_id: str, via: str) -> tuple[list[Clip], bool]:
        """Returns the clips that may air again."""
        withheld = list(self._core.library.shelves.withheld.values())
        whom = {ban.id: _whom(ban) for ban in self._core.bans.bans if ban.id == ban_id}
        self._core.takedowns.lift_ban(ban_id)
        self._emit(OperatorActed(via, "unban", f"{ban_id}: {whom[ban_id]}"))
        await self._screener.recheck()
        back = [each.clip for each in withheld if each.state is ClipState.AIRED and not each.standing.is_off_air]
        return back, await self._saved()

    async def _record(self, via: str, action: str, detail: str) -> bool:
        self._emit(OperatorActed(via, action, detail))
        return await self._saved()

    def _to_ban(
        self, prompt_id: str | None, clip_id: str | None, author: str | None
    ) -> tuple[str | None, str | None, str | None]:
        """The sender, the name and the prompt."""
        if prompt_id:
            if not (prompt := self._core.prompts.require(prompt_id)).sender:
                raise Refused(RefusalReason.CONFLICT, "that prompt is an operator's, or its sender is not known")
            return prompt.sender, prompt.author, prompt.text
        if clip_id:
            if not (clip := self._core.library.require(clip_id).clip).sender:
                raise Refused(RefusalReason.CONFLICT, "no viewer asked for that clip, or its sender is not known")
            return clip.sender, clip.author, clip.title
        if name := one_line(author or ""):
            return None, name, None
        raise Refused(RefusalReason.INVALID, "name a prompt, a clip or an author")


def _whom(ban: Ban) -> str:
    name = f", known as {ban.author}" if ban.author else ""
    return f'the sender of "{ban.text or "a prompt"}"{name}' if ban.sender else str(ban.author)
