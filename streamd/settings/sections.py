"""The settings' tables for the picture, the buffer, preparing, prompts, review and alerts."""

from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from streamd.core.values.entry import MOST_REPORTS
from streamd.h3.prompt_format import Style
from streamd.media.format import Profile
from streamd.settings.fields import (
    BaseUrl,
    Caption,
    Colour,
    EndpointUrl,
    Hours,
    IdleSeconds,
    Lead,
    Line,
    Live,
    LocalPath,
    Money,
    Name,
    PageUrl,
    Pixels,
    Reloaded,
    Section,
    ShareOrAuto,
    Stretch,
    Target,
    Timezone,
    Variable,
    WebhookUrl,
)

MEGABYTE = 1_000_000


class ChannelSettings(Section):
    name: Annotated[str, Field(min_length=1, max_length=60)] = "streamd"
    width: Pixels = 1344
    height: Pixels = 768
    fps: Literal[24, 25, 30, 50, 60] = 24
    notice: Annotated[str, Field(max_length=80)] = "AI-generated"
    model: Annotated[str, Field(max_length=80)] | None = None
    caption: Caption | None = None
    """`Marks` says what holds where these two are not set."""
    ask_line: Annotated[str, Field(max_length=60)] | None = None
    burn_subtitles: bool = False
    description: Annotated[str, Field(max_length=300)] = ""
    logo: LocalPath | None = None
    accent: Colour | None = None
    slate_picture: LocalPath | None = None
    terms_url: Reloaded[PageUrl | None] = None
    url: Reloaded[BaseUrl | None] = None
    timezone: Reloaded[Timezone | None] = None


class RenditionSettings(Section):
    height: Pixels
    max_kbps: Annotated[int, Field(ge=50, le=50_000)]


class BufferSettings(Section):
    target_seconds: Live[Target] = 30
    min_target_seconds: Live[Lead] = 5
    max_target_seconds: Live[Lead] = 300
    expected_fresh_share: Live[ShareOrAuto] = "auto"
    pacing: Live[bool] = True
    max_stretch: Live[Stretch] = 1
    open_after_seconds: Live[Annotated[float, Field(ge=0, le=86_400)]] = 0
    idle_after_seconds: Live[IdleSeconds] = 0
    rerun_megabytes: Live[Annotated[float, Field(ge=0, le=1e9)]] = 2000
    filler_dir: LocalPath | None = None
    filler_megabytes: Annotated[float, Field(gt=0)] = 2000

    @field_validator("max_target_seconds")
    @classmethod
    def _not_below_the_least(cls, most: float, info: ValidationInfo) -> float:
        if most < (least := info.data.get("min_target_seconds", 0)):
            raise ValueError(f"{most:g} is below min_target_seconds, which is {least:g}; change one of them")
        return most


class BudgetSettings(Section):
    per_day: Live[Money | None] = None
    kept_for_prompts: Live[Annotated[float, Field(ge=0, le=0.9)]] = 0.05
    use: Live[Literal["gap", "prompts", "both"]] = "gap"


class SoundSettings(Section):
    music_dir: LocalPath | None = None
    music_lufs: Annotated[float, Field(ge=-50, le=-14)] = -24


class AlertSettings(Section):
    warning_seconds: Live[Annotated[float, Field(ge=0, le=86_400)]] = 60
    recovery_seconds: Live[Annotated[float, Field(ge=0, le=86_400)]] = 300
    first_clip_seconds: Live[Annotated[float, Field(ge=1, le=86_400)]] = 1800
    webhook_url: WebhookUrl | None = None
    webhook_url_env: Variable | None = None
    webhook_url_file: LocalPath | None = None
    heartbeat_url: Annotated[WebhookUrl | None, Field(repr=False)] = None
    heartbeat_url_env: Variable | None = None
    heartbeat_url_file: LocalPath | None = None
    heartbeat_seconds: Annotated[float, Field(ge=1, le=86_400)] = 60
    notify_env: Variable | None = None
    notify_file: LocalPath | None = None

    @property
    def notify_key(self) -> str:
        """The key to name in a mistake."""
        return "alerts.notify_env" if self.notify_env else "alerts.notify_file"


class PrepareSettings(Section):
    profile: Profile | None = None
    preset: Literal["ultrafast", "superfast", "veryfast", "faster", "fast", "medium"] | None = None
    crf: Annotated[int, Field(ge=10, le=40)] = 23
    max_kbps: Annotated[int, Field(ge=100, le=50_000)] = 4000
    loudness_lufs: Annotated[float, Field(ge=-36, le=-10)] = -18
    workers: Annotated[int, Field(ge=1, le=64)] = 1
    max_clip_seconds: Annotated[float, Field(ge=1, le=3600)] = 300
    max_clip_megabytes: Annotated[float, Field(gt=0)] = 1000

    @property
    def max_clip_bytes(self) -> int:
        return int(self.max_clip_megabytes * MEGABYTE)


class EndpointSettings(Section):
    """An OpenAI-compatible server."""

    url: EndpointUrl
    model: str | None = None
    api_key_env: Variable | None = None
    api_key_file: LocalPath | None = None
    timeout_seconds: Annotated[float, Field(gt=0, le=120)] = 5


class ExpansionSettings(EndpointSettings):
    instructions: Annotated[str, Field(min_length=1, max_length=8000)] | None = None
    ambient: bool = False


class ReviewSettings(Section):
    url: EndpointUrl | None = None
    model: str | None = None
    api_key_env: Variable | None = None
    api_key_file: LocalPath | None = None
    timeout_seconds: Annotated[float, Field(gt=0, le=120)] = 20
    sample_seconds: Annotated[float, Field(ge=1, le=60)] = 1
    approval: bool = False
    max_held: Annotated[int, Field(ge=1, le=500)] = 10
    flagged_megabytes: Annotated[float, Field(ge=0, le=1e6)] = 500

    @model_validator(mode="after")
    def _has_a_reviewer(self) -> Self:
        if self.model_fields_set and not (self.url or "approval" in self.model_fields_set):
            raise ValueError("nothing would be reviewed; add url, or approval = true")
        return self

    @property
    def is_on(self) -> bool:
        return bool(self.url or self.approval)

    @property
    def endpoint(self) -> EndpointSettings | None:
        keys = self.model_dump(include=set(EndpointSettings.model_fields))
        return EndpointSettings(**keys) if self.url else None


class AudienceSettings(Section):
    reports: Live[bool] = False
    reports_per_hour: Live[Annotated[int, Field(ge=1, le=100)]] = 5
    reports_to_withhold: Live[Annotated[int, Field(ge=0, le=MOST_REPORTS)]] = 3
    sharing: Live[bool] = False
    sharing_megabytes: Live[Annotated[float, Field(ge=1, le=1e6)]] = 200


class ShowSettings(Section):
    name: Name
    file: LocalPath
    hours: Hours = Field(default_factory=list)


class PromptSettings(Section):
    ambient_file: Reloaded[LocalPath | None] = None
    style: Live[Line] = "Cinematic live action with natural light, a wide shot and slow, steady camera movement."
    soundscape: Live[Line] = "The natural ambient sound of the scene, with no speech."
    music: Live[Line] = "N/A"
    viewers: Live[bool] = True
    max_characters: Live[Annotated[int, Field(ge=1, le=4000)]] = 300
    queue_limit: Live[Annotated[int, Field(ge=1, le=500)]] = 50
    cooldown_seconds: Live[Annotated[float, Field(ge=0, le=86_400)]] = 20
    block_file: Reloaded[LocalPath | None] = None
    approval: Live[bool | None] = None
    """Unset, strangers' prompts wait for approval if there is no moderation."""
    cut_in: Live[bool] = True
    cut_after_seconds: Live[Annotated[float, Field(ge=0, le=60)]] = 1.5
    cancel_ambient: Live[bool] = True
    wait_seconds: Live[Annotated[float, Field(ge=0, le=3600)]] = 10
    bot_token_env: Variable | None = None
    bot_token_file: LocalPath | None = None
    moderation: EndpointSettings | None = None
    expansion: ExpansionSettings | None = None

    @property
    def script_style(self) -> Style:
        return Style(self.style, self.soundscape, self.music)
