"""The spoken lines of a clip, as text."""

from collections.abc import Iterable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Cue:
    """Times are in seconds. The texts are plain, so whoever shows them must escape them."""

    start: float
    end: float
    text: str
    speaker: str | None = None
    burnt: bool = False
    """It is in the picture already, so a page need not show it."""


def cues_within(cues: Iterable[Cue], start: float, end: float) -> tuple[Cue, ...]:
    """What shows between the two times, counted from the first."""
    return tuple(
        replace(cue, start=max(cue.start, start) - start, end=min(cue.end, end) - start)
        for cue in cues
        if min(cue.end, end) - max(cue.start, start) >= 0.001
    )
