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
