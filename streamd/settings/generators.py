"""The settings of each kind of generator."""

import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, ValidationInfo, field_validator, model_validator

from streamd.core.values.spec import GeneratorSpec, Price
from streamd.h3 import rules as h3
from streamd.h3.timings import TIMINGS, Timing
from streamd.media.size import Size, parse_size
from streamd.settings import fal_rules as fal
from streamd.settings.fields import (
    ChainLinks,
    FunctionName,
    H3Frames,
    H3Side,
    H3Sizes,
    HttpUrl,
    InputNames,
    Line,
    LocalPath,
    Matrix,
    Money,
    Name,
    Pixels,
    Section,
    Share,
    Sizes,
    Variable,
    each_size,
    matching,
)


class GeneratorSection(Section):
    takes_prompts: ClassVar[bool] = True
    simulated: ClassVar[bool] = False
    """Whether its footage and its times must be labelled as a rehearsal."""

    name: Name | None = None
    check_output: bool = True

    @property
    def check(self) -> Literal["moving", "still"] | None:
        """The least that its clips must show. A folder may hold a still picture."""
        return None if not self.check_output else "moving" if self.takes_prompts else "still"

    @property
    def price(self) -> Price | None:
        return None

    @property
    def takes_references(self) -> bool:
        """ComfyUI's workflow decides this for itself."""
        return False

    @property
    def needs_picture(self) -> bool:
        return False

    @property
    def listed_sizes(self) -> tuple[Size, ...]:
        """Largest first. There are none without `sizes`."""
        return ()


class PromptedSettings(GeneratorSection):
    is_a_server: ClassVar[bool] = True
    can_cancel: ClassVar[bool] = True

    deadline_seconds: Annotated[float, Field(gt=0)] | None = None
    retries: Annotated[int, Field(ge=0, le=20)] = 3

    @property
    def chain_clips(self) -> int:
        """The most clips in one of its chains."""
        return int(getattr(self, "chain_links", 1)) if getattr(self, "chain", False) else 1

    @property
    def size(self) -> Size:
        """The largest that it makes."""
        raise NotImplementedError

    def spec(self, name: str) -> GeneratorSpec:
        """What the scheduler needs to know of this generator."""
        limits: dict[str, Any] = {"deadline_seconds": self.deadline_seconds, "retries": self.retries}
        limits |= {"is_a_server": self.is_a_server, "can_cancel": self.can_cancel, "chain_links": self.chain_clips}
        limits |= {"sizes": self.listed_sizes or (self.size,)}
        return GeneratorSpec(name, price=self.price, needs_picture=self.needs_picture, **limits, **self._traits())

    def _traits(self) -> dict[str, Any]:
        raise NotImplementedError


class GpuSettings(PromptedSettings):
    price_per_hour: Money = 0
    sizes: Sizes = Field(default_factory=list)

    @field_validator("width", "height", check_fields=False)
    @classmethod
    def _is_not_overruled(cls, side: int | None, info: ValidationInfo) -> int | None:
        listed = [getattr(parse_size(size), str(info.field_name)) for size in info.data.get("sizes", ())]
        if listed and side not in (*listed, cls.model_fields[str(info.field_name)].default):
            raise ValueError("sizes takes the place of width and height; remove them")
        return side

    @property
    def listed_sizes(self) -> tuple[Size, ...]:
        return tuple(sorted(dict.fromkeys(map(parse_size, self.sizes)), key=lambda size: -size.area))

    @property
    def size(self) -> Size:
        """ComfyUI's may be left to its workflow."""
        width, height = getattr(self, "width", None) or 1344, getattr(self, "height", None) or 768
        return next(iter(self.listed_sizes), Size(width, height))

    @property
    def price(self) -> Price | None:
        return Price(per_hour=self.price_per_hour) if self.price_per_hour else None


class Lora(Section):
    name: str
    path: str
    scale: float = 1.0


class H3Settings(GpuSettings):
    """A request's shape. Validators see only the keys above their own, so the order matters."""

    profile: Literal["h3", "fasth3", "fasth3-v2", "turbo", "vdn-h3"] = "h3"
    sizes: H3Sizes = Field(default_factory=list)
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
        return {"clip_seconds": self.frames / h3.FPS}

    @property
    def rules(self) -> h3.Profile:
        return h3.profile_for(self.profile, self.lora.path if self.lora else None)

    @property
    def needs_picture(self) -> bool:
        return "t2va" not in (self.tasks or self.rules.tasks)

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
                sizes = [*map(parse_size, known.get("sizes", ()))]
                for size in sizes or [Size(known.get("width", 1344), known.get("height", 768))]:
                    h3.check_chaining(rules.name, tasks, *size)
        return value


class H3ServerSettings(H3Settings):
    url: HttpUrl
    max_in_flight: Annotated[int, Field(ge=1, le=16)] = 1
    api_key_env: Variable | None = None
    api_key_file: LocalPath | None = None

    @property
    def takes_references(self) -> bool:
        """ref2va needs weights of its own, so it must be asked for."""
        return self.needs_picture or "ref2va" in (self.tasks or ())

    def _traits(self) -> dict[str, Any]:
        return {**super()._traits(), "max_in_flight": self.max_in_flight}


class OmniSettings(H3ServerSettings):
    kind: Literal["vllm-omni"]


class SglangSettings(H3ServerSettings):
    kind: Literal["sglang"]
    profile: Literal["h3", "fasth3-v2", "fasth3-omni", "pi-h3", "pika-flex", "turbo", "vdn-h3"] = "h3"  # type: ignore[assignment]
    sizes: Annotated[Sizes, each_size(h3.check_sglang_size)] = Field(default_factory=list)

    @model_validator(mode="after")
    def _quality_is_offered(self) -> Self:
        """The server accepts any other such job, and then fails it."""
        if "high" in (self.quality, self.extra_params.get("quality")):
            shape = self.profile, self.listed_sizes or (self.size,), self.frames, self.steps or self.rules.steps
            if shape != ("h3", (Size(1344, 768),), 124, 50) or self.chain or self.takes_references:
                limits = "base H3 from text, at 1344x768, 124 frames and 50 steps, without chain"
                raise ValueError(f'SGLang offers quality = "high" only for {limits}; remove the key')
        return self


class WorkflowInputs(Section):
    """Each is "<node id or title>.<input>", or a list of those."""

    prompt: InputNames = Field(default_factory=list)
    seed: InputNames = Field(default_factory=list)
    width: InputNames = Field(default_factory=list)
    height: InputNames = Field(default_factory=list)
    frames: InputNames = Field(default_factory=list)
    first_frame: InputNames = Field(default_factory=list)


class ComfySettings(GpuSettings):
    """The clip's shape may be left to the workflow, so the spec is complete only once that is read."""

    kind: Literal["comfyui"]
    url: HttpUrl
    workflow: LocalPath
    frames: Annotated[int, Field(ge=1, le=10_000)] | None = None
    width: Pixels | None = None
    height: Pixels | None = None
    inputs: WorkflowInputs = WorkflowInputs()
    output: Line | None = None
    keep_media: bool = False
    prompt_format: Literal["h3", "plain"] | None = None
    chain: bool = False
    chain_links: ChainLinks = 3
    max_in_flight: Annotated[int, Field(ge=1, le=16)] = 1
    api_key_env: Variable | None = None
    api_key_file: LocalPath | None = None
    api_key_header: Annotated[str, matching(r"^[A-Za-z][A-Za-z0-9-]*$", "name a header, such as X-API-Key")] | None = (
        None
    )

    def _traits(self) -> dict[str, Any]:
        return {"clip_seconds": 0, "max_in_flight": self.max_in_flight}


class FalSettings(PromptedSettings):
    kind: Literal["fal"]
    url: HttpUrl = "https://queue.fal.run"
    model: str = "minimax/h3-max-turbo"
    seconds: Annotated[int | float, Field(ge=fal.LEAST_SECONDS, le=15)] = 5
    sizes: Annotated[list[fal.Resolution], Field(max_length=len(fal.SHORT_EDGES))] = Field(default_factory=list)
    resolution: fal.Resolution = "768P"
    price_per_second: Annotated[float | dict[str, float], BeforeValidator(fal.check_prices)]
    aspect_ratio: Literal["21:9", "16:9", "4:3", "1:1", "3:4", "9:16"] = "16:9"
    prompt_expansion_mode: Name | None = None
    extra_params: dict[str, JsonValue] = Field(default_factory=dict)
    chain: bool = False
    chain_links: ChainLinks = 3
    references: bool = False
    max_in_flight: Annotated[int, Field(ge=1, le=40)] = 2
    api_key_file: LocalPath | None = None
    api_key_env: Variable | None = None

    @field_validator("model")
    @classmethod
    def _without_its_task(cls, model: str) -> str:
        if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*){1,4}", model):
            raise ValueError('expected a model\'s id on fal, such as "minimax/h3-max-turbo"')
        return re.sub(r"/(text|image|reference)-to-video$", "", model)

    @field_validator("seconds", "sizes", "resolution", "price_per_second", "prompt_expansion_mode")
    @classmethod
    def _suits_the_model(cls, value: Any, info: ValidationInfo) -> Any:
        model, sizes = info.data.get("model", ""), info.data.get("sizes")
        match info.field_name:
            case "seconds":
                return fal.check_seconds(model, value)
            case "sizes":
                return [fal.check_resolution(model, each) for each in value]
            case "resolution" if sizes and value not in (*sizes, "768P"):
                raise ValueError("sizes takes the place of resolution; remove it")
            case "resolution":
                return fal.check_resolution(model, value)
            case "price_per_second" if sizes is not None and "resolution" in info.data:
                fal.check_priced(value, sizes or [info.data["resolution"]])
            case "prompt_expansion_mode":
                return value or fal.usual_expansion(model)
        return value

    @field_validator("extra_params")
    @classmethod
    def _leaves_the_price_alone(cls, params: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for key in params:
            if key in ("duration", *cls.model_fields):
                raise ValueError(f"streamd sets {key} itself; remove it and use {key.replace('duration', 'seconds')}")
        return params

    @field_validator("references")
    @classmethod
    def _is_offered(cls, references: bool, info: ValidationInfo) -> bool:
        if references and "turbo" in info.data.get("model", ""):
            raise ValueError('fal\'s Turbo model takes no references; set model = "minimax/h3-max", or remove the key')
        return references

    @property
    def takes_references(self) -> bool:
        return self.references

    @field_validator("api_key_env")
    @classmethod
    def _by_convention(cls, variable: str | None, info: ValidationInfo) -> str | None:
        return variable or (None if info.data.get("api_key_file") else "FAL_KEY")

    @property
    def resolutions(self) -> dict[Size, str]:
        """Those that it may ask for, largest first."""
        names = sorted(self.sizes or [self.resolution], key=lambda name: -fal.SHORT_EDGES[name])
        return {fal.size_of(name, self.aspect_ratio): name for name in names}

    @property
    def listed_sizes(self) -> tuple[Size, ...]:
        return tuple(self.resolutions) if self.sizes else ()

    @property
    def size(self) -> Size:
        return next(iter(self.resolutions))

    @property
    def price(self) -> Price:
        return self.price_at(self.size)

    @property
    def least_price(self) -> Price:
        return min(map(self.price_at, self.resolutions), key=lambda price: price.per_clip)

    def price_at(self, size: Size) -> Price:
        rate = self.price_per_second
        return Price(per_clip=self.seconds * (rate[self.resolutions[size]] if isinstance(rate, dict) else rate))

    def _traits(self) -> dict[str, Any]:
        prices = {size: self.price_at(size) for size in self.resolutions}
        return {"clip_seconds": self.seconds, "max_in_flight": self.max_in_flight, "size_prices": prices}


class LocalOmniSettings(H3Settings):
    is_a_server = False

    kind: Literal["vllm-omni-local"]
    model: str = "MiniMaxAI/MiniMax-H3"
    engine: dict[str, JsonValue] = Field(default_factory=dict)
    python: LocalPath | None = None

    @field_validator("tasks")
    @classmethod
    def _starts_from_text(cls, tasks: list[str] | None, info: ValidationInfo) -> list[str] | None:
        lora = info.data.get("lora")
        if "t2va" not in (tasks or h3.profile_for(info.data.get("profile", "h3"), lora and lora.path).tasks):
            raise ValueError("this kind sends no references, so it must do t2va; for ref2va, use a vllm-omni server")
        return tasks


class PythonSettings(GpuSettings):
    is_a_server = False
    can_cancel = False  # Cancelling would mean loading the model again.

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
    references: bool = False

    @property
    def takes_references(self) -> bool:
        return self.references

    def _traits(self) -> dict[str, Any]:
        return {"clip_seconds": self.frames / h3.FPS}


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


GeneratorSettings = (
    OmniSettings
    | ComfySettings
    | SglangSettings
    | FalSettings
    | LocalOmniSettings
    | PythonSettings
    | FolderSettings
    | RehearsalSettings
)


def generator_names(generators: list[GeneratorSettings]) -> list[str]:
    """A generator without a name is called after its kind, and numbered if there are several."""
    kinds = [generator.kind for generator in generators]
    return [
        generator.name or (kind if kinds.count(kind) == 1 else f"{kind}-{kinds[: index + 1].count(kind)}")
        for index, (generator, kind) in enumerate(zip(generators, kinds, strict=True))
    ]
