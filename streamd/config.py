"""The typed settings. `config_file` reads them from TOML and explains mistakes; docs/settings.md is the manual."""

import contextlib
import ipaddress
import os
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, ValidationInfo, field_validator

from streamd.core import h3
from streamd.core.health import Chaining, GeneratorSpec
from streamd.core.media import Format, Rendition
from streamd.core.timings import TIMINGS, Timing

MEGABYTE = 1_000_000


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    """A relative path starts at the settings file, wherever the daemon is started from."""
    base: Path = (info.context or {}).get("base", Path.cwd())
    return Path(os.path.normpath(base / path.expanduser()))


def _even(pixels: int) -> int:
    if pixels % 2:
        raise ValueError(f"H.264 needs an even number of pixels; use {pixels - 1} or {pixels + 1}")
    return pixels


def _http_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.query:
        raise ValueError('expected an address such as "http://127.0.0.1:8091"')
    if parts.username or parts.password:
        raise ValueError("a password in the address would reach the log; use api_key_env or api_key_file")
    return url.rstrip("/").removesuffix("/v1")


def _rtmp_url(url: str) -> str:
    """No message repeats the URL, which may hold the stream key."""
    if not re.fullmatch(r"rtmps?://[^/\s]+/\S+", url):
        raise ValueError('expected an RTMP or RTMPS address with its application, such as "rtmp://127.0.0.1:1935/live"')
    return url


def _mqtt_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.username or parts.password:
        raise ValueError(
            "a password in the address would reach the log; use username, and password_env or password_file"
        )
    if parts.scheme not in ("mqtt", "mqtts") or not parts.hostname or parts.port == 0:
        raise ValueError('expected an address such as "mqtt://127.0.0.1:1883", or "mqtts://" for TLS')
    return url


def _network(text: str) -> str:
    try:
        return str(ipaddress.ip_network(text, strict=False))
    except ValueError:
        raise ValueError(f'expected an address or a network, such as "10.0.0.0/8", not "{text}"') from None


def _ip_address(text: str) -> str:
    with contextlib.suppress(ValueError):
        if not (address := ipaddress.ip_address(text)).is_unspecified:
            return str(address)
    raise ValueError(f'expected the IP address of one interface, such as "192.0.2.7", not "{text}"')


def _port_range(ports: list[int]) -> list[int]:
    if len(ports) != 2 or ports[0] > ports[1]:
        raise ValueError("expected the first and the last port, such as [50000, 50199]")
    return ports


def _function_name(name: str) -> str:
    module, _, function = name.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), *function.split("."))):
        raise ValueError('expected "module:function", such as "my_model:generate"; the module\'s folder goes in path')
    return name


def _default_state_dir() -> Path:
    if from_systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(from_systemd.split(":")[0])
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "streamd"


LocalPath = Annotated[Path, Field(strict=False), AfterValidator(_beside_the_file)]
Pixels = Annotated[int, Field(ge=64, le=4096), AfterValidator(_even)]
Port = Annotated[int, Field(ge=0, le=65535)]
Share = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]
Line = Annotated[str, Field(max_length=500)]
Variable = Annotated[str, Field(pattern=r"^[A-Z_][A-Z0-9_]*$")]
IpAddress = Annotated[str, AfterValidator(_ip_address)]
ChainLinks = Annotated[int, Field(ge=2, le=20)]
Matrix = Literal["bt601", "bt709"]
H3Frames = Annotated[int, AfterValidator(h3.check_frames)]
H3Side = Annotated[int, Field(le=4096), AfterValidator(h3.check_side)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False, validate_default=True)


class ChannelSettings(Section):
    name: Annotated[str, Field(min_length=1, max_length=60)] = "streamd"
    width: Pixels = 1344
    height: Pixels = 768
    fps: Literal[24, 25, 30, 50, 60] = 24
    notice: Annotated[str, Field(max_length=80)] = "AI-generated"
    model: Annotated[str, Field(max_length=80)] = "MiniMax H3"
    caption: bool = False

    def caption_for(self, title: str, *, rehearsal: bool) -> str | None:
        parts = ["Rehearsal"] if rehearsal else [self.notice, self.model]
        return " \N{MIDDLE DOT} ".join(filter(None, [*parts, title])) if self.caption else None


class RenditionSettings(Section):
    height: Pixels
    max_kbps: Annotated[int, Field(ge=50, le=50_000)]


class BufferSettings(Section):
    target_seconds: Annotated[float, Field(ge=1, le=86_400)] = 30
    rerun_megabytes: Annotated[float, Field(ge=0)] = 2000
    filler_dir: LocalPath | None = None
    filler_megabytes: Annotated[float, Field(gt=0)] = 2000


class PrepareSettings(Section):
    preset: Literal["ultrafast", "superfast", "veryfast", "faster", "fast", "medium"] = "superfast"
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

    url: Annotated[str, AfterValidator(_http_url)]
    model: str | None = None
    api_key_env: Variable | None = None
    api_key_file: LocalPath | None = None
    timeout_seconds: Annotated[float, Field(gt=0, le=120)] = 5


class PromptSettings(Section):
    ambient_file: LocalPath | None = None
    style: Line = "Cinematic live action with natural light, a wide shot and slow, steady camera movement."
    soundscape: Line = "The natural ambient sound of the scene, with no speech."
    music: Line = "N/A"
    viewers: bool = True
    max_characters: Annotated[int, Field(ge=1, le=4000)] = 300
    queue_limit: Annotated[int, Field(ge=1, le=500)] = 50
    cooldown_seconds: Annotated[float, Field(ge=0, le=86_400)] = 20
    block_file: LocalPath | None = None
    approval: bool = False
    cut_in: bool = True
    cut_after_seconds: Annotated[float, Field(ge=0, le=60)] = 1.5
    cancel_ambient: bool = True
    moderation: EndpointSettings | None = None
    expansion: EndpointSettings | None = None


class MqttSettings(Section):
    url: Annotated[str, AfterValidator(_mqtt_url)]
    prefix: Annotated[str, Field(pattern=r"^[\w.-]+(/[\w.-]+)*$")] = "streamd"
    username: str | None = None
    password_env: Variable | None = None
    password_file: LocalPath | None = None
    ca_file: LocalPath | None = None
    commands: bool = False


class HttpSettings(Section):
    host: str = "127.0.0.1"
    port: Port = 8080
    admin_host: str = "127.0.0.1"
    admin_port: Port = 8081
    admin_token_file: LocalPath | None = None
    trusted_proxies: list[Annotated[str, AfterValidator(_network)]] = []

    @field_validator("admin_port")
    @classmethod
    def _own_port(cls, port: int, info: ValidationInfo) -> int:
        if port and port == info.data.get("port"):
            raise ValueError(f"viewers already have port {port}; give the admin listener another")
        return port


class IceServer(Section):
    """For viewers to use, so all of it is public."""

    url: Annotated[str, Field(pattern=r"^(stuns?|turns?):[\w.:\[\]?=-]+$")]
    username: Line | None = None
    credential: Line = ""


class WebRtcSettings(Section):
    enabled: bool = True
    processes: Annotated[int, Field(ge=1, le=64)] = 1
    max_viewers: Annotated[int, Field(ge=1, le=100_000)] = 100
    addresses: Annotated[list[IpAddress], Field(min_length=1, max_length=8)] = ["127.0.0.1"]
    public_address: IpAddress | None = None
    udp_ports: Annotated[list[Annotated[int, Field(ge=1024, le=65535)]], AfterValidator(_port_range)] | None = None
    ice_servers: Annotated[list[IceServer], Field(max_length=8)] = []
    connect_seconds: Annotated[float, Field(ge=0.5, le=60)] = 10
    silence_seconds: Annotated[float, Field(ge=2, le=120)] = 15

    def advertised(self, address: str) -> list[str]:
        """The addresses under which viewers are told of a socket. A NAT must forward its port unchanged."""
        behind_nat = self.public_address and (":" in self.public_address) == (":" in address)
        return [self.public_address, address] if self.public_address and behind_nat else [address]


class PushSettings(Section):
    name: Name
    url: Annotated[str, Field(repr=False), AfterValidator(_rtmp_url)]
    key_env: Variable | None = None
    key_file: LocalPath | None = None
    sound: Literal["aac", "opus"] = "aac"
    rendition: str | None = None
    ca_file: LocalPath | None = None
    stall_seconds: Annotated[float, Field(ge=2, le=120)] = 10


class GeneratorSection(Section):
    name: Name | None = None


class PromptedSettings(GeneratorSection):
    deadline_seconds: Annotated[float, Field(gt=0)] | None = None
    retries: Annotated[int, Field(ge=0, le=20)] = 3

    def spec(self, name: str) -> GeneratorSpec:
        """What the scheduler needs to know of this generator."""
        return GeneratorSpec(name, deadline_seconds=self.deadline_seconds, retries=self.retries, **self._traits())

    def _traits(self) -> dict[str, Any]:
        raise NotImplementedError


class Lora(Section):
    name: str
    path: str
    scale: float = 1.0


class H3Settings(PromptedSettings):
    """A request's shape. Validators see only the keys above their own, so the order matters."""

    profile: Literal["h3", "fasth3", "fasth3-v2", "turbo"] = "h3"
    lora: Lora | None = None
    frames: H3Frames = 124
    width: H3Side = 1344
    height: H3Side = 768
    steps: int | None = None
    tasks: list[Literal["t2va", "fl2va", "ref2va"]] | None = None
    extra_params: dict[str, JsonValue] = Field(default_factory=dict)
    chain: bool = False
    chain_links: ChainLinks = 3

    def _traits(self) -> dict[str, Any]:
        return _clip_traits(self)

    @property
    def rules(self) -> h3.Profile:
        return h3.profile_for(self.profile, self.lora.path if self.lora else None)

    @field_validator("lora", "height", "steps", "tasks", "extra_params", "chain")
    @classmethod
    def _follows_the_rules(cls, value: Any, info: ValidationInfo) -> Any:
        known = info.data
        if info.field_name == "height" and "width" in known:
            h3.check_shape(known["width"], value)
        if "profile" not in known:
            return value
        rules = h3.profile_for(known["profile"], known["lora"].path if known.get("lora") else None)
        match info.field_name:
            case "lora":
                h3.check_lora(known["profile"], value is not None)
            case "steps" if value is not None:
                h3.check_steps(rules, value)
            case "tasks":
                h3.check_tasks(rules, rules.tasks if value is None else tuple(value))
            case "extra_params":
                h3.check_extra_params(rules, value)
            case "chain" if value:
                tasks = known.get("tasks") or rules.tasks
                h3.check_chaining(rules.name, tasks, known.get("width", 1344), known.get("height", 768))
        return value


class OmniSettings(H3Settings):
    kind: Literal["vllm-omni"]
    url: Annotated[str, AfterValidator(_http_url)]
    max_in_flight: Annotated[int, Field(ge=1, le=16)] = 1
    api_key_env: Variable | None = None
    api_key_file: LocalPath | None = None

    def _traits(self) -> dict[str, Any]:
        return {**super()._traits(), "max_in_flight": self.max_in_flight}


class LocalOmniSettings(H3Settings):
    kind: Literal["vllm-omni-local"]
    model: str = "MiniMaxAI/MiniMax-H3"
    engine: dict[str, JsonValue] = Field(default_factory=dict)
    python: LocalPath | None = None


class PythonSettings(PromptedSettings):
    kind: Literal["python"]
    function: Annotated[str, AfterValidator(_function_name)]
    path: LocalPath = Path()
    python: LocalPath | None = None
    options: dict[str, JsonValue] = Field(default_factory=dict)
    frames: Annotated[int, Field(ge=1)] = 124
    width: Pixels = 1344
    height: Pixels = 768
    chain: bool = False
    chain_links: ChainLinks = 3

    def _traits(self) -> dict[str, Any]:
        return {**_clip_traits(self), "can_cancel": False}  # Cancelling would mean loading the model again.


class FolderSettings(GeneratorSection):
    kind: Literal["folder"]
    path: LocalPath
    untagged_matrix: Matrix = "bt601"


class RehearsalSettings(PromptedSettings):
    kind: Literal["rehearsal"]
    profile: str = "default"
    frames: H3Frames | None = None
    width: Annotated[H3Side, Field(ge=64)] | None = None
    height: Annotated[H3Side, Field(ge=64)] | None = None
    job_seconds: Annotated[float, Field(ge=0)] | None = None
    jitter: Share = 0
    failure_rate: Share = 0
    hang_rate: Share = 0

    @field_validator("profile")
    @classmethod
    def _is_published(cls, profile: str) -> str:
        if profile not in TIMINGS:
            raise ValueError(f'"{profile}" is not a rehearsal profile; use one of {", ".join(TIMINGS)}')
        return profile

    @property
    def timing(self) -> Timing:
        """The profile with this section's changes. Another clip length keeps the profile's supply."""
        base = TIMINGS[self.profile]
        frames = self.frames or base.frames
        seconds = base.job_seconds * frames / base.frames if self.job_seconds is None else self.job_seconds
        return Timing(frames, seconds, self.width or base.width, self.height or base.height)

    def _traits(self) -> dict[str, Any]:
        return {"clip_seconds": self.timing.frames / h3.FPS}


GeneratorSettings = OmniSettings | LocalOmniSettings | PythonSettings | FolderSettings | RehearsalSettings


class Settings(Section):
    state_dir: LocalPath = Field(default_factory=_default_state_dir)
    channel: ChannelSettings = ChannelSettings()
    buffer: BufferSettings = BufferSettings()
    prepare: PrepareSettings = PrepareSettings()
    prompts: PromptSettings = PromptSettings()
    http: HttpSettings = HttpSettings()
    mqtt: MqttSettings | None = None
    webrtc: WebRtcSettings = WebRtcSettings()
    renditions: Annotated[list[RenditionSettings], Field(max_length=4)] = []
    push: Annotated[list[PushSettings], Field(max_length=64)] = []
    generators: Annotated[
        list[Annotated[GeneratorSettings, Field(discriminator="kind")]], Field(min_length=1, max_length=256)
    ] = Field(default=[RehearsalSettings(kind="rehearsal")])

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
        if "channel" in info.data and "renditions" in info.data:
            names = [f"{picture.height}p" for picture in (info.data["channel"], *info.data["renditions"])]
            for target in targets:
                if target.rendition not in (None, *names):
                    raise ValueError(f'there is no rendition "{target.rendition}"; use one of {", ".join(names)}')
        return targets

    @field_validator("generators")
    @classmethod
    def _named_apart(cls, generators: list[GeneratorSettings]) -> list[GeneratorSettings]:
        for name, count in Counter(_generator_names(generators)).items():
            if count > 1:
                raise ValueError(f'{count} generators are called "{name}"; give each its own name')
        return generators

    @property
    def named_generators(self) -> dict[str, GeneratorSettings]:
        return dict(zip(_generator_names(self.generators), self.generators, strict=True))

    @property
    def format(self) -> Format:
        full = Rendition(self.channel.width, self.channel.height, self.prepare.max_kbps)
        smaller = (
            Rendition(2 * round(full.width * other.height / full.height / 2), other.height, other.max_kbps)
            for other in sorted(self.renditions, key=lambda other: -other.height)
        )
        return Format(self.channel.fps, (full, *smaller), self.prepare.preset, self.prepare.crf)


def _clip_traits(section: H3Settings | PythonSettings) -> dict[str, Any]:
    chaining = Chaining(section.chain_links, (section.width, section.height)) if section.chain else None
    return {"clip_seconds": section.frames / h3.FPS, "chaining": chaining}


def _generator_names(generators: list[GeneratorSettings]) -> list[str]:
    """A generator without a name is called after its kind, and numbered if there are several."""
    kinds = [generator.kind for generator in generators]
    return [
        generator.name or (kind if kinds.count(kind) == 1 else f"{kind}-{kinds[: index + 1].count(kind)}")
        for index, (generator, kind) in enumerate(zip(generators, kinds, strict=True))
    ]
