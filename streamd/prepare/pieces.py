"""Hands a clip from a generator's process to a preparing worker piece by piece, through memory that they share.

The daemon owns the memory, so it outlasts a worker that dies, and goes when the daemon does. The generator appends
records to it, each a header and then bare yuv420p frames. The daemon seals it once the job has succeeded, and only
then is the clip whole.
"""

import ctypes
import fcntl
import os
import pickle
import threading
import time
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from io import BufferedRandom, FileIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamd.api import Video
from streamd.media.footage import RawVideo
from streamd.prepare.errors import BadFootage, OtherLength
from streamd.prepare.sound import as_channels
from streamd.prepare.videos import check_video

MOST_BYTES = 2**31
"""Nearly a minute at 1344x768."""
POLL_SECONDS = 0.002
_LENGTH_BYTES = 8
# Pythons that are built for old systems, as conda's are, lack these names and os.memfd_create.
_MFD_CLOEXEC, _MFD_ALLOW_SEALING, _F_ADD_SEALS, _F_GET_SEALS, _F_SEAL_GROW = 1, 2, 1033, 1034, 4
_LIBC = ctypes.CDLL(None, use_errno=True)


@dataclass(frozen=True)
class MemoryAddress:
    """How another process reaches the memory."""

    name: str
    pid: int
    descriptor: int

    def open(self) -> BufferedRandom:
        file = open(f"/proc/{self.pid}/fd/{self.descriptor}", "r+b")  # noqa: PTH123, SIM115
        # Once the job is over, the daemon may have given the same number to another file.
        if not os.readlink(f"/proc/self/fd/{file.fileno()}").startswith(f"/memfd:{self.name} "):  # noqa: PTH115
            file.close()
            raise BadFootage("its job is over")
        return file


class PieceMemory:
    """The daemon's side."""

    def __init__(self, name: str) -> None:
        if (descriptor := _LIBC.memfd_create(name.encode(), _MFD_CLOEXEC | _MFD_ALLOW_SEALING)) < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self._file = FileIO(descriptor)
        self.address = MemoryAddress(name, os.getpid(), self._file.fileno())

    def seal(self) -> None:
        fcntl.fcntl(self._file, _F_ADD_SEALS, _F_SEAL_GROW)

    def close(self) -> None:
        """Blocks, while the pages are freed."""
        self._file.close()


@dataclass(frozen=True)
class _Header:
    frames: int
    shape: tuple[int, int]
    fps: float
    sound: NDArray[Any] | None
    sample_rate: int
    defect: str | None


class PieceWriter:
    """The generator's side."""

    def __init__(self, file: BufferedRandom, max_seconds: float) -> None:
        self.frames = 0
        self.seconds = 0.0
        self.sound_seconds: float | None = None
        self._file = file
        self._max_seconds = max_seconds
        self._first: _Header | None = None
        self._all_have_sound: bool | None = None
        file.truncate(0)

    def write(self, video: Video) -> None:
        """Raises BadFootage."""
        checked = check_video(video, self._max_seconds, is_piece=True)
        sound = None if checked.sound is None else np.array(as_channels(checked.sound))
        header = _Header(checked.count, checked.shape, float(video.fps), sound, int(video.sample_rate), checked.defect)
        self._check_follows(header)
        self.frames += header.frames
        self.seconds = self.frames / header.fps
        if sound is not None:
            self.sound_seconds = (self.sound_seconds or 0) + sound.shape[1] / header.sample_rate
        if self.seconds > self._max_seconds:
            raise BadFootage("its pieces last longer than prepare.max_clip_seconds")
        if self.frames * header.shape[0] * header.shape[1] > MOST_BYTES:
            raise BadFootage(f"its pieces take more than {MOST_BYTES >> 30} GiB of memory; return so long a clip whole")
        pickled = pickle.dumps(header)
        self._file.writelines([len(pickled).to_bytes(_LENGTH_BYTES), pickled])
        self._file.writelines(checked.planes)
        self._file.flush()

    def _check_follows(self, piece: _Header) -> None:
        if not (first := self._first):
            self._first = piece
            return
        if (piece.shape, piece.fps) != (first.shape, first.fps):
            raise BadFootage("its pieces are not all of one size and frame rate")
        has_sound = piece.sound is not None
        if self._all_have_sound is None:
            self._all_have_sound = has_sound and first.sound is not None
        if has_sound != self._all_have_sound:
            raise BadFootage("give all the sound with the first piece, or some with every piece")
        if has_sound and _sound_form(piece) != _sound_form(first):
            raise BadFootage("the sound of its pieces differs in rate, channels or type")


def _sound_form(piece: _Header) -> object:
    return piece.sound is not None and (piece.sample_rate, len(piece.sound), piece.sound.dtype.kind)


@dataclass(frozen=True)
class Pieces:
    """A clip in shared memory. Without `expected_frames`, opening it waits until it is whole."""

    address: MemoryAddress
    expected_frames: int | None = None

    def open(self) -> RawVideo:
        reader = _Reader(self.address.open(), self.expected_frames)
        reader.wait_for(1 if self.expected_frames else None)
        first = reader.headers[0]
        arriving = reader if self.expected_frames else None
        return RawVideo(reader, first.fps, reader.sound, first.sample_rate, reader.defect, arriving)


class _Reader(Sequence[NDArray[np.uint8]]):
    """A worker's side. Asking for a frame waits until it is there. Several threads may ask."""

    def __init__(self, file: BufferedRandom, expected_frames: int | None) -> None:
        self.headers: list[_Header] = []
        self._file = file
        self._expected_frames = expected_frames
        self._first_frames: list[int] = []
        self._offsets: list[int] = []
        self._frames = self._end = 0
        self._is_whole = False
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._expected_frames or self._frames

    def __getitem__(self, index: Any) -> Any:
        self.wait_for((index := range(len(self))[index]) + 1)
        piece = bisect_right(self._first_frames, index) - 1
        frame = np.empty(self.headers[piece].shape, np.uint8)
        offset = self._offsets[piece] + (index - self._first_frames[piece]) * frame.size
        os.preadv(self._file.fileno(), [frame.data], offset)
        return frame

    def __del__(self) -> None:
        self._file.close()

    @property
    def defect(self) -> str | None:
        return next((header.defect for header in self.headers if header.defect), None)

    @property
    def sound(self) -> NDArray[Any] | None:
        parts = [header.sound for header in self.headers if header.sound is not None]
        return np.concatenate(parts, axis=1) if parts else None

    def wait_for_sound(self, seconds: float) -> float:
        first = self.headers[0]
        while True:
            known = [*self.headers]
            heard = sum(header.sound.shape[1] for header in known if header.sound is not None) / first.sample_rate
            if known[-1].sound is None or heard >= min(seconds, len(self) / first.fps) or self._is_whole:
                return heard
            frames = sum(header.frames for header in known)
            self.wait_for(frames + 1 if frames < len(self) else None)

    def wait_until_whole(self) -> None:
        self.wait_for(None)

    def wait_for(self, frames: int | None) -> None:
        """None stands for all of them. Raises OtherLength as soon as that shows."""
        while not (self._is_whole or (frames and frames <= self._frames)):
            with self._lock:
                has_grown = self._read_headers()
            if not has_grown:
                time.sleep(POLL_SECONDS)
        expected = self._expected_frames or self._frames
        if self._frames > expected or (self._is_whole and self._frames < expected):
            raise OtherLength

    def _read_headers(self) -> bool:
        descriptor, before = self._file.fileno(), self._end
        is_sealed = bool(fcntl.fcntl(descriptor, _F_GET_SEALS) & _F_SEAL_GROW)
        size = os.fstat(descriptor).st_size
        while (start := self._end + _LENGTH_BYTES) <= size:
            length = int.from_bytes(os.pread(descriptor, _LENGTH_BYTES, self._end))
            if start + length > size:
                break
            header: _Header = pickle.loads(os.pread(descriptor, length, start))
            if (end := start + length + header.frames * header.shape[0] * header.shape[1]) > size:
                break
            self.headers.append(header)
            self._offsets.append(start + length)
            self._first_frames.append(self._frames)
            self._frames, self._end = self._frames + header.frames, end
        self._is_whole = is_sealed
        return is_sealed or self._end > before
