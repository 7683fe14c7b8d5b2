"""The direct-planar path: frames in memory to yuv420p, wrapped where they lie and converted once.

Whatever the layout, frames are only ever copied one at a time.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from av import VideoFrame
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray

from streamd.prepare.errors import BadFootage

# SWS_UNSTABLE selects swscale's fused kernels, which are three times as fast but cannot yet subsample. With numpy
# averaging the chroma after them, a frame takes half the time of swscale's own way to yuv420p.
_FUSED_KERNELS = 1 << 20
_FUSED_WIDTH = 64
"""The fused kernels work in blocks, and crash on a frame that is only 16 pixels wide."""
_FRAMES_AHEAD = 3


class FrameConverter:
    """Holds swscale's context and the scratch frames, which are costly to make anew for each frame."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._scratch: dict[type, NDArray[Any]] = {}

    def convert(self, pixels: NDArray[Any]) -> VideoFrame:
        """One RGB frame, uint8 or float in [0, 1], as limited-range BT.601 yuv420p. A yuv420p frame is only wrapped."""
        if pixels.ndim == 2 and pixels.dtype == np.uint8:
            return VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), "yuv420p")
        pixels = _in_memory_order(pixels)
        if pixels.dtype.kind == "f":
            pixels = self._quantize(pixels)
        elif pixels.dtype != np.uint8:
            raise BadFootage(f"frames must be uint8, or float in [0, 1], not {pixels.dtype}")
        frame = wrap(pixels)
        # One thread, because x264 already keeps every core busy.
        full = self._reformatter.reformat(
            frame,
            format="yuv444p",
            dst_colorspace=Colorspace.ITU601,
            dst_color_range=ColorRange.MPEG,
            interpolation=Interpolation.AREA | (_FUSED_KERNELS if frame.width >= _FUSED_WIDTH else 0),
            threads=1,
        )
        luma, *chroma = (plane_view(plane)[: full.height & ~1, : full.width & ~1] for plane in full.planes)
        # The copy frees the large frame at once, and the next one reuses its pages.
        return VideoFrame.from_dlpack((luma.copy(), *map(_halved, chroma)), format="yuv420p")

    def _quantize(self, pixels: NDArray[Any]) -> NDArray[np.uint8]:
        scaled, rounded = self._scratch_for(pixels, np.float32), self._scratch_for(pixels, np.uint8)
        # fmax, unlike clip, turns NaN into black.
        np.fmax(pixels, 0, out=scaled)
        np.minimum(scaled, 1, out=scaled)
        scaled *= 255
        np.rint(scaled, out=rounded, casting="unsafe")
        return rounded

    def _scratch_for(self, pixels: NDArray[Any], dtype: type) -> NDArray[Any]:
        if dtype not in self._scratch or self._scratch[dtype].shape != pixels.shape:
            self._scratch[dtype] = np.empty(pixels.shape, dtype)
        return self._scratch[dtype]


def convert_all(frames: Sequence[NDArray[Any]] | NDArray[Any]) -> Iterator[VideoFrame]:
    """Each frame converted, a few ahead on another thread, so that the encoder never waits for its next."""
    converter = FrameConverter()
    with ThreadPoolExecutor(1, "convert") as thread:
        pending: deque[Future[VideoFrame]] = deque()
        for index in range(len(frames)):
            pending.append(thread.submit(lambda at: converter.convert(np.asarray(frames[at])), index))
            if len(pending) > _FRAMES_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def plane_view(plane: VideoPlane) -> NDArray[np.uint8]:
    rows = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)  # type: ignore[call-overload]
    return np.asarray(rows[: plane.height, : plane.width])


def _halved(plane: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The rounded mean of each 2x2 block. Reading neighbours as one 32-bit word keeps numpy on its fast path."""
    blocks = np.add(plane[0::2], plane[1::2], dtype=np.uint16).view(np.uint32)
    blocks *= 0x10001  # The upper half becomes the sum of both.
    blocks += 2 << 16
    blocks >>= 18
    return blocks.astype(np.uint8)


def _in_memory_order(pixels: NDArray[Any]) -> NDArray[Any]:
    """A view as (H, W, 3) if the colours are interleaved in memory and as (3, H, W) if they are planes."""
    if pixels.ndim != 3 or 3 not in (pixels.shape[0], pixels.shape[2]) or sorted(pixels.shape)[1] < 16:
        raise BadFootage(f"a frame must be (H, W, 3) or (3, H, W), at least 16 pixels a side, not {pixels.shape}")
    planes = pixels if pixels.shape[0] == 3 else pixels.transpose(2, 0, 1)
    interleaved = abs(planes.strides[0]) < abs(planes.strides[2])
    return planes.transpose(1, 2, 0) if interleaved else planes


def wrap(pixels: NDArray[np.uint8]) -> VideoFrame:
    """A frame over the array's own memory. Rows may be padded; only gaps within a row force a copy."""
    if pixels.shape[2] == 3:
        if pixels.strides[1:] != (3, 1) or pixels.strides[0] < 3 * pixels.shape[1]:
            pixels = np.ascontiguousarray(pixels)
        return VideoFrame.from_numpy_buffer(pixels, "rgb24")
    # DLPack cannot describe read-only memory.
    if pixels.strides[2] != 1 or pixels.strides[1] < pixels.shape[2] or not pixels.flags.writeable:
        pixels = pixels.copy(order="C")
    red, green, blue = pixels
    return VideoFrame.from_dlpack((green, blue, red), format="gbrp")
