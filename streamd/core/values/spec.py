"""What the settings declare about a generator."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from streamd.media.size import Size

COLD_DEADLINE_SECONDS = 1800.0
"""The first job also compiles, and base H3 has taken 518 s a clip."""
STOPPING_SECONDS = 5.0
"""A job that has passed its deadline keeps its GPU busy for a little longer."""
LEAST_UNTIMED_SECONDS = 60.0
"""The least time that must be paid for before a first job starts."""


@dataclass(frozen=True)
class Price:
    """In the operator's currency. One of the two is 0."""

    per_clip: float = 0
    per_hour: float = 0
    """Of the time that its jobs hold the GPU."""

    def of(self, job_seconds: float) -> float:
        return self.per_clip + self.per_hour * job_seconds / 3600

    def least_budget(self, scene_clips: int, kept_for_prompts: float, job_seconds: float | None = None) -> float:
        """The smallest `per_day` that pays for one ambient scene, beside what is kept for prompts."""
        job = self.of(job_seconds or 0)
        first = self.of(2 * job_seconds + STOPPING_SECONDS if job_seconds else LEAST_UNTIMED_SECONDS)
        scene = first + (scene_clips - 1) * job
        least = max(scene / (1 - kept_for_prompts), scene + job) if kept_for_prompts else scene
        return math.ceil(round(100 * least, 6)) / 100


@dataclass(frozen=True)
class GeneratorSpec:
    name: str
    clip_seconds: float
    """Only the starting value of `JobTimes.clip_seconds`, which is what decisions use."""
    takes_prompts: bool = True
    max_in_flight: int = 1
    deadline_seconds: float | None = None
    retries: int = 3
    sizes: tuple[Size, ...] = (Size(1344, 768),)
    """Those that it may be asked for."""
    chain_links: int = 1
    """The most clips in one chain. Colour and brightness decay with each."""
    can_cancel: bool = True
    """Whether a job can be given up cheaply."""
    can_pause: bool = False
    """Whether a requested job can run in the middle of an ambient one, which then goes on."""
    checkpoint_wait: float = 0
    """The usual seconds until the ambient job pauses."""
    is_a_server: bool = True
    """Otherwise it runs in a process of the daemon's own."""
    price: Price | None = None
    size_prices: Mapping[Size, Price] = field(default_factory=dict)
    """In place of `price`, where that depends on the size."""
    needs_picture: bool = False
    """It can make a clip only from references."""
