"""Reads animated WebP, which FFmpeg cannot decode."""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from statistics import median

import av
import numpy as np
from PIL import Image

from streamd.prepare import limits
from streamd.prepare.errors import BadFootage, ReadFailed

# Browsers show a frame that asks for 10 ms or less for 100 ms, and files count on that.
_TOO_SHORT_MS, _INSTEAD_MS = 10, 100
_CUT_SHORT = "it is cut short or damaged"


@dataclass(frozen=True)
class Animation:
    content: bytes
    durations: list[float]

    @property
    def seconds(self) -> float:
        return sum(self.durations)

    @property
    def frame_seconds(self) -> float:
        return median(self.durations)

    def pictures(self) -> Iterator[tuple[float, av.VideoFrame]]:
        try:
            with Image.open(io.BytesIO(self.content), formats=["WEBP"]) as image:
                for index, time in enumerate(accumulate(self.durations[:-1], initial=0.0)):
                    image.seek(index)
                    pixels = np.asarray(image)
                    yield time, av.VideoFrame.from_ndarray(pixels, "rgba" if image.mode == "RGBA" else "rgb24")
        except (OSError, EOFError) as error:
            raise BadFootage(_CUT_SHORT) from error


def read(path: Path, max_seconds: float) -> Animation | None:
    """None for a file of another type."""
    try:
        with path.open("rb", buffering=0) as file:
            header = file.read(12)
            if (header[:4], header[8:]) != (b"RIFF", b"WEBP"):
                return None
            file.seek(0)
            content = file.readall()
    except OSError as error:
        raise ReadFailed.of(error) from error
    # Pillow tells a frame's duration only once it has decoded it, so they are read from the chunks (RFC 9649).
    width, height, seconds, durations = 0, 0, 0.0, []
    for name, start in _chunks(content):
        if name == b"VP8X":
            width, height = (1 + int.from_bytes(content[at : at + 3], "little") for at in (start + 4, start + 7))
            limits.check_size(width, height)
        elif name == b"ANMF":
            milliseconds = int.from_bytes(content[start + 12 : start + 15], "little")
            durations.append((milliseconds if milliseconds > _TOO_SHORT_MS else _INSTEAD_MS) / 1000)
            limits.check_length(round(seconds := seconds + durations[-1], 3), max_seconds)
    if not durations:
        raise BadFootage("it is a still picture")
    limits.check_work(len(durations), width, height, max_seconds)
    return Animation(content, durations)


def _chunks(content: bytes) -> Iterator[tuple[bytes, int]]:
    """Each one's name, and where its data start."""
    position, end = 12, 8 + int.from_bytes(content[4:8], "little")
    if end > len(content):
        raise BadFootage(_CUT_SHORT)
    while position + 8 <= end:
        name, size = struct.unpack_from("<4sI", content, position)
        yield name, position + 8
        position += 8 + size + size % 2
