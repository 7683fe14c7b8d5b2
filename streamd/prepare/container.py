"""Opens a file that may be anything, tells a failed read from bad content, and picks the tracks to air."""

import contextlib
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from streamd.prepare.errors import ReadFailed

_BUFFER_BYTES = 1 << 17
_SIDE_TRACK = Disposition.hearing_impaired | Disposition.visual_impaired | Disposition.comment

Track = TypeVar("Track", bound=Stream)


class _Reader:
    """FFmpeg takes some failed reads for the end of the file and others for damage, so the failure is kept here."""

    def __init__(self, file: io.FileIO) -> None:
        self.name = os.fsencode(file.name).decode(errors="replace")
        self.failure: OSError | None = None
        self._file = file
        self._size = os.fstat(file.fileno()).st_size
        self._position = 0

    def read(self, count: int) -> bytes:
        if self.failure or not 0 <= self._position < self._size:
            return b""
        try:
            data = os.pread(self._file.fileno(), count, self._position)
        except OSError as error:
            self.failure = error
            return b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def tell(self) -> int:
        return self._position


@contextlib.contextmanager
def opened(path: Path, formats: str, options: Mapping[str, str] | None = None) -> Iterator[InputContainer]:
    """Raises ReadFailed if any read has failed, whatever the block made of that. No other file or URL is opened."""
    settings = {"format_whitelist": formats, "protocol_whitelist": "none", **(options or {})}
    with contextlib.ExitStack() as stack:
        try:
            reader = _Reader(stack.enter_context(io.FileIO(path)))
        except OSError as error:
            raise ReadFailed.of(error) from error
        try:
            with av.open(reader, "r", options=settings, metadata_errors="replace", buffer_size=_BUFFER_BYTES) as file:
                yield file
        except Exception:
            if not reader.failure:
                raise
        if reader.failure:
            raise ReadFailed.of(reader.failure) from reader.failure


def main_track(tracks: Iterable[Track]) -> Track | None:
    """Of those that can be decoded, the default or else the first. FFmpeg's own choice goes by the bit rate."""

    def rank(track: Track) -> tuple[bool, bool, int]:
        return not track.disposition & Disposition.default, bool(track.disposition & _SIDE_TRACK), track.index

    usable = (track for track in tracks if track.codec_context and not track.disposition & Disposition.attached_pic)
    return min(usable, key=rank, default=None)
