"""Hands frames from a generator's process to a preparing worker: converted once, through a file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamd.api import Video
from streamd.media.footage import RawVideo
from streamd.prepare.errors import BadFootage
from streamd.prepare.videos import check_video


@dataclass(frozen=True)
class _FramesOnDisk(Sequence[NDArray[np.uint8]]):
    """Read one at a time. Mapped, five minutes of them would count as 11 GB of the worker's memory."""

    path: Path
    shape: tuple[int, int, int]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        size = self.shape[1] * self.shape[2]
        with self.path.open("rb") as file:
            file.seek(range(len(self))[index] * size)
            if file.readinto((frame := np.empty(self.shape[1:], np.uint8)).data) < size:
                raise BadFootage("its spooled frames are cut short")
        return frame


@dataclass(frozen=True)
class SpooledVideo:
    """Bare yuv420p frames, followed by the sound as it came."""

    path: Path
    shape: tuple[int, int, int]
    fps: float
    sound_shape: tuple[int, ...] | None
    sound_type: str
    sample_rate: int
    defect: str | None = None

    def open(self) -> RawVideo:
        sound = None
        if self.sound_shape is not None and all(self.sound_shape):
            sound = np.memmap(self.path, np.dtype(self.sound_type), "r", math.prod(self.shape), self.sound_shape)
        return RawVideo(_FramesOnDisk(self.path, self.shape), self.fps, sound, self.sample_rate, self.defect)


def check_spooled_size(size_bytes: int, max_bytes: float) -> None:
    if size_bytes > max_bytes:
        fix = "raise prepare.max_clip_megabytes, or return a shorter clip or a smaller file"
        raise BadFootage(f"it would take {math.ceil(size_bytes / 1e6)} MB of the spool; {fix}")


def spool(video: Video, path: Path, max_seconds: float, max_bytes: float = math.inf) -> SpooledVideo:
    checked = check_video(video, max_seconds)
    sound = checked.sound
    check_spooled_size(checked.count * math.prod(checked.shape) + (0 if sound is None else sound.nbytes), max_bytes)
    with path.open("wb") as file:
        file.writelines(checked.planes)
        if sound is not None:
            file.write(sound.tobytes())
    sound_shape, sound_type = (None, "") if sound is None else (sound.shape, sound.dtype.str)
    shape = (checked.count, *checked.shape)
    return SpooledVideo(path, shape, float(video.fps), sound_shape, sound_type, int(video.sample_rate), checked.defect)
