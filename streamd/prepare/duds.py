"""Tells a dud from a picture. After an overflow, or with a wrong VAE or adapter, a model gives no error but duds."""

from collections import deque

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

FLAT, NOISE, FROZEN = "flat frames", "noise", "one frozen frame"
NON_FINITE, NON_FINITE_SOUND, NOISY_SOUND = "non-finite frames", "non-finite sound", "full-scale noise in its sound"
USUAL_CAUSES = "The usual causes are an overflow in half precision, a wrong VAE and a bad adapter"

WIDTH, HEIGHT = 128, 72
"""Frames are judged as grey thumbnails, in which grain and the encoder's noise average out."""
LEAST_CONTRAST = 10
LEAST_MOTION = 6
"""Both are levels of grey, in a single pixel of the thumbnail, so that one small thing in the dark is enough."""
LAG_FRAMES = 12
"""Noise that has been through a VAE is alike within each few frames, and no longer after this many."""
COLUMNS, ROWS = 4, 3
LEAST_COMPOSITION = 0.25
LEAST_SKEW = 1.2
LEAST_EVENNESS = 0.4
LEAST_LIKENESS = 0.5
LOUD, SMOOTH = 0.3, 0.75

Thumbnail = NDArray[np.float32]


class Inspector:
    """Is shown a clip's frames in order. Once they have shown a moving picture, it looks at no more."""

    def __init__(self, *, may_be_still: bool = False) -> None:
        self.verdict: str | None = FLAT
        """What kind of dud the frames so far would make, or None for a picture."""
        self._may_be_still = may_be_still
        self._first_picture: Thumbnail | None = None
        self._recent: deque[Thumbnail] = deque(maxlen=LAG_FRAMES)
        self._reformatter = VideoReformatter()

    def see(self, frame: av.VideoFrame) -> None:
        if not self.verdict:
            return
        small = self._reformatter.reformat(frame, WIDTH, HEIGHT, "gray", interpolation="AREA", threads=1)
        if np.ptp(thumbnail := small.to_ndarray().astype(np.float32)) < LEAST_CONTRAST:
            return
        if self._is_noise(thumbnail):
            self.verdict = NOISE if self._first_picture is None else self.verdict
        elif self._first_picture is None:
            self._first_picture, self.verdict = thumbnail, None if self._may_be_still else FROZEN
        elif np.abs(thumbnail - self._first_picture).max() >= LEAST_MOTION:
            self.verdict = None
        self._recent.append(thumbnail)

    def _is_noise(self, thumbnail: Thumbnail) -> bool:
        """Noise has no composition or highlights, is equally busy everywhere, and does not last, as grass does."""
        blocks = thumbnail.reshape(ROWS, HEIGHT // ROWS, COLUMNS, WIDTH // COLUMNS)
        busyness = blocks.std(axis=(1, 3))
        has_composition = blocks.mean(axis=(1, 3)).var() > LEAST_COMPOSITION * thumbnail.var()
        has_highlights = abs(np.mean((thumbnail - thumbnail.mean()) ** 3)) > LEAST_SKEW * thumbnail.std() ** 3
        if has_composition or has_highlights or busyness.min() < LEAST_EVENNESS * busyness.mean():
            return False
        return len(self._recent) < LAG_FRAMES or _likeness(thumbnail, self._recent[0]) < LEAST_LIKENESS


def _likeness(one: Thumbnail, other: Thumbnail) -> float:
    """Their correlation at the best shift, so that a pan counts as the same picture."""
    spectra = [np.fft.rfft2((each - each.mean()) / each.std()) for each in (one, other)]
    return float(np.fft.irfft2(spectra[0] * spectra[1].conj()).max() / one.size)


def is_full_scale_noise(samples: NDArray[np.float32]) -> bool:
    """Of one channel at 48 kHz. Music can be as loud, but each of its samples is close to the last."""
    power = float(samples @ samples)
    return power > LOUD**2 * len(samples) and float(samples[1:] @ samples[:-1]) < SMOOTH * power
