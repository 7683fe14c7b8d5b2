"""What the settings declare about a generator."""

from dataclasses import dataclass

COLD_DEADLINE_SECONDS = 1800.0
"""The first job also compiles, and base H3 has taken 518 s a clip."""


@dataclass(frozen=True)
class Chaining:
    links: int
    """The most clips in one chain. Colour and brightness decay with each."""
    size: tuple[int, int]
    """H3 stretches a first frame to its canvas, so a chain stays on generators of one size."""


@dataclass(frozen=True)
class Price:
    """In the operator's currency. One of the two is 0."""

    per_clip: float = 0
    per_hour: float = 0
    """Of the time that its jobs hold the GPU."""

    def of(self, job_seconds: float) -> float:
        return self.per_clip + self.per_hour * job_seconds / 3600


@dataclass(frozen=True)
class GeneratorSpec:
    name: str
    clip_seconds: float
    """Only the starting value of `Pace.clip_seconds`, which is what decisions use."""
    takes_prompts: bool = True
    max_in_flight: int = 1
    deadline_seconds: float | None = None
    retries: int = 3
    chaining: Chaining | None = None
    can_cancel: bool = True
    """Whether a job can be given up cheaply."""
    price: Price | None = None
    needs_picture: bool = False
    """It can make a clip only from references."""
