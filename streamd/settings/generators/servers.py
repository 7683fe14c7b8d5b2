"""The settings of the generators that are the operator's own servers."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from streamd.h3 import rules as h3
from streamd.media.size import Size
from streamd.settings.fields import (
    Chain,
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
    """The server's address."""
    max_in_flight: Annotated[int, Field(ge=1, le=16)] = 1
    """Jobs on the server at once. More than one seldom pays: in vLLM-Omni's published test of four requests,
    co-batching raised the mean latency from 112 s to 176 s and saved no time."""
    api_key_env: Variable | None = None
    """The environment variable or systemd credential that holds the server's `--api-key`."""
    api_key_file: LocalPath | None = None

    @property
    def takes_references(self) -> bool:
        """ref2va needs weights of its own, so it must be asked for."""
        return self.needs_picture or "ref2va" in (self.tasks or ())

    def _traits(self) -> dict[str, Any]:
        return {**super()._traits(), "max_in_flight": self.max_in_flight}


class OmniSettings(H3ServerSettings):
    kind: Literal["vllm-omni"]
    """A vLLM-Omni server."""


class SglangSettings(H3ServerSettings):
    kind: Literal["sglang"]
    """An SGLang server."""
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
    """Where the prompt goes."""
    seed: InputNames = Field(default_factory=list)
    """By default, every input called `seed` or `noise_seed`. One with another name gets seeds below 2^24."""
    width: InputNames = Field(default_factory=list)
    """Where the width goes. `sizes` needs it in a graph that is not H3's."""
    height: InputNames = Field(default_factory=list)
    """Where the height goes."""
    frames: InputNames = Field(default_factory=list)
    """Where the length goes."""
    first_frame: InputNames = Field(default_factory=list)
    """Where a chain's first frame goes."""


class ComfySettings(RestartKeys, GpuSettings):
    """The clip's shape may be left to the workflow, so the spec is complete only once that is read."""

    kind: Literal["comfyui"]
    """A ComfyUI server."""
    url: HttpUrl
    """The server's address."""
    workflow: LocalPath
    """A file from ComfyUI's File > Export (API). A change to it needs a restart."""
    frames: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """A clip's length in frames. The default is the workflow's own."""
    width: Pixels | None = None
    """The width to ask for. The default is the workflow's own. A pixel count there is laid out at the channel's
    ratio."""
    height: Pixels | None = None
    """The height to ask for. The default is the workflow's own."""
    inputs: WorkflowInputs = WorkflowInputs()
    """Names the inputs of a graph that has no H3 node. Each key is `"<node id or title>.<input>"`, or a list of
    those."""
    output: Line | None = None
    """The id or title of the node that saves the clip. The default is the only `SaveVideo`, `SaveWEBM`,
    `VHS_VideoCombine`, `SaveAnimatedWEBP` or `SaveAnimatedPNG`."""
    keep_media: bool = False
    """Keep the pictures, videos and sounds that the workflow loads, in every clip."""
    prompt_format: Literal["h3", "plain"] | None = None
    """The default is `"h3"` if the graph has an H3 node. `"plain"` sends the style and the prompt as sentences."""
    chain: Chain = False
    chain_links: ChainLinks = 3
    max_in_flight: Annotated[int, Field(ge=1, le=16)] = 1
    """Jobs on the server at once."""
    api_key_env: Variable | None = None
    """The environment variable or systemd credential that holds a bearer token, for a proxy in front of the server."""
    api_key_file: LocalPath | None = None
    api_key_header: Annotated[str, matching(r"^[A-Za-z][A-Za-z0-9-]*$", "name a header, such as X-API-Key")] | None = (
        None
    )
    """Send the key as the whole value of this header instead."""

    def _traits(self) -> dict[str, Any]:
        return {"clip_seconds": 0, "max_in_flight": self.max_in_flight}
