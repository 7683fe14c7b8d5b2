"""The settings as a whole. `make docs` turns the keys' docstrings into the manual and the schema."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from streamd.core.policy import Policy
from streamd.media.format import SOUND_KBPS, Format, Rendition
from streamd.settings.chat import ChatSettings
from streamd.settings.fields import LocalPath, Section
from streamd.settings.generators.fal import FalSettings
from streamd.settings.generators.kinds import GeneratorSettings, generator_names
from streamd.settings.generators.local import RehearsalSettings
from streamd.settings.network import HttpSettings, MqttSettings, PushSettings, WebRtcSettings
from streamd.settings.sections import (
    MEGABYTE,
    AlertSettings,
    AudienceSettings,
    BudgetSettings,
    BufferSettings,
    ChannelSettings,
    PrepareSettings,
    PromptSettings,
    RenditionSettings,
    ReviewSettings,
    ShowSettings,
    SoundSettings,
)
from streamd.settings.timetable import Timetable, week_of


def default_state_dir() -> Path:
    if from_systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(from_systemd.split(":")[0])
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "streamd"


class Settings(Section):
    state_dir: LocalPath = Field(default_factory=default_state_dir)
    """Holds the clips, the database and the admin token, for one daemon at a time. The default is `/var/lib/streamd`
    under the shipped system unit, and otherwise `streamd` in `$XDG_STATE_HOME` or `~/.local/state`. With no generator
    it is `streamd-rehearsal` there."""
    channel: ChannelSettings = ChannelSettings()
    """The picture, and how the channel presents itself."""
    buffer: BufferSettings = BufferSettings()
    """How much footage is kept ahead of viewers, and what airs when there is too little."""
    alerts: AlertSettings = AlertSettings()
    """When the daemon raises an alert, and where it sends it."""
    prepare: PrepareSettings = PrepareSettings()
    """How each clip is encoded, once, ahead of air."""
    sound: SoundSettings = SoundSettings()
    """Music under the clips and the slate."""
    prompts: PromptSettings = PromptSettings()
    """What is generated, and how viewers' prompts are taken."""
    review: ReviewSettings = ReviewSettings()
    """Checks each clip before it airs. It is on with `url`, with `approval = true`, or with both."""
    audience: AudienceSettings = AudienceSettings()
    """What viewers may do besides watching and sending prompts."""
    chat: Annotated[list[Annotated[ChatSettings, Field(discriminator="kind")]], Field(max_length=8)] = []
    """The chats that are read for prompts, votes and likes."""
    http: HttpSettings = HttpSettings()
    """The viewer port and the admin port."""
    mqtt: MqttSettings | None = None
    """A broker that takes the status and events, and brings prompts."""
    webrtc: WebRtcSettings = WebRtcSettings()
    """The output with the least delay. Its addresses are independent of `[http]`."""
    renditions: Annotated[list[RenditionSettings], Field(max_length=4)] = []
    """Smaller pictures beside the channel's own. Each costs one more encode of every clip."""
    push: Annotated[list[PushSettings], Field(max_length=64)] = []
    """RTMP or RTMPS targets."""
    generators: Annotated[
        list[Annotated[GeneratorSettings, Field(discriminator="kind")]], Field(min_length=1, max_length=256)
    ] = Field(default=[RehearsalSettings(kind="rehearsal")])
    """The pool that makes the clips, in any mix of kinds. With none, the channel airs a rehearsal."""
    budget: BudgetSettings = BudgetSettings()
    """What generators with a price may spend. Prices are in any one currency."""
    shows: Annotated[list[ShowSettings], Field(max_length=16)] = []
    """The timetable. Each show has a file of its own."""

    @property
    def state_dir_is_default(self) -> bool:
        """Neither the settings nor a systemd unit name one."""
        return "state_dir" not in self.model_fields_set and not os.environ.get("STATE_DIRECTORY")

    @field_validator("chat")
    @classmethod
    def _each_once(cls, chats: list[ChatSettings]) -> list[ChatSettings]:
        if len({chat.name for chat in chats}) < len(chats):
            raise ValueError("two tables name the same chat; remove one")
        return chats

    @field_validator("renditions")
    @classmethod
    def _each_smaller(cls, renditions: list[RenditionSettings], info: ValidationInfo) -> list[RenditionSettings]:
        heights = [rendition.height for rendition in renditions]
        if (channel := info.data.get("channel")) and max(heights, default=0) >= channel.height:
            raise ValueError(f"the channel itself is the {channel.height}p rendition; list only smaller ones")
        if len(set(heights)) < len(heights):
            raise ValueError("two renditions have the same height; remove one")
        return renditions

    @field_validator("push")
    @classmethod
    def _can_be_served(cls, targets: list[PushSettings], info: ValidationInfo) -> list[PushSettings]:
        if len({target.name for target in targets}) < len(targets):
            raise ValueError("two targets have the same name; give each its own")
        if {"channel", "renditions", "prepare"} <= info.data.keys():
            caps = {f"{info.data['channel'].height}p": info.data["prepare"].max_kbps}
            caps |= {f"{each.height}p": each.max_kbps for each in info.data["renditions"]}
            for target in targets:
                if (name := target.rendition or next(iter(caps))) not in caps:
                    raise ValueError(f'there is no rendition "{name}"; use one of {", ".join(caps)}')
                if 0 < (target.constant_kbps or 0) < (least := caps[name] + SOUND_KBPS):
                    fix = f"raise constant_kbps to {least}, or lower max_kbps"
                    raise ValueError(f"padding cannot bring {name} and its sound down to {target.constant_kbps}; {fix}")
        return targets

    @field_validator("generators")
    @classmethod
    def _named_apart(cls, generators: list[GeneratorSettings]) -> list[GeneratorSettings]:
        for name, count in Counter(generator_names(generators)).items():
            if count > 1:
                raise ValueError(f'{count} generators are called "{name}"; give each its own name')
        return generators

    @field_validator("budget")
    @classmethod
    def _caps_fal(cls, budget: BudgetSettings, info: ValidationInfo) -> BudgetSettings:
        for fal in (each for each in info.data.get("generators", []) if isinstance(each, FalSettings)):
            if budget.per_day is None:
                day = f"{86_400 * fal.price.per_clip / fal.seconds:,.0f}"
                raise ValueError(f"fal could cost {day} a day; add [budget] with per_day, the most that you will spend")
            if 0 < budget.per_day < (least := fal.least_price.per_clip):
                raise ValueError(f"per_day does not pay for one clip from fal, which costs {least:g}; raise it")
        return budget

    @field_validator("shows")
    @classmethod
    def _can_be_timetabled(cls, shows: list[ShowSettings], info: ValidationInfo) -> list[ShowSettings]:
        if len({show.name for show in shows}) < len(shows):
            raise ValueError("two shows have the same name; give each its own")
        if shows and "generators" in info.data and not any(each.takes_prompts for each in info.data["generators"]):
            raise ValueError("a show needs a generator that takes prompts, and a folder takes none; add one")
        prompted = [each for each in info.data.get("generators", []) if each.takes_prompts]
        edges = week_of({show.name: show.hours for show in shows})
        if not shows and any(each.needs_picture for each in prompted):
            raise ValueError("a server that does only ref2va needs a show with cast pictures; add one, or use t2va")
        if prompted and all(each.needs_picture for each in prompted) and not all(show for _, show in edges):
            raise ValueError("no generator does t2va, so a show with cast pictures must be on at all hours; add either")
        return shows

    @property
    def timetable(self) -> Timetable:
        return Timetable({show.name: show.hours for show in self.shows}, self.channel.timezone)

    @property
    def named_generators(self) -> dict[str, GeneratorSettings]:
        return dict(zip(generator_names(self.generators), self.generators, strict=True))

    @property
    def caption(self) -> bool | Literal["notice"]:
        """Where the picture leaves the page, the notice must go with it."""
        if self.channel.caption is not None:
            return self.channel.caption
        if self.push and (self.channel.ask_line or (self.chat and self.takes_prompts)):
            return True
        return "notice" if (self.push or self.audience.sharing) and self.channel.notice else False

    @property
    def ask_line(self) -> str:
        """How a viewer who has only the picture can send a prompt."""
        if not (self.caption and self.takes_prompts and self.prompts.viewers):
            return ""
        if self.channel.ask_line is None:
            return f"Type {self.chat[0].command} and your idea" if self.chat and self.caption is True else ""
        return self.channel.ask_line

    @property
    def takes_prompts(self) -> bool:
        return any(generator.takes_prompts for generator in self.generators)

    @property
    def policy(self) -> Policy:
        buffer, prompts, alerts = self.buffer, self.prompts, self.alerts
        # A reload may take the budget out of the file together with fal, which then still runs until the restart.
        unless_set = 0 if any(isinstance(each, FalSettings) for each in self.generators) else None
        return Policy(
            target_seconds=None if buffer.target_seconds == "auto" else buffer.target_seconds,
            target_bounds=(buffer.min_target_seconds, buffer.max_target_seconds),
            expected_fresh_share=None if buffer.expected_fresh_share == "auto" else buffer.expected_fresh_share,
            pacing=buffer.pacing,
            max_stretch=buffer.max_stretch,
            open_after_seconds=buffer.open_after_seconds,
            idle_after_seconds=buffer.idle_after_seconds or None,
            rerun_bytes=int(buffer.rerun_megabytes * MEGABYTE),
            queue_limit=prompts.queue_limit,
            cut_after_seconds=prompts.cut_after_seconds if prompts.cut_in else None,
            cancel_ambient=prompts.cancel_ambient,
            wait_seconds=prompts.wait_seconds,
            warning_seconds=alerts.warning_seconds,
            recovery_seconds=alerts.recovery_seconds,
            first_clip_seconds=alerts.first_clip_seconds,
            per_day=unless_set if self.budget.per_day is None else self.budget.per_day,
            kept_for_prompts=self.budget.kept_for_prompts,
            paid_fills_gap=self.budget.use != "prompts",
            paid_answers_prompts=self.budget.use != "gap",
            checks_pictures=bool(self.review.url),
            approves_clips=self.review.approval,
            most_pending=self.review.max_held,
            flagged_bytes=int(self.review.flagged_megabytes * MEGABYTE),
            reports_to_withhold=self.audience.reports_to_withhold,
        )

    @property
    def format(self) -> Format:
        """With the profile of a new state directory, unless one is set."""
        full = Rendition(self.channel.width, self.channel.height, self.prepare.max_kbps)
        smaller = (
            Rendition(2 * round(full.width * other.height / full.height / 2), other.height, other.max_kbps)
            for other in sorted(self.renditions, key=lambda other: -other.height)
        )
        prepare = self.prepare
        return Format(
            self.channel.fps, (full, *smaller), prepare.preset or "superfast", prepare.crf, prepare.profile or "high"
        )
