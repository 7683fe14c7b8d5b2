"""Slow motion: in-between frames from optical flow. Only a worker that stretches a clip imports this, and so OpenCV."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from av import VideoFrame
from numpy.typing import NDArray

from streamd.prepare.frames import plane_view

NEAR_PHASE = 0.06
"""A frame that falls this close to a generated one is that frame."""
HELD_DIFFERENCE = 0.35
"""Frames whose luma differs by less than this on average are one held frame, which warping would only blur."""
CUT_DIFFERENCE, CUT_RATIO = 6.0, 0.35
"""Two frames are taken for a cut if warping leaves over that much of their difference, and over that part of it."""


class FramePair:
    """Two neighbouring frames of the channel's format, and the motion from the first to the second."""

    def __init__(self, first: VideoFrame, second: VideoFrame, flow: cv2.DISOpticalFlow) -> None:
        self._frames = first, second
        self._planes = [[plane_view(plane) for plane in frame.planes] for frame in self._frames]
        half_size = self._planes[0][1].shape[::-1]
        before, after = (cv2.resize(planes[0], half_size, interpolation=cv2.INTER_AREA) for planes in self._planes)
        self._flows: list[NDArray[Any]] = []
        """For each plane. There are none across a cut or a held frame."""
        if (difference := _mean_difference(before, after)) < HELD_DIFFERENCE:
            return
        half = flow.calc(before, after, None)  # type: ignore[call-overload]
        left = _mean_difference(before, _warp(after, _positions(half, 1)))
        if left < CUT_DIFFERENCE or left < CUT_RATIO * difference:
            self._flows = [cv2.resize(2 * half, (first.width, first.height)), half]

    def at(self, phase: float) -> VideoFrame:
        """The picture that far from the first to the second."""
        if not self._flows:
            return self._frames[phase >= 0.5]
        luma, chroma = ((_positions(flow, -phase), _positions(flow, 1 - phase)) for flow in self._flows)
        planes = tuple(
            cv2.addWeighted(_warp(first, back), 1 - phase, _warp(second, ahead), phase, 0)
            for first, second, (back, ahead) in zip(*self._planes, (luma, chroma, chroma), strict=True)
        )
        return VideoFrame.from_dlpack(planes, format="yuv420p")


def optical_flow() -> cv2.DISOpticalFlow:
    cv2.setNumThreads(1)  # x264 already keeps every core busy.
    return cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)


def slowed(frames: Iterable[VideoFrame], count: int, slowed_count: int) -> Iterator[VideoFrame]:
    """`slowed_count` frames, spread evenly over the time of the `count` that are given."""
    source, flow = iter(frames), optical_flow()
    index, current, following, pair = 0, next(source), next(source, None), None
    for number in range(slowed_count):
        moment = number * count / slowed_count
        while following and moment > index + 1 - NEAR_PHASE:
            index, current, following, pair = index + 1, following, next(source, None), None
        if following and moment - index > NEAR_PHASE:
            pair = pair or FramePair(current, following, flow)
            yield pair.at(moment - index)
        else:
            yield current


@lru_cache(maxsize=4)
def _grid(height: int, width: int) -> NDArray[np.float32]:
    return np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))


def _positions(flow: NDArray[Any], share: float) -> NDArray[Any]:
    return cv2.scaleAdd(flow, share, _grid(*flow.shape[:2]))


def _warp(plane: NDArray[Any], positions: NDArray[Any]) -> NDArray[Any]:
    return cv2.remap(plane, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _mean_difference(first: NDArray[Any], second: NDArray[Any]) -> float:
    return cv2.norm(first, second, cv2.NORM_L1) / first.size
