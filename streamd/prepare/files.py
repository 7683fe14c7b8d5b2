"""Reads a media file, which may be anything: cut short, not video at all, or made to point at other files."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer

from streamd.media.demux import packets
from streamd.prepare.errors import BadFootage

MAX_PIXELS = 8192 * 4352
# Playlist formats (HLS, DASH, concat) are left out: they would make FFmpeg open whatever they name.
_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,mxf,gif",
    "protocol_whitelist": "file",
    "max_pixels": str(MAX_PIXELS),
}
_SHORTFALL_SECONDS = 0.5
_UNSPECIFIED = 2


@dataclass(frozen=True)
class Survey:
    """What the packets say, without decoding any."""

    start: float
    seconds: float
    frame_seconds: float
    pixel_aspect: float


def survey(path: Path, max_seconds: float) -> Survey:
    with _open(path) as container:
        video = _video_stream(container)
        rate = video.guessed_rate or video.average_rate or 24
        frame_seconds = 1 / float(rate)
        stated = (container.duration or 0) / av.time_base
        if stated > max_seconds + _SHORTFALL_SECONDS:
            raise _too_long(max_seconds)
        start, end, last_of_any = float("inf"), float("-inf"), 0.0
        for packet in packets(container):
            stamp = packet.dts if packet.pts is None else packet.pts
            if not packet.size or stamp is None:
                continue
            if packet.is_corrupt:
                raise BadFootage("it is cut short or damaged")
            time, duration = float(stamp * packet.time_base), float((packet.duration or 0) * packet.time_base)
            last_of_any = max(last_of_any, time + duration)
            if packet.stream is video:
                if not packet.is_discard:
                    start, end = min(start, time), max(end, time + (duration or frame_seconds))
                if end - start > max_seconds:
                    raise _too_long(max_seconds)
        if end < start:
            raise BadFootage("it has no pictures")
        if last_of_any < stated - _SHORTFALL_SECONDS:
            raise BadFootage(f"it is cut short: {last_of_any:.1f} s of {stated:.1f} s are there")
        return Survey(start, end - start, frame_seconds, float(video.sample_aspect_ratio or 1))


def pictures(path: Path, survey: Survey) -> Iterator[tuple[float, av.VideoFrame]]:
    """Each frame, with its time from the start of the clip."""
    with _open(path) as container:
        video = _video_stream(container)
        video.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        video.codec_context.thread_count = 2
        video.thread_type = "AUTO"
        origin, time = None, -survey.frame_seconds
        stated_matrix = video.codec_context.colorspace
        for frame in chain.from_iterable(map(video.decode, packets(container, video))):
            if frame.colorspace == _UNSPECIFIED:
                frame.colorspace = stated_matrix  # Some decoders ignore what the container says.
            stamp = frame.best_effort_timestamp
            if stamp is None or video.time_base is None:
                time += survey.frame_seconds
            else:
                origin = stamp if origin is None else origin
                time = float((stamp - origin) * video.time_base)
            yield time, frame


def sound(path: Path, survey: Survey) -> Iterator[av.AudioFrame]:
    """The sound, timed from the first picture. A file without any yields nothing."""
    with _open(path) as container:
        audio = container.streams.best("audio")
        if not isinstance(audio, av.AudioStream):
            return
        for frame in chain.from_iterable(map(audio.decode, packets(container, audio))):
            if frame.pts is not None and frame.time_base:
                frame.pts -= round(survey.start / frame.time_base)
            yield frame


def _open(path: Path) -> InputContainer:
    if not path.stat().st_size:
        raise BadFootage("it is empty")
    try:
        return av.open(f"file:{path}", options=dict(_OPTIONS), metadata_errors="replace")
    except (av.InvalidDataError, av.ArgumentError, av.EOFError) as error:
        raise BadFootage("it is not a video file, or is cut short") from error


def _video_stream(container: InputContainer) -> av.VideoStream:
    video = container.streams.best("video")
    if not isinstance(video, av.VideoStream) or video.codec_context is None:
        raise BadFootage("it has no video track that can be decoded")
    if not 0 < video.width * video.height <= MAX_PIXELS:
        raise BadFootage("its pictures are damaged, or larger than 8192x4352")
    return video


def _too_long(max_seconds: float) -> BadFootage:
    return BadFootage(f"it is longer than {max_seconds:g} s; shorten it or raise prepare.max_clip_seconds")
