"""One clip's sound for air, a GOP at a time, also while it is still arriving."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamd.media.format import SAMPLE_RATE
from streamd.prepare import duds, sound
from streamd.prepare.files import Note
from streamd.prepare.material import Material

AHEAD_SECONDS = 0.05
"""The resampler and the limiter look at a little of what follows."""
RAMP_SAMPLES = SAMPLE_RATE // 2


class ClipSound:
    """Sound that is all there gets one gain. Otherwise the gain follows the loudness of what has arrived."""

    def __init__(
        self, material: Material, taken: range, length: int, target_lufs: float, on_defect: Note, note: Note
    ) -> None:
        """The material's samples that are `taken` are slowed to `length`."""
        self._material = material
        self._taken = taken
        self._length = length
        self._target_lufs = target_lufs
        self._on_defect = on_defect
        self._note = note
        self._heard_seconds: float | None = None
        self._gains: list[tuple[int, float]] = []
        """Each from a sample on."""
        self._samples: sound.Samples = np.empty((0, 0), np.float32)

    def pcm(self, start: int, stop: int) -> bytes:
        """Ask for each span once, in order."""
        if (heard := self._wait(stop / SAMPLE_RATE + AHEAD_SECONDS)) != self._heard_seconds:
            samples = self._fitted()
            is_noise = self._is_noise(samples, heard)
            if is_noise and heard != (whole := self._wait(math.inf)):
                heard, samples = whole, self._fitted()  # A burst at the start makes no dud.
                is_noise = self._is_noise(samples, heard)
            if is_noise:
                self._on_defect(duds.NOISY_SOUND)
            self._heard_seconds, self._samples = heard, self._levelled(samples, start)
        return sound.to_pcm(self._samples[:, start:stop])

    def _wait(self, seconds: float) -> float:
        arriving = self._material.arriving
        return arriving.wait_for_sound(self._taken.start / SAMPLE_RATE + seconds) if arriving else math.inf

    def _fitted(self) -> sound.Samples:
        return sound.fit(self._material.sound(), self._taken.stop, self._note)[:, self._taken.start :]

    def _is_noise(self, samples: sound.Samples, heard_seconds: float) -> bool:
        return duds.is_full_scale_noise(samples[0, : round(min(heard_seconds * SAMPLE_RATE, samples.shape[1]))])

    def _levelled(self, samples: sound.Samples, start: int) -> sound.Samples:
        if self._length != len(self._taken):
            samples = sound.slowed(samples, self._length)
        gain = sound.gain_for(samples, self._target_lufs)
        if self._gains:
            earlier = [point for point in self._gains if point[0] < start]
            self._gains = [*earlier, (start, float(self._gains_at(start))), (start + RAMP_SAMPLES, gain)]
            samples *= self._gains_at(np.arange(samples.shape[1]))
        else:
            self._gains = [(0, gain)]
            samples *= gain
        return sound.limited(samples)

    def _gains_at(self, positions: ArrayLike) -> NDArray[np.float32]:
        starts, gains = zip(*self._gains, strict=True)
        return np.asarray(np.interp(np.asarray(positions, float), starts, gains), np.float32)
