"""The operator's actions, whichever way they come. Each applies at once, is logged, and survives a restart."""

import logging
from collections.abc import Mapping
from dataclasses import asdict
from http import HTTPStatus
from typing import Any

from streamd.control.station import Station
from streamd.core.clips import Clip
from streamd.core.prompts.bans import MOST_BANS, Ban
from streamd.core.prompts.requested import PromptState, RequestedPrompt
from streamd.h3.prompt_format import Style, one_line
from streamd.prompts.intake import Refused
from streamd.settings.live import value_of
from streamd.settings.loading import BadSettings, shown

log = logging.getLogger(__name__)

REMOVED_FILLER_KEPT = 10_000


class OperatorActions:
    """`via` says how an action came. Those that return a bool say whether the change is on disk."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._core = station.core
        self._notes = station.notes

    def restore(self) -> None:
        self._core.director.holding_slate = self._notes.get("slate", False)
        for name, generator in self._core.scheduler.generators.items():
            generator.drained = name in self._notes.get("drained", [])
        self._station.intake.bans = [Ban(**stored) for stored in self._notes.get("bans", [])]
        if filler := self._station.filler:
            filler.removed = self._notes.get("removed_filler", [])

    async def change_settings(self, wanted: Mapping[str, Any], via: str) -> bool:
        live = self._station.live
        before = live.current
        try:
            live.change(wanted)
        except BadSettings as error:
            raise Refused(HTTPStatus.UNPROCESSABLE_ENTITY, "; ".join(map(str, error.mistakes))) from error
        self.apply_settings()
        for key in wanted:
            old, new = (shown(value_of(settings, key)) for settings in (before, live.current))
            self.record(via, "set" if key in live.changes else "reset", f"{key} = {new} (was {old})")
        return await self._notes.save("settings", live.changes)

    def apply_settings(self) -> None:
        station, settings = self._station, self._station.settings
        self._core.follow(settings.policy)
        station.intake.follow(settings.prompts)
        station.pool.style = Style.of(settings.prompts)

    async def hold_slate(self, on: bool, via: str) -> bool:
        self._core.director.holding_slate = on
        self.record(via, "slate", "on" if on else "off")
        return await self._notes.save("slate", on)

    async def skip(self, clip_id: str | None, via: str) -> bool:
        """`clip_id` keeps a late request from skipping the clip after the one that was meant."""
        if not (clip := self._core.director.on_air.clip):
            raise Refused(HTTPStatus.CONFLICT, "the slate is on air, so there is no clip to skip")
        if clip_id not in (None, clip.id):
            raise Refused(HTTPStatus.CONFLICT, "that clip is no longer on air")
        self._fail_prompt_of(clip, "the operator skipped its clip")
        self._core.director.skip()
        self.record(via, "skip", f"{clip.id}: {clip.title}")
        return await self._station.state.database.settled()

    async def remove_clip(self, clip_id: str, via: str) -> bool:
        if not (clip := self._core.buffer.get(clip_id)):
            raise Refused(HTTPStatus.NOT_FOUND, "there is no such clip; it may have left the reruns already")
        if clip.filler and (filler := self._station.filler):
            # Its file stays in the operator's folder, and would be taken again.
            keys = [key for key, made in filler.clips.items() if made.id == clip_id]
            filler.removed = [*filler.removed, *keys][-REMOVED_FILLER_KEPT:]
            self._notes.save_soon("removed_filler", filler.removed)
        self._fail_prompt_of(clip, "the operator removed its clip")
        self._core.buffer.drop(clip_id)
        self.record(via, "remove", f"{clip.id}: {clip.title}")
        return await self._station.state.database.settled()

    async def drain(self, name: str, drained: bool, via: str) -> bool:
        generators = self._core.scheduler.generators
        if name not in generators:
            raise Refused(HTTPStatus.NOT_FOUND, f"there is no such generator; use one of {', '.join(generators)}")
        generators[name].drained = drained
        self.record(via, "drain" if drained else "resume", name)
        return await self._notes.save("drained", [name for name, generator in generators.items() if generator.drained])

    async def submit_prompt(self, text: str, author: str | None, via: str) -> RequestedPrompt:
        prompt = await self._station.intake.submit(text, author, "operator", operator=True)
        self.record(via, "prompt", f"{prompt.id}: {prompt.text}")
        return prompt

    async def judge_prompt(self, action: str, prompt_id: str, via: str) -> RequestedPrompt:
        prompt = self._station.intake.act(action, prompt_id)
        self.record(via, action, f"{prompt.id}: {prompt.text}")
        await self._station.state.database.settled()
        return prompt

    async def ban(self, prompt_id: str | None, author: str | None, via: str) -> tuple[Ban, bool]:
        """Bans whoever sent that prompt, or else that name, and turns their waiting prompts down."""
        intake, ban = self._station.intake, self._ban_for(prompt_id, author)
        if same := next((old for old in intake.bans if old.covers(ban.sender, None if ban.sender else author)), None):
            return same, True
        if len(intake.bans) >= MOST_BANS:
            raise Refused(HTTPStatus.CONFLICT, f"there are {MOST_BANS} bans already; lift some")
        intake.bans.append(ban)
        for prompt in self._core.prompts.having(PromptState.HELD, PromptState.QUEUED):
            if not prompt.operator and ban.covers(prompt.sender, prompt.author):
                intake.act("reject", prompt.id)
        self.record(via, "ban", f"{ban.id}: {f'the sender of prompt {prompt_id}' if prompt_id else ban.author}")
        return ban, await self._save_bans()

    async def unban(self, ban_id: str, via: str) -> bool:
        bans = self._station.intake.bans
        if not (ban := next((ban for ban in bans if ban.id == ban_id), None)):
            raise Refused(HTTPStatus.NOT_FOUND, "there is no such ban; `streamd prompt --bans` lists them")
        bans.remove(ban)
        self.record(via, "unban", ban.id)
        return await self._save_bans()

    def record(self, via: str, action: str, detail: str) -> None:
        log.info("operator (%s): %s %s", via, action, detail)
        self._station.history.add_action(via, action, detail)

    def _ban_for(self, prompt_id: str | None, author: str | None) -> Ban:
        if prompt_id:
            prompt = self._station.intake.find(prompt_id)
            if not prompt.sender:
                raise Refused(HTTPStatus.CONFLICT, "that prompt is an operator's, or its sender is not known")
            return Ban(prompt.sender, prompt.author)
        if name := one_line(author or ""):
            return Ban(None, name)
        raise Refused(HTTPStatus.UNPROCESSABLE_ENTITY, "name a prompt or an author")

    async def _save_bans(self) -> bool:
        return await self._notes.save("bans", list(map(asdict, self._station.intake.bans)))

    def _fail_prompt_of(self, clip: Clip, reason: str) -> None:
        prompt = self._core.prompts.open.get(clip.prompt_id or "")
        if prompt and prompt.state in (PromptState.READY, PromptState.AIRING):
            self._core.prompts.move(prompt, PromptState.FAILED, reason)
