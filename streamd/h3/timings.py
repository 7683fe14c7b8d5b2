"""H3 timings: our own for `4step-1xh200`, and the others from the vLLM-Omni project's blog, recipes and benchmarks.

Each is one benchmark and predicts nothing about other hardware or shapes. The rehearsal generator replays them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from streamd.h3 import rules as h3
from streamd.media.size import Size


@dataclass(frozen=True)
class Timing:
    frames: int
    job_seconds: float
    width: int = 1344
    height: int = 768
    other_sizes: Mapping[Size, float] = field(default_factory=dict)
    """Their job seconds."""

    @property
    def size(self) -> Size:
        return Size(self.width, self.height)

    def seconds_at(self, size: Size) -> float:
        """A size that was not timed is estimated from the nearest that was."""
        timed = {self.size: self.job_seconds, **self.other_sizes}
        nearest = size.nearest(timed)
        return timed[nearest] * h3.time_factor(size, nearest)

    @property
    def clip_seconds(self) -> float:
        return self.frames / h3.FPS

    @property
    def supply(self) -> float:
        return self.clip_seconds / self.job_seconds


TIMINGS = {
    # Not a published figure: twice real time, so that a first run fills its buffer quickly.
    "default": Timing(124, 124 / h3.FPS / 2),
    "fasth3-8xb300": Timing(124, 4.5),
    "fasth3-8xb300-10s": Timing(243, 8.7),
    "fasth3-8xb300-15s": Timing(362, 14.12),
    "fasth3-vsa-8xb300": Timing(243, 7.28),
    "fasth3-4xl20x": Timing(124, 8.878),
    "h3-8xb300": Timing(124, 21.683),
    # At 30 steps, where the others of base H3 take 50.
    "h3-2xh100": Timing(209, 174.8 / 4, 672, 384),
    "h3-4xb300": Timing(209, 87.0, 1248, 768),
    "h3-4xh200": Timing(124, 85.5),
    "h3-2x5090": Timing(124, 518.0),
    # H3's own code with random weights, and without its text encoder.
    "4step-1xh200": Timing(
        124,
        35.28,
        other_sizes={
            Size(1024, 576): 15.79,
            Size(864, 480): 10.84,
            Size(672, 384): 6.02,
            Size(576, 320): 4.27,
            Size(448, 256): 2.26,
        },
    ),
}
