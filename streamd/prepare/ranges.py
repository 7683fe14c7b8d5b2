"""Refuses floats on the wrong scale, which clamping would turn into a black or a white picture, or into noise."""

import numpy as np
from numpy.typing import NDArray

from streamd.prepare.errors import BadFootage

OVERSHOOT = 0.25
"""A decoder's output passes [0, 1] by a little, and is clamped."""
STRAY_SHARE = 0.001
"""This share of the values may lie further out, but none above FAR."""
FAR = 16


def check_pixels(sample: NDArray[np.floating]) -> None:
    finite = sample[np.isfinite(sample)]
    strays = np.count_nonzero((finite < -OVERSHOOT) | (finite > 1 + OVERSHOOT))
    if strays and (strays > STRAY_SHARE * finite.size or finite.max() > FAR):
        low, high = finite.min(), finite.max()
        fix = "divide them by 255" if high > FAR else "for [-1, 1], return (frames + 1) / 2"
        raise BadFootage(f"its frames range from {low:.3g} to {high:.3g}, but floats must be in [0, 1]; {fix}")


def check_sound(sound: NDArray[np.floating]) -> None:
    finite = sound[np.isfinite(sound)]
    if np.count_nonzero(np.abs(finite) > FAR) > STRAY_SHARE * finite.size:
        span = f"from {finite.min():.0f} to {finite.max():.0f}"
        raise BadFootage(f"its sound ranges {span}, but floats must be in [-1, 1]; scale it, or return int16")
