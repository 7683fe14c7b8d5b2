"""The settings of the generators that are the operator's own servers."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from streamd.h3 import rules as h3
from streamd.media.size import Size
from streamd.settings.fields import (
    ChainLinks,
    HttpUrl,
    InputNames,
    Line,
    LocalPath,
    Pixels,
    Section,
    Sizes,
    Variable,
    each_size,
    matching,
)
from streamd.settings.generators.common import GpuSettings, H3Settings, RestartKeys


class H3ServerSettings(RestartKeys, H3Settings):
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


class ComfySettings(RestartKeys, GpuSettings):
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
