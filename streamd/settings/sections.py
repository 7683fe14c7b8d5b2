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
    """Shown on the page and the slate, and in alerts."""
    width: Pixels = 1344
    """The picture's width, which must be even. Other shapes are fitted into it. After a change, stored clips air from
    copies."""
    height: Pixels = 768
    """The picture's height, which must be even."""
    fps: Literal[24, 25, 30, 50, 60] = 24
    """H3 makes 24 frames a second, and other rates repeat frames."""
    notice: Annotated[str, Field(max_length=80)] = "AI-generated"
    """Shown over the picture, to say that it is machine-made. `""` leaves it out."""
    model: Annotated[str, Field(max_length=80)] | None = None
    """Shown after the notice. The default is "MiniMax H3" for a generator that is known to be H3, so set it for a
    folder or a `python` generator."""
    caption: Caption | None = None
    """The words that are burnt into the picture. `"notice"` is the notice and the model's name, and is the default with
    a push or sharing. True adds the prompt, its author and `ask_line`, and is the default with a push and either a chat
    or an `ask_line`."""
    ask_line: Annotated[str, Field(max_length=60)] | None = None
    """Tells viewers in the caption how to send a prompt. The default names the first chat's command, and `""` leaves it
    out."""
    burn_subtitles: bool = False
    """Burn a show's subtitles into the picture, for the viewers of a push."""
    description: Annotated[str, Field(max_length=300)] = ""
    """Shown on the page and in link previews."""
    logo: LocalPath | None = None
    """A PNG, JPEG, WebP or SVG file for the page."""
    accent: Colour | None = None
    """The colour of the page's buttons and links, such as `"#3fa9f5"`."""
    slate_picture: LocalPath | None = None
    """A PNG, JPEG or WebP file, in place of the plain slate."""
    terms_url: Reloaded[PageUrl | None] = None
    """Linked at the prompt box. `""` says that you want none."""
    url: Reloaded[BaseUrl | None] = None
    """The address that viewers use. Set it behind a proxy: a listener on loopback answers to its host, and links to
    shared clips use it."""
    timezone: Reloaded[Timezone | None] = None
    """The zone of the shows' hours, such as `"Europe/Berlin"`. The default is the machine's."""


class RenditionSettings(Section):
    height: Pixels
    """The width follows from the channel's shape. The rendition is named for it, as in `384p`."""
    max_kbps: Annotated[int, Field(ge=50, le=50_000)]
    """The cap on its bit rate."""


class BufferSettings(Section):
    target_seconds: Live[Target] = 30
    """The lead that generation aims for, from 1 to 86400. A minute takes about 30 MB of disk. `"auto"` picks 1.5 times
    the deepest dip of the last 48 hours plus a second, and at least 30 s in the first hour."""
    min_target_seconds: Live[Lead] = 5
    """The least that `"auto"` picks. Set it to the time that you want for reacting to a hang."""
    max_target_seconds: Live[Lead] = 300
    """The most that `"auto"` picks. Deeper dips are left out, since no allowed target would cover them."""
    expected_fresh_share: Live[ShareOrAuto] = "auto"
    """The share of airtime that should be fresh, from 0 to 1. Reruns that it explains page nobody, and 1 pages at any
    underrun. `"auto"` learns it from the first five warm clips and then keeps it, so that a lasting drop is reported.
    It learns again when the generators' names or clip lengths change, or when you set `"auto"` again. It stays at or
    under 0.95 unless the supply is 1.2 or more. With only folders it is 0."""
    pacing: Live[bool] = True
    """With a share between 0 and 1, hold the target back as a reserve, and air planned reruns between fresh scenes."""
    max_stretch: Live[Stretch] = 1
    """The most that an ambient clip is slowed when supply is short. Above 1 it needs the `motion` extra."""
    open_after_seconds: Live[Annotated[float, Field(ge=0, le=86_400)]] = 0
    """A new channel stays on the slate until it has this much footage, filler included. Requested clips air meanwhile.
    A channel that has opened never waits again."""
    idle_after_seconds: Live[IdleSeconds] = 0
    """After this long without an audience, air reruns and make no clips beyond the target. It is at least 10, or 0 for
    never."""
    rerun_megabytes: Live[Annotated[float, Field(ge=0, le=1e9)]] = 2000
    """Aired clips are kept as reruns up to this size, and 0 keeps none. A lower value deletes nothing until `streamd
    state trim --yes`."""
    filler_dir: LocalPath | None = None
    """A folder of videos that air among the reruns, unchecked. A file that leaves the folder leaves the air."""
    filler_megabytes: Annotated[float, Field(gt=0)] = 2000
    """No further filler is prepared once its clips take this much."""

    @field_validator("max_target_seconds")
    @classmethod
    def _not_below_the_least(cls, most: float, info: ValidationInfo) -> float:
        if most < (least := info.data.get("min_target_seconds", 0)):
            raise ValueError(f"{most:g} is below min_target_seconds, which is {least:g}; change one of them")
        return most


class BudgetSettings(Section):
    per_day: Live[Money | None] = None
    """The most that any 24 hours may cost. A `fal` generator requires it. Without it, spending is only counted."""
    kept_for_prompts: Live[Annotated[float, Field(ge=0, le=0.9)]] = 0.05
    """The share of that which only prompts may use. It covers at least one clip."""
    use: Live[Literal["gap", "prompts", "both"]] = "gap"
    """What paid generators do beside free ones. With `"gap"` they make ambient clips while the free ones cannot keep
    up, and prompts only while none of those is up. With `"prompts"` they make no ambient clips, and any prompt that
    they would finish first. `"both"` does both."""


class SoundSettings(Section):
    music_dir: LocalPath | None = None
    """A folder of MP3, FLAC, Ogg, WAV and M4A files, which play in the order of their paths and may come and go. A show
    has its own. The music ducks by up to 12 dB under a clip's sound. A damaged or silent track is named in the status,
    and tried again after 10 minutes."""
    music_lufs: Annotated[float, Field(ge=-50, le=-14)] = -24
    """The loudness that each track is levelled to."""


class AlertSettings(Section):
    warning_seconds: Live[Annotated[float, Field(ge=0, le=86_400)]] = 60
    """Warn when the buffer is forecast to be empty within this time. 0 never warns."""
    recovery_seconds: Live[Annotated[float, Field(ge=0, le=86_400)]] = 300
    """An incident ends after this long without trouble."""
    first_clip_seconds: Live[Annotated[float, Field(ge=1, le=86_400)]] = 1800
    """An incident opens if no fresh clip has aired this long after the start."""
    webhook_url: WebhookUrl | None = None
    """Where each alert is POSTed as JSON. It is never logged or shown."""
    webhook_url_env: Variable | None = None
    """The environment variable or systemd credential that holds `webhook_url`."""
    webhook_url_file: LocalPath | None = None
    heartbeat_url: Annotated[WebhookUrl | None, Field(repr=False)] = None
    """Fetched with GET while viewers can play, for a dead man's switch. It is never logged or shown."""
    heartbeat_url_env: Variable | None = None
    """The environment variable or systemd credential that holds `heartbeat_url`."""
    heartbeat_url_file: LocalPath | None = None
    heartbeat_seconds: Annotated[float, Field(ge=1, le=86_400)] = 60
    """The time between two heartbeats."""
    notify_env: Variable | None = None
    """The environment variable or systemd credential that holds up to 16 Apprise URLs, separated by lines, spaces or
    commas. `page=` before one sends it only pages."""
    notify_file: LocalPath | None = None
    """A file of such URLs. Both may be set."""

    @property
    def notify_key(self) -> str:
        """The key to name in a mistake."""
        return "alerts.notify_env" if self.notify_env else "alerts.notify_file"


class PrepareSettings(Section):
    profile: Profile | None = None
    """H.264's profile, without B-frames. The default is the last run's, and `"high"` for a new state directory. After a
    change, stored clips air from copies."""
    preset: Literal["ultrafast", "superfast", "veryfast", "faster", "fast", "medium"] | None = None
    """x264's preset for every clip. By default a clip takes `"faster"` when there is time to spare, and `"superfast"`
    otherwise."""
    crf: Annotated[int, Field(ge=10, le=40)] = 23
    """x264's quality. Lower is better."""
    max_kbps: Annotated[int, Field(ge=100, le=50_000)] = 4000
    """The cap on the picture's bit rate."""
    loudness_lufs: Annotated[float, Field(ge=-36, le=-10)] = -18
    """The loudness that clips are levelled to, by EBU R128. A clip is raised by at most 20 dB, and not at all below -55
    LUFS. Peaks are limited to -2 dBFS."""
    workers: Annotated[int, Field(ge=1, le=64)] = 1
    """Preparing processes. Each runs up to 8 encoder threads."""
    max_clip_seconds: Annotated[float, Field(ge=1, le=3600)] = 300
    """Longer clips are skipped, and so are those under 0.5 s."""
    max_clip_megabytes: Annotated[float, Field(gt=0)] = 1000
    """Larger files and downloads are skipped. A function's frames count as yuv420p, which is 37 MB a second at
    1344x768."""

    @property
    def max_clip_bytes(self) -> int:
        return int(self.max_clip_megabytes * MEGABYTE)


class EndpointSettings(Section):
    """An OpenAI-compatible server."""

    url: EndpointUrl
    """The provider's base URL, with or without `/v1`. The only query allowed is `?api-version=`."""
    model: str | None = None
    """The model's name. Most servers need it for expansion."""
    api_key_env: Variable | None = None
    """The environment variable or systemd credential that holds its API key."""
    api_key_file: LocalPath | None = None
    timeout_seconds: Annotated[float, Field(gt=0, le=120)] = 5
    """The time allowed for one answer."""


class ExpansionSettings(EndpointSettings):
    instructions: Annotated[str, Field(min_length=1, max_length=8000)] | None = None
    """Replaces what the model is told to do with an idea. streamd adds the style."""
    ambient: bool = False
    """Expand the ambient list's prompts too. A job that finds none ready takes a plain one."""


class ReviewSettings(Section):
    url: EndpointUrl | None = None
    """The base URL of a server with OpenAI's moderations route."""
    model: str | None = None
    """The model's name. It must take pictures."""
    api_key_env: Variable | None = None
    """The environment variable or systemd credential that holds its API key."""
    api_key_file: LocalPath | None = None
    timeout_seconds: Annotated[float, Field(gt=0, le=120)] = 20
    """The time allowed for one picture."""
    sample_seconds: Annotated[float, Field(ge=1, le=60)] = 1
    """The time between two sampled frames, besides the first and the last. Each goes as a JPEG of 512 pixels, and a
    clip gives at most 64."""
    approval: bool = False
    """Hold each clip for a person, once any endpoint has passed it. False with no `url` says that you want no
    review."""
    max_held: Annotated[int, Field(ge=1, le=500)] = 10
    """No job starts while this many clips wait, not even for a viewer's prompt."""
    flagged_megabytes: Annotated[float, Field(ge=0, le=1e6)] = 500
    """Flagged and withdrawn clips, and duds, are kept up to this size."""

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
    """Let viewers report the last three clips that they saw."""
    reports_per_hour: Live[Annotated[int, Field(ge=1, le=100)]] = 5
    """The most reports from one address in an hour."""
    reports_to_withhold: Live[Annotated[int, Field(ge=0, le=MOST_REPORTS)]] = 3
    """So many reports take a scene off air. 0 never does."""
    sharing: Live[bool] = False
    """Let viewers share clips that have aired."""
    sharing_megabytes: Live[Annotated[float, Field(ge=1, le=1e6)]] = 200
    """The size of the cache of shared files."""


class ShowSettings(Section):
    name: Name
    """Its label in commands, metrics and the log. Its clips are stored under it."""
    file: LocalPath
    """The show's file."""
    hours: Hours = Field(default_factory=list)
    """When it is on, such as `["Mon-Fri 08:00-20:00", "Sat,Sun"]`. Hours that pass midnight belong to the day on which
    they start, and an end of `:59` includes that minute. A time that spring skips takes effect as the clocks jump, and
    one that autumn repeats the first time. Shows may not overlap. One show may have no hours, and is then on whenever
    no other is."""


class PromptSettings(Section):
    ambient_file: Reloaded[LocalPath | None] = None
    """The channel's own prompts. The default is a built-in list."""
    style: Live[Line] = "Cinematic live action with natural light, a wide shot and slow, steady camera movement."
    """Opens every description. A show has its own style and sound."""
    soundscape: Live[Line] = "The natural ambient sound of the scene, with no speech."
    """H3's `overall_soundscape`."""
    music: Live[Line] = "N/A"
    """H3's `non_diegetic_music`."""
    viewers: Live[bool] = True
    """Whether viewers, chats and bots may send prompts. The operator always may."""
    max_characters: Live[Annotated[int, Field(ge=1, le=4000)]] = 300
    """The longest prompt that a viewer may send."""
    queue_limit: Live[Annotated[int, Field(ge=1, le=500)]] = 50
    """Viewers' prompts that are held or queued. Operators have 100 places of their own."""
    cooldown_seconds: Live[Annotated[float, Field(ge=0, le=86_400)]] = 20
    """The least time between two prompts from one viewer."""
    block_file: Reloaded[LocalPath | None] = None
    """Words and phrases to refuse."""
    approval: Live[bool | None] = None
    """True holds every viewer's prompt for the operator, and false holds none. By default, a prompt from another
    machine, a proxy, a chat, a bot or MQTT is held unless there is a moderation endpoint."""
    cut_in: Live[bool] = True
    """Whether a requested clip cuts into a rerun or an ambient clip."""
    cut_after_seconds: Live[Annotated[float, Field(ge=0, le=60)]] = 1.5
    """The least time on air that an ambient clip gets before a cut."""
    cancel_ambient: Live[bool] = True
    """Whether an ambient job that cannot pause may be cancelled for a prompt. That happens if it has over a second to
    go, and the lead still covers two jobs."""
    wait_seconds: Live[Annotated[float, Field(ge=0, le=3600)]] = 10
    """A requested clip takes the largest of a generator's `sizes` that is on air so soon after its prompt."""
    bot_token_env: Variable | None = None
    """The environment variable or systemd credential that holds the token of a bot of yours, of 16 characters or
    more."""
    bot_token_file: LocalPath | None = None
    moderation: EndpointSettings | None = None
    """An OpenAI-compatible server that checks the words of each prompt. While it fails, prompts stay held."""
    expansion: ExpansionSettings | None = None
    """An OpenAI-compatible chat server that turns an idea into a shot description, and writes for shows. If its answer
    is late, unusable or flagged, the idea goes in as it is."""

    @property
    def script_style(self) -> Style:
        return Style(self.style, self.soundscape, self.music)
