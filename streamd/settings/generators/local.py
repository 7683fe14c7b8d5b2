"""The settings of the generators that need no server."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, JsonValue, ValidationInfo, field_validator

from streamd.h3 import rules as h3
from streamd.h3.timings import TIMINGS, Timing
from streamd.media.size import Size
from streamd.settings.fields import (
    Chain,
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
    """vLLM-Omni's engine in a child process. It needs the `omni` extra."""
    model: str = DEFAULT_MODEL
    """A name or a folder. Loading gets 30 minutes, so download it first."""
    engine: dict[str, JsonValue] = Field(default_factory=dict)
    """The server's flags as keywords, with `ulysses_degree` for `--usp` and `ring_degree` for `--ring`."""
    python: LocalPath | None = None
    """The interpreter to run it in, if not streamd's own. The same version of streamd must be installed there."""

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
    """The interpreter to run it in, if not streamd's own. The same version of streamd must be installed there."""
    frames: Annotated[int, Field(ge=1)] = 124
    """Passed to the function. It is also how much a running job counts for, at 24 a second."""
    reentrant: bool = False
    """A requested job may run at an ambient job's checkpoint, which pauses that one."""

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
    """A function of yours, in a child process."""
    function: FunctionName
    """The function to call, as `"module:function"`."""
    path: LocalPath = Path()
    """Put first on the module search path."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """The function gets this table as `request.options`."""
    width: Pixels = 1344
    """Passed to the function."""
    height: Pixels = 768
    """Passed to the function."""
    chain: Chain = False
    chain_links: ChainLinks = 3
    references: bool = False
    """Pass a cast's pictures and voices, and write the prompt for them."""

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
    """The adapter's file, which is merged as the model loads. A Turbo adapter's name sets `steps` and `flow_shift`."""
    scale: float = 1.0
    """Its strength."""


class DiffusersSettings(FunctionSettings):
    kind: Literal["diffusers"]
    """H3 on this machine's GPU. It needs the `diffusers` extra, and sends no references."""
    model: ModelName = DEFAULT_MODEL
    """A folder, or a name on the Hugging Face Hub, of H3 in diffusers' format."""
    sizes: H3Sizes = Field(default_factory=list)
    lora: LoraFile | None = None
    """An adapter."""
    frames: Annotated[int, AfterValidator(h3.check_diffusers_frames)] = 124
    """A clip's length in frames, from 124 to 345, rounded up to 17n + 5."""
    width: H3Side = 1344
    """The width to ask for: a multiple of 32."""
    height: H3Side = 768
    """The height to ask for: a multiple of 32."""
    steps: Annotated[int, Field(ge=1, le=200)] | None = None
    """The transformer's passes, which is one less than diffusers' `num_inference_steps`. The default is 50."""
    flow_shift: Annotated[float, Field(gt=0)] | None = None
    """The shift of the picture's schedule. The default is the model's."""
    chain: Chain = False
    chain_links: ChainLinks = 3
    reentrant: bool = True
    device: Annotated[str, matching(r"^(cpu|cuda(:\d+)?)$", 'expected "cuda", "cuda:1" and so on, or "cpu"')] = "cuda"
    """The GPU, such as `"cuda:1"`. `"cpu"` is only fit for a tiny model."""
    offload: Literal["auto", "none", "text_encoder", "all"] = "auto"
    """What waits in host memory. `"auto"` takes the least that fits."""
    attention: Line | None = None
    """One of diffusers' attention back ends, such as `"_flash_3_hub"`. The default is torch's own choice."""
    compile: bool = True
    """Compile the repeated blocks, which needs a C compiler. Without it, a seed gives the plain pipeline's frames bit
    for bit."""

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
    """The videos in a folder. It takes no prompts."""
    path: LocalPath
    """The folder, with its subfolders."""
    untagged_matrix: Matrix = "bt601"
    """The colour matrix of files that do not state one. vLLM-Omni and FFmpeg write BT.601. For camera footage, use
    `"bt709"`."""
    include: Annotated[list[str], Field(max_length=64)] = Field(default_factory=list)
    """Patterns such as `"*-audio.mp4"`. If there are any, only files that match one air."""
    exclude: Annotated[list[str], Field(max_length=64)] = Field(default_factory=list)
    """Patterns such as `"drafts/*"`. Files that match one never air."""


class RehearsalSettings(GpuSettings):
    simulated = True
    is_a_server = False

    kind: Literal["rehearsal"]
    """Drawn landscapes with sound, marked as a rehearsal. It needs no GPU."""
    profile: str = "default"
    """The timing to replay."""
    sizes: H3Sizes = Field(default_factory=list)
    frames: H3Frames | None = None
    """A clip's length in frames. The default is the profile's."""
    width: Annotated[H3Side, Field(ge=64)] | None = None
    """The width to ask for. The default is the profile's."""
    height: Annotated[H3Side, Field(ge=64)] | None = None
    """The height to ask for. The default is the profile's."""
    job_seconds: Annotated[float, Field(ge=0)] | None = None
    """The time that a job takes. The default is the profile's."""
    jitter: Share = 0
    """Each job's time varies by up to this share."""
    failure_rate: Share = 0
    """The share of jobs that fail."""
    hang_rate: Share = 0
    """The share of jobs that never end."""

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
