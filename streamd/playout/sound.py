"""The channel's sound: one unbroken signal through encoders that never restart, so seams have no priming gaps."""

from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from numpy.typing import NDArray

from streamd.media.format import CHANNELS, SAMPLE_RATE, SOUND_KBPS

SEAM_SAMPLES = SAMPLE_RATE // 200
# At this bit rate the encoders' slowest searches, which are their defaults, buy little for their CPU.
_OPTIONS = {"aac": {"aac_coder": "fast"}, "libopus": {"compression_level": "5"}}


@dataclass(frozen=True)
class SoundPacket:
    """`pts` and `samples` count samples on the timeline."""

    pts: int
    samples: int
    data: bytes


class Seams:
    """Hides the step between two unrelated signals, which would be heard as a click."""

    def __init__(self) -> None:
        self._tail = np.zeros((SEAM_SAMPLES, CHANNELS), np.int16)

    def join(self, pcm: bytes, *, continues: bool) -> NDArray[np.int16]:
        samples = np.frombuffer(pcm, np.int16).reshape(-1, CHANNELS)
        if not continues:
            # What came before is already on its way out. Played backwards it carries on from its own last value,
            # which gives the new sound something to fade in over.
            rise = np.linspace(0, 1, SEAM_SAMPLES)[:, None]
            samples = samples.copy()
            samples[:SEAM_SAMPLES] = np.rint(samples[:SEAM_SAMPLES] * rise + self._tail[::-1] * (1 - rise))
        self.end_with(samples)
        return samples

    def end_with(self, samples: NDArray[np.int16]) -> None:
        self._tail = samples[-SEAM_SAMPLES:]


class SoundEncoder:
    def __init__(self, codec: str) -> None:
        context = av.CodecContext.create(codec, "w")
        assert isinstance(context, av.AudioCodecContext)
        context.sample_rate, context.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
        context.layout, context.format = "stereo", "fltp" if codec == "aac" else "s16"
        context.bit_rate, context.options = 1000 * SOUND_KBPS, dict(_OPTIONS[codec])
        self._context = context

    def encode(self, samples: NDArray[np.int16], pts: int) -> tuple[SoundPacket, ...]:
        """The packets that are whole so far. The last 20-45 ms come out with the next call."""
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), format="s16", layout="stereo")
        frame.sample_rate, frame.time_base, frame.pts = SAMPLE_RATE, Fraction(1, SAMPLE_RATE), pts
        packets = self._context.encode(frame)
        return tuple(SoundPacket(packet.pts or 0, self._context.frame_size, bytes(packet)) for packet in packets)
