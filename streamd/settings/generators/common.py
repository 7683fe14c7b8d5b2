"""What the settings of several kinds of generator have in common."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, JsonValue, ValidationInfo, field_validator

from streamd.core.values.spec import GeneratorSpec, Price
from streamd.h3 import rules as h3
from streamd.media.size import Size, parse_size
from streamd.settings.fields import (
    Arguments,
    Chain,
    ChainLinks,
    H3Frames,
    H3Side,
    H3Sizes,
    Money,
    Name,
    Section,
    Sizes,
)


class GeneratorSection(Section):
    takes_prompts: ClassVar[bool] = True
    simulated: ClassVar[bool] = False
    """Whether its footage and its times must be labelled as a rehearsal."""

    name: Name | None = None
    """Its label in commands, metrics and the log. The default is its kind, numbered if there are several."""
    check_output: bool = True
    """False lets duds air too."""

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
    """A job is cancelled after this long. By default a first job gets 30 minutes, and later ones three times the
    slowest recent job, and at least 30 s more than it. Each missed deadline doubles the next, up to 30 minutes."""
    retries: Annotated[int, Field(ge=0, le=20)] = 3
    """Further attempts at a failed prompt, after 1, 2 and 4 s and so on, on another generator if one is up."""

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
    """The cost of an hour in which its jobs hold the GPU."""
    sizes: Sizes = Field(default_factory=list)
    """The sizes that the buffer may choose among, such as `["1344x768", "576x320"]`, in place of `width` and
    `height`."""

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


class RestartKeys(Section):
    """Of a server that streamd may restart."""

    restart_command: Arguments = Field(default_factory=list, repr=False)
    """A program and its arguments, which run without a shell when the server is down or hangs."""
    restart_timeout_seconds: Annotated[float, Field(gt=0, le=3600)] = 120
    """The command is stopped after this long."""
    restart_wait_seconds: Annotated[float, Field(ge=1, le=3600)] = 300
    """The time that the server gets to load, after a restart and after the channel's own start. It doubles, up to an
    hour, after each restart that does not help."""


class Lora(Section):
    name: str
    """The adapter's name on the server."""
    path: str
    """Its path on the server. A Turbo adapter's file name sets the steps and the flow shift. For a folder, set `steps`
    and `extra_params.flow_shift`."""
    scale: float = 1.0
    """Its strength. SGLang gets a sixteenth of it for Turbo's `4step_v0.1`, whose file states no alpha."""


class H3Settings(GpuSettings):
    """A request's shape. Validators see only the keys above their own, so the order matters."""

    profile: Literal["h3", "fasth3", "fasth3-v2", "turbo", "vdn-h3"] = "h3"
    """What the server was launched with."""
    sizes: H3Sizes = Field(default_factory=list)
    lora: Lora | None = None
    """An adapter, for the profiles `h3` and `turbo`."""
    frames: H3Frames = 124
    """A clip's length in frames, from 96 to 362, which H3 rounds up to 17n + 5."""
    width: H3Side = 1344
    """The width to ask for: a multiple of 32, within 4:1 of the height."""
    height: H3Side = 768
    """The height to ask for: a multiple of 32."""
    steps: int | None = None
    """Denoising steps. The default is the profile's."""
    quality: Literal["lossless", "high"] | None = None
    """`"high"` reuses work between steps: upstream measured 63 s in place of 85 s, with a slightly different picture.
    vLLM-Omni refuses it with `--step-execution`. SGLang offers it only on four H200s in speed mode, for base H3 from
    text at 1344x768, 124 frames and 50 steps."""
    tasks: list[Literal["t2va", "fl2va", "ref2va"]] | None = None
    """What the server offers. The default is the profile's. Naming `"ref2va"` sends a cast's pictures and voices to a
    server. Without shows, or with `vllm-omni-local`, it must offer `"t2va"`."""
    extra_params: dict[str, JsonValue] = Field(default_factory=dict)
    """Passed on as vLLM-Omni's `extra_params`, or as fields of SGLang's request."""
    chain: Chain = False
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
