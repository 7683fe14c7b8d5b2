"""What a channel needs, from the measured times of one generator."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from streamd.core.outlook.forecast import more_to_keep_up


@dataclass(frozen=True)
class Sizing:
    supply: float
    servers: int
    prepare_workers: int
    target_seconds: int


def size_channel(clip_seconds: float, job_seconds: Sequence[float], prepare_seconds: float) -> Sizing:
    """The target rides out the slowest job failing at its very end and being made again, with a clip to spare."""
    supply = clip_seconds / fmean(job_seconds)
    return Sizing(
        supply=supply,
        servers=more_to_keep_up(supply),
        prepare_workers=more_to_keep_up(clip_seconds / max(prepare_seconds, 0.001)),
        target_seconds=math.ceil(2 * max(job_seconds) + prepare_seconds + clip_seconds),
    )
