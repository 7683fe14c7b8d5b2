"""The settings of the generators that need no server."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, JsonValue, ValidationInfo, field_validator

from streamd.h3 import rules as h3
from streamd.h3.timings import TIMINGS, Timing
from streamd.media.size import Size
from streamd.settings.fields import (
    ChainLinks,
    FunctionName,
    H3Frames,
    H3Side,
    H3Sizes,
    Line,
    LocalPath,
    Matrix,
    ModelName,
    Pixels,
    Section,
    Share,
    matching,
)
from streamd.settings.generators.common import GeneratorSection, GpuSettings, H3Settings

DEFAULT_MODEL = "MiniMaxAI/MiniMax-H3"
INSTALL_DIFFUSERS = "install streamd[diffusers], or set python to an interpreter that has it"


class LocalOmniSettings(H3Settings):
    is_a_server = False

    kind: Literal["vllm-omni-local"]
    model: str = DEFAULT_MODEL
    engine: dict[str, JsonValue] = Field(default_factory=dict)
    python: LocalPath | None = None

    @field_validator("tasks")
    @classmethod
    def _starts_from_text(cls, tasks: list[str] | None, info: ValidationInfo) -> list[str] | None:
        lora = info.data.get("lora")
        if "t2va" not in (tasks or h3.profile_for(info.data.get("profile", "h3"), lora and lora.path).tasks):
            raise ValueError("this kind sends no references, so it must do t2va; for ref2va, use a vllm-omni server")
        return tasks


class FunctionSettings(GpuSettings):
    """Of a generator that is a function of `streamd.Request`."""

    is_a_server = False
    can_cancel = False  # Until the function shows that it has checkpoints.

    python: LocalPath | None = None
    frames: Annotated[int, Field(ge=1)] = 124
    reentrant: bool = False

    @property
    def label(self) -> str:
        """What messages call the function."""
        raise NotImplementedError

    @property
    def request_options(self) -> dict[str, JsonValue]:
        return {}

    def _traits(self) -> dict[str, Any]:
        return {"clip_seconds": self.frames / h3.FPS, "can_pause": self.reentrant}


class PythonSettings(FunctionSettings):
    kind: Literal["python"]
    function: FunctionName
    path: LocalPath = Path()
    options: dict[str, JsonValue] = Field(default_factory=dict)
    width: Pixels = 1344
    height: Pixels = 768
    chain: bool = False
    chain_links: ChainLinks = 3
    references: bool = False

    @property
    def takes_references(self) -> bool:
        return self.references

    @property
    def label(self) -> str:
        return self.function

    @property
    def request_options(self) -> dict[str, JsonValue]:
        return self.options


class LoraFile(Section):
    path: LocalPath
    scale: float = 1.0


class DiffusersSettings(FunctionSettings):
    kind: Literal["diffusers"]
    model: ModelName = DEFAULT_MODEL
    sizes: H3Sizes = Field(default_factory=list)
    lora: LoraFile | None = None
    frames: Annotated[int, AfterValidator(h3.check_diffusers_frames)] = 124
    width: H3Side = 1344
    height: H3Side = 768
    steps: Annotated[int, Field(ge=1, le=200)] | None = None
    flow_shift: Annotated[float, Field(gt=0)] | None = None
    chain: bool = False
    chain_links: ChainLinks = 3
    reentrant: bool = True
    device: Annotated[str, matching(r"^(cpu|cuda(:\d+)?)$", 'expected "cuda", "cuda:1" and so on, or "cpu"')] = "cuda"
    offload: Literal["auto", "none", "text_encoder", "all"] = "auto"
    attention: Line | None = None
    compile: bool = True

    @property
    def label(self) -> str:
        return self.model

    @property
    def rules(self) -> h3.Profile:
        return _diffusers_rules(self.lora)

    @field_validator("lora", "height")
    @classmethod
    def _follows_the_rules(cls, value: Any, info: ValidationInfo) -> Any:
        if info.field_name == "lora" and "t2va" not in _diffusers_rules(value).tasks:
            raise ValueError("this adapter is for ref2va, and this kind sends no references; use an fl2v one")
        if info.field_name == "height" and "width" in info.data:
            h3.check_shape(info.data["width"], value)
        return value


def _diffusers_rules(lora: LoraFile | None) -> h3.Profile:
    """Those that a Turbo adapter's file name states, or else base H3's."""
    turbo = h3.profile_for("turbo", lora.path.name if lora else None)
    return turbo if turbo.fixed else h3.PROFILES["h3"]


class FolderSettings(GeneratorSection):
    takes_prompts = False

    kind: Literal["folder"]
    path: LocalPath
    untagged_matrix: Matrix = "bt601"
    include: Annotated[list[str], Field(max_length=64)] = Field(default_factory=list)
    exclude: Annotated[list[str], Field(max_length=64)] = Field(default_factory=list)


class RehearsalSettings(GpuSettings):
    simulated = True
    is_a_server = False

    kind: Literal["rehearsal"]
    profile: str = "default"
    sizes: H3Sizes = Field(default_factory=list)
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
    def size(self) -> Size:
        base = TIMINGS[self.profile]
        return next(iter(self.listed_sizes), Size(self.width or base.width, self.height or base.height))

    @property
    def timing(self) -> Timing:
        """The profile with this section's changes. Another clip length keeps the profile's supply."""
        base = TIMINGS[self.profile]
        frames, own = self.frames or base.frames, base.seconds_at(self.size)
        usual = own if self.sizes or base.other_sizes else base.job_seconds
        seconds = usual * frames / base.frames if self.job_seconds is None else self.job_seconds
        others = {size: seconds * base.seconds_at(size) / own for size in self.listed_sizes[1:]}
        return Timing(frames, seconds, *self.size, others)

    def _traits(self) -> dict[str, Any]:
        return {"clip_seconds": self.timing.clip_seconds}
