"""What a channel needs: how many servers and workers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from streamd.core.policy import MOST_STRETCH


@dataclass(frozen=True)
class Sizing:
    supply: float
    servers: int
    prepare_workers: int


def size_channel(clip_seconds: float, job_seconds: Sequence[float], prepare_seconds: float) -> Sizing:
    supply = clip_seconds / fmean(job_seconds)
    return Sizing(
        supply=supply,
        servers=more_to_keep_up(supply),
        prepare_workers=more_to_keep_up(clip_seconds / max(prepare_seconds, 0.001)),
    )


def more_to_keep_up(supply_of_each: float, present: int = 0) -> int:
    """Supply must exceed 1: at exactly 1, a buffer that has drained never fills again."""
    return max(0, math.floor(1 / supply_of_each) + 1 - present)


def round_share(supply: float) -> float:
    """To the two figures that an operator would type."""
    return float(f"{supply:.2g}")


def stretch_to_keep_up(supply: float) -> float | None:
    """The `max_stretch` that would make all airtime fresh, with a little to spare. None if none is needed or enough."""
    return min(math.ceil(11 / supply) / 10, MOST_STRETCH) if 1 / MOST_STRETCH < supply < 1 else None
