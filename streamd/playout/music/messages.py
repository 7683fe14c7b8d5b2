"""The messages of the daemon and the music worker. Between Play and TrackEnded, the worker sends sound as bytes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streamd.media.format import CHANNELS

BYTES_PER_SAMPLE = 4 * CHANNELS


def as_bytes(samples: NDArray[np.floating]) -> bytes:
    """From (channels, samples) to interleaved floats."""
    return np.stack(list(samples), axis=1, dtype=np.float32).tobytes()


@dataclass(frozen=True)
class Play:
    path: Path
    lufs: float


@dataclass(frozen=True)
class TrackEnded:
    failure: str | None = None
    may_pass: bool = False
