"""Lays the music under the clips' own sound, one GOP at a time."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamd.media.format import CHANNELS, SAMPLE_RATE, Format

CEILING = 10 ** (-1.5 / 20) * 32767
"""Of the sum. Clips are limited to just under this, so the music always has some room."""
DUCK_ABOVE_DB = 1.0
"""Over the clips' loudness. Steady ambience stays under it, and speech and effects rise above it."""
DUCK_RATIO, MOST_DUCK_DB = 3.0, 12.0
RELEASE_SECONDS = 0.5
EASE_SAMPLES = SAMPLE_RATE * 3 // 10


@dataclass(frozen=True)
class MusicPiece:
    pcm: bytes
    """Interleaved floats."""
    is_last: bool
    """The next piece may not be there in time, so this one is to fade out."""


class Mixer:
    def __init__(self, format: Format, clip_lufs: float) -> None:
        self._block = format.samples_per_frame
        self._release = 1 - math.exp(-1 / (RELEASE_SECONDS * format.fps))
        self._threshold_db = clip_lufs + DUCK_ABOVE_DB
        self._gain = 0.0
        self._edges = np.zeros(0)

    def mix(self, own: NDArray[np.int16], music: MusicPiece | None) -> NDArray[np.int16]:
        if not music:
            self._gain = 0
            return own
        bed = np.frombuffer(music.pcm, np.float32).reshape(-1, CHANNELS) * np.float32(32767)
        mixed = own.astype(np.float32)
        edges = self._gains(mixed, bed)
        if music.is_last:
            edges *= np.linspace(1, 0, len(edges))
        self._gain, self._edges = edges[-1], edges
        gains = np.interp(np.arange(len(own)), np.arange(len(edges)) * self._block, edges).astype(np.float32)
        mixed += bed * gains[:, None]
        return np.clip(np.rint(mixed), -32767, 32767).astype(np.int16)

    def rewind(self, frames: int) -> None:
        """Go on from the gain that the music had after so many frames of the last mix."""
        self._gain = self._edges[frames]

    def _gains(self, own: NDArray[np.float32], bed: NDArray[np.float32]) -> NDArray[np.float64]:
        """The music's gain at each edge between frames. A frame is ducked from its start, and recovers slowly."""
        own_blocks, bed_blocks = (samples.reshape(-1, self._block * CHANNELS) for samples in (own, bed))
        level_db = 10 * np.log10(CHANNELS * np.mean(np.square(own_blocks / 32768), axis=1) + 1e-12)
        ducked = 10 ** (-np.clip(DUCK_RATIO * (level_db - self._threshold_db), 0, MOST_DUCK_DB) / 20)
        room = np.clip((CEILING - np.abs(own_blocks).max(axis=1)) / (np.abs(bed_blocks).max(axis=1) + 1), 0, 1)
        # Both edges of a frame keep within its limit, so every gain between them does too.
        limits = np.minimum(ducked, room)
        edges = [min(self._gain, room[0])]
        for limit in np.minimum(limits, np.append(limits[1:], limits[-1])):
            edges.append(min(limit, edges[-1] + (limit - edges[-1]) * self._release))
        return np.array(edges, np.float64)


def eased(pcm: bytes, *, ease_in: bool, ease_out: bool) -> bytes:
    """A scene's own sound rises out of the music and sinks back into it."""
    if not (ease_in or ease_out):
        return pcm
    samples = np.frombuffer(pcm, np.int16).reshape(-1, CHANNELS).astype(np.float32)
    rise = np.sin(np.linspace(0, np.pi / 2, count := min(EASE_SAMPLES, len(samples)), dtype=np.float32))[:, None]
    if ease_in:
        samples[:count] *= rise
    if ease_out:
        samples[-count:] *= rise[::-1]
    return np.rint(samples).astype(np.int16).tobytes()
