"""Checks a generator's `Video`, in any of the forms that it may take, and converts its frames to yuv420p."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from streamd.api import Video
from streamd.prepare import duds, limits, ranges
from streamd.prepare.errors import BadFootage
from streamd.prepare.frames import convert_all, plane_view
from streamd.prepare.stills import on_black

_SAMPLED_FRAMES, _SAMPLED_OF_A_PIECE, _SAMPLE_STEP = 16, 3, 7


@dataclass(frozen=True)
class CheckedVideo:
    count: int
    shape: tuple[int, int]
    """Of one frame, as (H * 3 / 2, W)."""
    planes: Iterator[memoryview]
    """End to end, they make up the frames. They are converted as they are asked for."""
    sound: NDArray[Any] | None
    defect: str | None


def check_video(video: Video, max_seconds: float, *, is_piece: bool = False) -> CheckedVideo:
    """Raises BadFootage."""
    if not (0 < video.fps <= 1000 and 1000 <= video.sample_rate <= 384_000):
        raise BadFootage(f"{video.fps} fps with sound at {video.sample_rate} Hz cannot be right")
    frames = _frames_first(video.frames)
    if not 0 < len(frames) / video.fps <= max_seconds:
        raise BadFootage(f"{len(frames)} frames is none, or more than prepare.max_clip_seconds")
    shape, defect = _check(frames, max_seconds, _SAMPLED_OF_A_PIECE if is_piece else _SAMPLED_FRAMES)
    sound = None if video.sound is None else _as_array(video.sound)
    if sound is not None and not np.isfinite(sound).all():
        defect = defect or duds.NON_FINITE_SOUND
    return CheckedVideo(len(frames), shape, _of_one_size(_yuv420p(frames, is_piece=is_piece), shape), sound, defect)


def _of_one_size(frames: Iterable[list[NDArray[np.uint8]]], shape: tuple[int, int]) -> Iterator[memoryview]:
    for planes in frames:
        if (planes[0].shape[1], sum(plane.size for plane in planes)) != (shape[1], shape[0] * shape[1]):
            raise BadFootage("its frames are not all of one size")
        yield from (np.ascontiguousarray(plane).data for plane in planes)


def _check(frames: Any, max_seconds: float, sampled: int) -> tuple[tuple[int, int], str | None]:
    """By a sample of the pixels, so that a clip on a GPU is not copied for this. Returns its shape and any defect."""
    sample = []
    for index in np.unique(np.linspace(0, len(frames) - 1, sampled).astype(int)).tolist():
        frame = frames[index] if _is_tensor(frames) else np.asarray(frames[index])
        if frame.ndim != 3 or 3 not in (frame.shape[0], frame.shape[2]):
            raise BadFootage(f"a frame must be RGB, as (H, W, 3) or (3, H, W), not {tuple(frame.shape)}")
        planes = frame if frame.shape[0] == 3 else frame.transpose(2, 0, 1)
        height, width = planes.shape[1:]
        if min(height, width) < 16:
            raise BadFootage(f"its frames are {width}x{height}, and must be at least 16 pixels a side")
        limits.check_size(width, height)
        limits.check_work(len(frames), width, height, max_seconds)
        if (pixels := _on_host(planes[:, ::_SAMPLE_STEP, ::_SAMPLE_STEP])).dtype.kind == "f":
            sample.append(pixels.ravel())
    if sample:
        ranges.check_pixels(np.concatenate(sample))
    is_broken = sample and np.isfinite(np.concatenate(sample)).mean() < 1 - ranges.STRAY_SHARE
    return (height // 2 * 3, width & ~1), duds.NON_FINITE if is_broken else None


def _is_tensor(value: object) -> bool:
    """Without importing torch: if the generator has not, this is no tensor."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _on_host(values: Any) -> NDArray[Any]:
    if _is_tensor(values):
        values = (values.float() if values.is_floating_point() else values).numpy(force=True)
    return np.asarray(values)


def _as_array(sound: Any) -> NDArray[Any]:
    if (array := _on_host(sound)).dtype.kind == "f":
        ranges.check_sound(array)
    elif array.dtype != np.int16:
        raise BadFootage(f"sound must be float in [-1, 1] or int16, not {array.dtype}")
    return array


def _frames_first(frames: Any) -> Any:
    """A list of frames, or a view of an array or tensor as (T, 3, H, W)."""
    if isinstance(frames, list | tuple):
        if len(frames) == 1 and (isinstance(frames[0], list) or getattr(frames[0], "ndim", 0) == 4):
            return _frames_first(frames[0])
        if not (frames and _is_tensor(frames[0])):
            return [on_black(frame) if isinstance(frame, Image.Image) else frame for frame in frames]
        frames = sys.modules["torch"].stack(list(frames))
    if not (isinstance(frames, np.ndarray) or _is_tensor(frames)):
        raise BadFootage(f"expected frames, a streamd.Video or a file's path, not {type(frames).__name__}")
    clip = frames[0] if frames.ndim == 5 and len(frames) == 1 else frames
    colour_axis = next((axis for axis in (3, 1, 0) if clip.ndim == 4 and clip.shape[axis] == 3), None)
    if colour_axis is None:
        raise BadFootage(f"expected one RGB clip such as (T, H, W, 3) or (1, 3, T, H, W), not {tuple(frames.shape)}")
    return clip.movedim(colour_axis, 1) if _is_tensor(clip) else np.moveaxis(clip, colour_axis, 1)


def _yuv420p(frames: Any, *, is_piece: bool) -> Iterable[list[NDArray[np.uint8]]]:
    """Each frame as the arrays that, end to end, make it up."""
    if _is_tensor(frames):
        from streamd.prepare.tensors import to_yuv420p

        # Pieces have many shapes, and compiling for each would cost more than it saves.
        yield from ([frame] for frame in to_yuv420p(frames, compiled=not is_piece))
    else:
        yield from ([plane_view(plane) for plane in frame.planes] for frame in convert_all(frames))
