"""The settings of a generator on fal."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, JsonValue, ValidationInfo, field_validator

from streamd.core.values.spec import Price
from streamd.media.size import Size
from streamd.settings.fields import (
    Chain,
    ChainLinks,
    HttpUrl,
    LocalPath,
    Name,
    Variable,
)
from streamd.settings.generators import fal_rules as fal
from streamd.settings.generators.common import PromptedSettings


class FalSettings(PromptedSettings):
    kind: Literal["fal"]
    """fal's queue API. It needs a `[budget]`."""
    url: HttpUrl = "https://queue.fal.run"
    """The queue. The key goes to this host alone."""
    model: str = "minimax/h3-max-turbo"
    """Its id on fal, without the task."""
    seconds: Annotated[int | float, Field(ge=fal.LEAST_SECONDS, le=15)] = 5
    """A clip's length. `minimax/h3` takes only whole seconds from 5."""
    sizes: Annotated[list[fal.Resolution], Field(max_length=len(fal.SHORT_EDGES))] = Field(default_factory=list)
    """The resolutions that the buffer may choose among, in place of `resolution`."""
    resolution: fal.Resolution = "768P"
    """`minimax/h3` has `"2K"` and `"4K"`, and the Max models have `"1080P"`."""
    price_per_second: Annotated[float | dict[str, float], BeforeValidator(fal.check_prices)]
    """The price of a second of footage, for this model and resolution. With `sizes`, it is a table such as `{ 768P =
    0.04, 480P = 0.025 }`."""
    aspect_ratio: Literal["21:9", "16:9", "4:3", "1:1", "3:4", "9:16"] = "16:9"
    """The shape of the clips."""
    prompt_expansion_mode: Name | None = None
    """Whether fal rewrites the prompt, after streamd has moderated it. The default is `"disabled"` for the Max models,
    and `"balanced"` otherwise. `"quality"` is reported to take 25 to 40 s longer. `minimax/h3` has `"fast"`, and always
    rewrites."""
    extra_params: dict[str, JsonValue] = Field(default_factory=dict)
    """Further fields of the model's input."""
    chain: Chain = False
    chain_links: ChainLinks = 3
    references: bool = False
    """Send a cast's pictures and voices, to a model other than Turbo. fal charges extra, so raise the price."""
    max_in_flight: Annotated[int, Field(ge=1, le=40)] = 2
    """Jobs at once. A new account runs two."""
    api_key_file: LocalPath | None = None
    """A file that holds the key."""
    api_key_env: Variable | None = None
    """The environment variable or systemd credential that holds the key. The default is `FAL_KEY`."""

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
