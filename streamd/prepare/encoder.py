"""H.264 for a channel in which any GOP can follow any other."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice

import av
from av.video.frame import PictureType
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc, Interpolation, VideoReformatter

from streamd.media import h264
from streamd.media.format import RATE_BUFFER_SECONDS, Format, Rendition, part_frames, split_into_gops
from streamd.prepare.picture import SMPTE170M

# H.264 Table A-1: level, macroblocks a second, macroblocks a frame, kb/s.
_LEVELS = (
    ("3.1", 108_000, 3600, 14_000),
    ("3.2", 216_000, 5120, 20_000),
    ("4.0", 245_760, 8192, 20_000),
    ("4.2", 522_240, 8704, 50_000),
    ("5.0", 589_824, 22_080, 135_000),
    ("5.1", 983_040, 36_864, 240_000),
    ("5.2", 2_073_600, 36_864, 240_000),
)
# Each frame thread delays the first GOP by a frame and holds its own pictures.
_MOST_THREADS = 8
# These leave a preset no say in the SPS. B-frames would break WebRTC, and a cut within a GOP.
_PROFILE_PARAMETERS = {"baseline": "", "high": ":bframes=0:ref=1:weightp=0:cabac=1:8x8dct=1"}
# With one reference and no weighted prediction, its parameter sets are the default preset's, in either profile.
# Its lookahead would save a further tenth of the bits, but hold 60 MB.
_SLOW_PRESET, _SLOW_PARAMETERS = "faster", ":ref=1:weightp=0:rc-lookahead=0:sync-lookahead=0"
_SLOW_CRF_STEP = -2
"""It then looks as good as the default preset."""

Pictures = tuple[tuple[bytes, ...], ...]
"""A GOP's frames, for each rendition."""


@dataclass
class _PlannedGop:
    frames: int
    held: av.VideoFrame | None = None
    """Its frame, if it shows only one."""
    pictures: Pictures = ()


def level_for(rendition: Rendition, fps: int) -> str:
    blocks = -(-rendition.width // 16) * -(-rendition.height // 16)
    fitting = (
        name
        for name, per_second, per_frame, kbps in _LEVELS
        if blocks * fps <= per_second and blocks <= per_frame and rendition.max_kbps <= kbps
    )
    return next(fitting, "6.0")


def live_options(format: Format, rendition: Rendition, seconds: float, *, slow: bool = False) -> dict[str, str]:
    """`stitchable` keeps the SPS and PPS independent of the content."""
    # Each clip starts with a full buffer, which would take a clip of so many seconds past the cap.
    rate = rendition.max_kbps * seconds / (seconds + RATE_BUFFER_SECONDS)
    parameters = "stitchable=1:keyint=infinite:scenecut=0:repeat-headers=1" + _PROFILE_PARAMETERS[format.profile]
    return {
        "preset": _SLOW_PRESET if slow else format.preset,
        "crf": str(format.crf + _SLOW_CRF_STEP * slow),
        "profile": format.profile,
        "level": level_for(rendition, format.fps),
        "maxrate": f"{rate:.0f}k",
        "bufsize": f"{rendition.max_kbps * RATE_BUFFER_SECONDS:.0f}k",
        "forced-idr": "1",
        "x264-params": parameters + (_SLOW_PARAMETERS if slow else ""),
    }


class Encoder:
    """One x264 instance."""

    def __init__(self, width: int, height: int, fps: int, options: Mapping[str, str]) -> None:
        context = av.CodecContext.create("libx264", "w")
        assert isinstance(context, av.VideoCodecContext)
        context.width, context.height, context.pix_fmt = width, height, "yuv420p"
        context.framerate, context.time_base = Fraction(fps), Fraction(1, fps)
        context.sample_aspect_ratio = Fraction(1)
        context.colorspace, context.color_range = SMPTE170M, ColorRange.MPEG
        context.color_primaries, context.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        context.thread_type = "FRAME"
        context.thread_count = min((os.cpu_count() or 1) * 3 // 2, _MOST_THREADS)
        context.options = dict(options)
        self._context = context
        self._scaler = VideoReformatter()
        self._count = 0

    def encode(self, frame: av.VideoFrame, *, keyframe: bool = False) -> list[bytes]:
        """The frames that this one lets out of the encoder, length-prefixed."""
        context = self._context
        if (frame.width, frame.height) != (context.width, context.height):
            frame = self._scaler.reformat(
                frame, context.width, context.height, interpolation=Interpolation.BICUBIC, threads=1
            )
        frame.pts, frame.time_base = self._count, context.time_base
        frame.pict_type = PictureType.I if keyframe else PictureType.NONE
        self._count += 1
        return [h264.from_annex_b(bytes(packet)) for packet in context.encode(frame)]

    def flush(self) -> list[bytes]:
        return [h264.from_annex_b(bytes(packet)) for packet in self._context.encode(None)]


def encode_gops(
    frames: Iterable[av.VideoFrame], count: int, format: Format, *, slow: bool = False, by_part: bool = False
) -> Iterator[Pictures]:
    """Encode `count` conformed frames, yielding each GOP, in every rendition, as soon as it is whole.

    With `by_part`, the start of a GOP is also yielded each time that it has grown by an HLS part's length.

    While one frame object is held, GOPs of the same length are alike, so only the first of them is encoded.
    """
    encoders = [
        Encoder(each.width, each.height, format.fps, live_options(format, each, count / format.fps, slow=slow))
        for each in format.renditions
    ]
    encoded: list[deque[bytes]] = [deque() for _ in encoders]
    pending: deque[_PlannedGop] = deque()
    source, previous = iter(frames), None

    def whole_gops() -> Iterator[Pictures]:
        while pending and (pending[0].pictures or all(len(queue) >= pending[0].frames for queue in encoded)):
            gop = pending.popleft()
            gop.pictures = gop.pictures or tuple(tuple(q.popleft() for _ in range(gop.frames)) for q in encoded)
            yield gop.pictures

    for span in split_into_gops(count, format.fps):
        upcoming: Iterator[av.VideoFrame] = islice(source, len(span))
        if previous and previous.held and previous.frames == len(span):
            taken = _take_while_held(upcoming, previous.held)
            if len(taken) == len(span) and taken[-1] is previous.held:
                pending.append(previous)
                yield from whole_gops()
                continue
            upcoming = chain(taken, upcoming)
        pending.append(previous := _PlannedGop(len(span)))
        for index, frame in enumerate(upcoming):
            previous.held = frame if index == 0 or frame is previous.held else None
            for encoder, queue in zip(encoders, encoded, strict=True):
                queue.extend(encoder.encode(frame, keyframe=index == 0))
            yield from whole_gops()
            if by_part and (ready := min(map(len, encoded))) and not ready % part_frames(format.fps):
                yield tuple(tuple(islice(queue, ready)) for queue in encoded)
    for encoder, queue in zip(encoders, encoded, strict=True):
        queue.extend(encoder.flush())
    yield from whole_gops()
    if pending:
        raise RuntimeError(f"the encoder was promised {count} frames and got fewer")


def _take_while_held(frames: Iterator[av.VideoFrame], held: av.VideoFrame) -> list[av.VideoFrame]:
    """With the first other frame, if one comes."""
    taken = []
    for frame in frames:
        taken.append(frame)
        if frame is not held:
            break
    return taken
