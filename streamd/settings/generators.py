"""The settings of each kind of generator."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, JsonValue, ValidationInfo, field_validator

from streamd.core.jobs.spec import Chaining, GeneratorSpec
from streamd.h3 import rules as h3
from streamd.h3.timings import TIMINGS, Timing
from streamd.settings.fields import (
    ChainLinks,
    FunctionName,
    H3Frames,
    H3Side,
    HttpUrl,
    LocalPath,
    Matrix,
    Name,
    Pixels,
    Section,
    Share,
    Variable,
)


class GeneratorSection(Section):
    takes_prompts: ClassVar[bool] = True
    simulated: ClassVar[bool] = False
    """Whether its footage and its times must be labelled as a rehearsal."""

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
    quality: Literal["lossless", "high"] | None = None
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
    url: HttpUrl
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
    function: FunctionName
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
    takes_prompts = False

    kind: Literal["folder"]
    path: LocalPath
    untagged_matrix: Matrix = "bt601"
    include: Annotated[list[str], Field(max_length=64)] = Field(default_factory=list)
    exclude: Annotated[list[str], Field(max_length=64)] = Field(default_factory=list)


class RehearsalSettings(PromptedSettings):
    simulated = True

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
        return {"clip_seconds": self.timing.clip_seconds}


GeneratorSettings = OmniSettings | LocalOmniSettings | PythonSettings | FolderSettings | RehearsalSettings


def _clip_traits(section: H3Settings | PythonSettings) -> dict[str, Any]:
    chaining = Chaining(section.chain_links, (section.width, section.height)) if section.chain else None
    return {"clip_seconds": section.frames / h3.FPS, "chaining": chaining}


def generator_names(generators: list[GeneratorSettings]) -> list[str]:
    """A generator without a name is called after its kind, and numbered if there are several."""
    kinds = [generator.kind for generator in generators]
    return [
        generator.name or (kind if kinds.count(kind) == 1 else f"{kind}-{kinds[: index + 1].count(kind)}")
        for index, (generator, kind) in enumerate(zip(generators, kinds, strict=True))
    ]
