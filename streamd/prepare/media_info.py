"""What a video file's packets say about it, without decoding them."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Stream

from streamd.media.demux import packets
from streamd.prepare import limits
from streamd.prepare.container import main_track, opened
from streamd.prepare.errors import BadFootage

# Playlist formats (HLS, DASH, concat) are left out: they would make FFmpeg open whatever they name.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,mxf,gif,apng"
_SHORTFALL_SECONDS = 0.5
_STEP_BACK_SECONDS, _STEP_AHEAD_SECONDS = 0.25, 3600
_MOST_PARTS = 10_000


@dataclass(frozen=True)
class MediaInfo:
    seconds: float
    frame_seconds: float
    pixel_aspect: float
    video_index: int
    sound_index: int | None
    probed_pixels: int
    skipped_packets: int
    """Those of the picture that come before its first keyframe."""
    shifts: tuple[float, ...]
    """What to add to the file's times to get the clip's, in each part of a file that was joined from several."""
    notes: tuple[str, ...]
    """For the log: what will not air as it is in the file."""


class Joints:
    """Finds where one track's timestamps start anew, as they do in recordings that were joined end to end."""

    def __init__(self, container: InputContainer) -> None:
        self._possible = bool(Flags(container.format.flags) & Flags.ts_discont)
        self._last: float | None = None

    def is_at(self, packet: "av.Packet[Stream]") -> bool:
        if not self._possible or packet.dts is None or packet.pos is None:
            return False
        last, self._last = self._last, float(packet.dts * packet.time_base)
        return last is not None and not -_STEP_BACK_SECONDS < self._last - last < _STEP_AHEAD_SECONDS


@dataclass
class _Part:
    first: float = math.inf
    keyframe: float | None = None
    start: float = math.inf
    end: float = -math.inf

    def add(self, time: float, duration: float, packet: "av.Packet[Stream]") -> None:
        """No picture before the first keyframe can be shown. A part without a marked one is taken whole."""
        if packet.is_keyframe and self.keyframe is None:
            self.keyframe, self.start, self.end = time, math.inf, -math.inf
        if not packet.is_discard:
            self.first = min(self.first, time)
            if self.keyframe is None or time >= self.keyframe:
                self.start, self.end = min(self.start, time), max(self.end, time + duration)

    @property
    def seconds(self) -> float:
        return max(0, self.end - self.start)


@contextlib.contextmanager
def video_file(path: Path, probed_pixels: int) -> Iterator[InputContainer]:
    """As it opens a file, FFmpeg decodes from every track whose pictures are within `probed_pixels`. With 0, none."""
    options = {"max_pixels": str(probed_pixels)} if probed_pixels else {"codec_whitelist": "none"}
    with contextlib.ExitStack() as stack:
        try:
            container = stack.enter_context(opened(path, _FORMATS, options))
        except av.MemoryError:
            raise
        except av.FFmpegError as error:
            raise BadFootage("it is not a video file, or is cut short") from error
        yield container


def read_media_info(path: Path, max_seconds: float) -> MediaInfo:
    probed_pixels = _pixels_to_probe(path)
    with video_file(path, probed_pixels) as container:
        video = _video_track(container)
        frame_seconds = 1 / float(video.guessed_rate or video.average_rate or 24)
        parts, joints, with_packets = [_Part()], Joints(container), set()
        frames, damaged, skipped, earlier_seconds, last_of_any = 0, 0, None, 0.0, 0.0
        for packet in packets(container):
            if not packet.size:
                continue
            with_packets.add(packet.stream_index)
            if is_picture := packet.stream_index == video.index:
                skipped = frames if skipped is None and packet.is_keyframe else skipped
                frames += 1
            if (stamp := packet.dts if packet.pts is None else packet.pts) is None:
                continue
            damaged += packet.is_corrupt
            time, duration = float(stamp * packet.time_base), float((packet.duration or 0) * packet.time_base)
            last_of_any = max(last_of_any, time + duration)
            if is_picture:
                if joints.is_at(packet):
                    earlier_seconds += parts[-1].seconds
                    parts.append(_Part())
                parts[-1].add(time, duration or frame_seconds, packet)
                limits.check_length(earlier_seconds + parts[-1].seconds, max_seconds)
                if len(parts) > _MOST_PARTS:
                    raise BadFootage("its timestamps are damaged")
        # At a joint, each track's packet counter starts anew, which FFmpeg takes for damage.
        if damaged > (len(parts) - 1) * len(with_packets):
            raise BadFootage("it is cut short or damaged")
        if not all(part.seconds for part in parts):
            raise BadFootage("it has no pictures")
        # Timestamps that wrap around, as MPEG-TS's do every 26 hours, start below zero.
        last_of_any -= min(0, container.start_time or 0) / av.time_base
        if last_of_any < (stated := (container.duration or 0) / av.time_base) - _SHORTFALL_SECONDS:
            raise BadFootage(f"it is cut short: {last_of_any:.1f} s of {stated:.1f} s are there")
        limits.check_work(frames, video.width, video.height, max_seconds)
        seconds, shifts = 0.0, []
        for part in parts:
            shifts.append(seconds - part.start)
            seconds += part.seconds
        lost = sum(part.start - part.first for part in parts)
        return MediaInfo(
            seconds,
            frame_seconds,
            float(video.sample_aspect_ratio or 1),
            video.index,
            _sound_index([track for track in container.streams.audio if track.index in with_packets]),
            probed_pixels,
            skipped or 0,
            tuple(shifts),
            (f"it starts between keyframes, so {lost:.2f} s are left out",) if lost else (),
        )


def _pixels_to_probe(path: Path) -> int:
    """The tracks share one budget, since FFmpeg holds a decoder for each of them at once."""
    with video_file(path, 0) as container:
        videos = container.streams.video
        if (tracks := len(videos) + len(container.streams.audio)) > limits.MAX_TRACKS:
            raise BadFootage(f"it has {tracks} tracks of picture and sound; keep at most {limits.MAX_TRACKS}")
        share = min(limits.MAX_PIXELS, 2 * limits.MAX_PIXELS // max(1, len(videos)))
        if video := main_track(videos):
            limits.check_size(video.width, video.height)
            if video.width * video.height > share:
                raise BadFootage(f"it has {len(videos)} video tracks, too many at {video.width}x{video.height}")
        return share


def _video_track(container: InputContainer) -> av.VideoStream:
    if not main_track(container.streams.video):
        raise BadFootage("it has no video track that can be decoded")
    if not (video := main_track(track for track in container.streams.video if track.codec_context and track.width)):
        raise BadFootage("its pictures are damaged, or larger than 8192x4352")
    limits.check_size(video.width, video.height)
    return video


def _sound_index(tracks: list[av.AudioStream]) -> int | None:
    if track := main_track(tracks):
        return track.index
    if tracks:
        raise BadFootage("its sound is in a format that cannot be decoded; convert it to AAC")
    return None
