"""A clip file: MP4 with one H.264 track for each rendition and FLAC sound, which ordinary players open.

Sound is stored as one FLAC packet for each frame, so a GOP's sound is found by counting.
"""

import contextlib
import errno
import io
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path
from types import TracebackType
from typing import Self, TypeVar

import av
import numpy as np
from av.container import InputContainer

from streamd.core.clips import Clip
from streamd.media import h264
from streamd.media.demux import packets
from streamd.media.format import BYTES_PER_SAMPLE, SAMPLE_RATE, Format, Gop, Profile, split_into_gops

# Without these FFmpeg decodes a few frames of each file it opens, to learn what we know already.
_NO_PROBING = {"probesize": "32", "analyzeduration": "0", "codec_whitelist": "flac"}

T = TypeVar("T")


class DamagedClip(Exception):
    """A clip file was read whole, and does not hold what it should."""


@dataclass(frozen=True)
class Description:
    frames: int
    fps: int
    encoding: str
    profile: Profile
    tags: Mapping[str, str]


class ClipWriter:
    """Writes beside `path`, and renames the file into place only if the block ends well."""

    def __init__(self, path: Path, format: Format, tags: Mapping[str, str] | None = None) -> None:
        self.frames = 0
        self._path = path
        self._partial = path.with_suffix(".part")
        self._format = format
        self._container = av.open(str(self._partial), "w", format="mp4")
        self._container.metadata.update(tags or {})
        self._videos = [
            self._container.add_mux_stream("h264", rate=format.fps, width=r.width, height=r.height)
            for r in format.renditions
        ]
        options = {"frame_size": str(format.samples_per_frame), "compression_level": "2"}
        self._audio = self._container.add_stream("flac", SAMPLE_RATE, options, layout="stereo", format="s16")

    def __enter__(self) -> Self:
        return self

    def write(self, gop: Gop) -> None:
        for offset, renditions in enumerate(zip(*gop.video, strict=True)):
            for stream, frame in zip(self._videos, renditions, strict=True):
                packet: av.Packet[av.stream.Stream] = av.Packet(h264.to_annex_b(frame))
                packet.stream, packet.time_base = stream, Fraction(1, self._format.fps)
                packet.pts = packet.dts = self.frames + offset
                packet.duration, packet.is_keyframe = 1, offset == 0
                self._container.mux(packet)
        sound = av.AudioFrame.from_ndarray(np.frombuffer(gop.pcm, np.int16)[None], format="s16", layout="stereo")
        sound.sample_rate, sound.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
        sound.pts = self.frames * self._format.samples_per_frame
        self._container.mux(self._audio.encode(sound))
        self.frames += gop.frames

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if error is None:
                self._container.mux(self._audio.encode(None))
                self._container.close()
                with self._partial.open("rb") as file:
                    os.fsync(file.fileno())
                self._partial.rename(self._path)
        finally:
            with contextlib.suppress(av.FFmpegError):
                self._container.close()
            self._partial.unlink(missing_ok=True)


def read_gops(path: Path, clip: Clip, first: int, count: int) -> list[Gop]:
    """Up to `count` GOPs from GOP `first` on. Blocks, and decodes only the sound.

    Raises DamagedClip if the file holds invalid data, and OSError for any fault that may pass.
    """
    return _parse(path, lambda container: _gops(container, clip.gops[first : first + count], clip.fps))


def describe(path: Path) -> Description:
    """Blocks. What a clip file says of itself. Raises as `read_gops` does."""

    def parse(container: InputContainer) -> Description:
        video = container.streams.video[0]
        frames, fps = video.frames, round(video.average_rate or 0)
        (first,) = _gops(container, split_into_gops(frames, fps)[:1], fps)
        return Description(frames, fps, first.encoding, first.profile, dict(container.metadata))

    return _parse(path, parse)


def _parse(path: Path, parse: Callable[[InputContainer], T]) -> T:
    with contextlib.suppress(Exception), av.open(f"file:{path}", format="mp4", options=dict(_NO_PROBING)) as container:
        return parse(container)
    # FFmpeg reports some failed reads as invalid data, and some invalid data as EIO. Bytes in memory leave no doubt.
    try:
        content = io.BytesIO(path.read_bytes())
    except MemoryError:
        raise OSError(errno.ENOMEM, os.strerror(errno.ENOMEM)) from None
    try:
        with av.open(content, "r", format="mp4", options=dict(_NO_PROBING)) as container:
            return parse(container)
    except DamagedClip:
        raise
    except MemoryError:
        raise OSError(errno.ENOMEM, os.strerror(errno.ENOMEM)) from None
    except Exception as error:
        raise DamagedClip(getattr(error, "strerror", None) or "it is not laid out as a clip file") from error


def _gops(container: InputContainer, spans: Sequence[range], fps: int) -> list[Gop]:
    *videos, sound = _read_tracks(container, range(spans[0].start, spans[-1].stop), fps)
    tracks, pcm = [iter(video) for video in videos], iter(sound)
    gops = [
        Gop(tuple(tuple(islice(track, len(span))) for track in tracks), b"".join(islice(pcm, len(span))))
        for span in spans
    ]
    for gop, span in zip(gops, spans, strict=True):
        whole = all(len(frames) == len(span) and all(map(h264.is_whole, frames)) for frames in gop.video)
        if not whole or len(gop.pcm) != len(span) * SAMPLE_RATE // fps * BYTES_PER_SAMPLE:
            raise DamagedClip(f"frames {span.start} to {span.stop - 1} are not all there")
    return gops


def _read_tracks(container: InputContainer, wanted: range, fps: int) -> list[list[bytes]]:
    """For each track, one entry a frame: H.264 as it is, and sound as PCM."""
    video, audio = container.streams.video[0], container.streams.audio[0]
    assert video.time_base
    container.seek(round(Fraction(wanted.start, fps) / video.time_base), stream=video)
    tracks: list[list[bytes]] = [[] for _ in container.streams]
    for packet in packets(container):
        if packet.pts is None or round(packet.pts * packet.time_base * fps) not in wanted:
            continue
        if packet.stream is audio:
            tracks[-1] += (frame.to_ndarray().tobytes() for frame in audio.decode(packet))
        else:
            tracks[packet.stream_index].append(bytes(packet))
        if all(len(track) == len(wanted) for track in tracks):
            break
    return tracks
