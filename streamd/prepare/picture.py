"""Conforms pictures to the channel: frame rate, orientation, size and colour. YUV never passes through RGB."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby, repeat

from av import VideoFormat, VideoFrame
from av.video.reformatter import ColorRange, ColorTrc

from streamd.media.format import Format
from streamd.prepare.errors import BadFootage
from streamd.prepare.filters import filtered

SMPTE170M = 6
"""The channel's matrix, as H.273 numbers it. It is BT.601, so vLLM-Omni's pixels need no conversion."""
SHARPENING, ENLARGING = "unsharp=3:3:0.3", "lanczos+accurate_rnd"
"""For a clip that was generated small. docs/contributing/performance.md compares the scalers."""
MOST_CROP = 1.1
"""In multiples of 32, the sizes of one named ratio differ in shape by less than this."""
_MATRICES = {1: "bt709", 4: "fcc", 5: "smpte170m", SMPTE170M: "smpte170m", 7: "smpte240m", 9: "bt2020nc"}
_TURNS = {90: ["transpose=cclock"], 180: ["hflip", "vflip"], 270: ["transpose=clock"]}
_HDR = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
# Off the midpoint, so that timestamps rounded to milliseconds cannot make a 48 or 60 fps source drop frames unevenly.
_SAMPLE_AT = 0.45


def retime(timed_frames: Iterable[tuple[float, VideoFrame]], count: int, fps: int) -> Iterator[VideoFrame]:
    """Exactly `count` frames at `fps`: each is the source frame that a player would be showing at that time."""
    source = iter(timed_frames)
    upcoming = next(source, None)
    if upcoming is None:
        raise BadFootage("it has no pictures")
    showing = upcoming[1]
    for index in range(count):
        while upcoming and upcoming[0] <= (index + _SAMPLE_AT) / fps:
            showing, upcoming = upcoming[1], next(source, None)
        yield showing


@dataclass(frozen=True)
class _Traits:
    width: int
    height: int
    pixel_format: str
    matrix: str | None
    full_range: bool
    hdr: bool
    rotation: int
    interlaced: bool
    transparent: bool


def conform(
    frames: Iterable[VideoFrame],
    format: Format,
    pixel_aspect: float = 1,
    untagged_matrix: str = "bt601",
    *,
    fill: bool = False,
) -> Iterator[VideoFrame]:
    """The frames as the channel's yuv420p, letterboxed. Those that already conform pass untouched.

    With `fill`, small ones are sharpened, and those of nearly the channel's shape are cropped and not letterboxed.
    A frame that is given several times in a row is converted once, and comes out as one object that many times.
    """
    untagged = "smpte170m" if untagged_matrix == "bt601" else untagged_matrix

    def traits(frame: VideoFrame) -> _Traits:
        is_yuv = not (frame.format.is_rgb or frame.format.has_palette)
        return _Traits(
            frame.width,
            frame.height,
            frame.format.name,
            _MATRICES.get(frame.colorspace, untagged) if is_yuv else None,
            frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj"),
            frame.color_trc in _HDR,
            round(frame.rotation / 90) * 90 % 360,
            frame.interlaced_frame,
            may_be_transparent(frame.format),
        )

    repeats: deque[int] = deque()

    def distinct() -> Iterator[VideoFrame]:
        for index, (_, same) in enumerate(groupby(frames, id)):
            frame = next(same)
            frame.pts, frame.time_base = index, Fraction(1, format.fps)
            repeats.append(1 + sum(1 for _ in same))
            yield frame

    for alike, run in groupby(distinct(), traits):
        for frame in filtered(run, _filters(alike, format, pixel_aspect, fill=fill)):
            yield from repeat(frame, repeats.popleft())


def may_be_transparent(format: VideoFormat) -> bool:
    return format.has_palette or any(component.is_alpha for component in format.components)


def _filters(source: _Traits, format: Format, pixel_aspect: float, *, fill: bool) -> list[str]:
    filters = ["bwdif=mode=send_frame"] if source.interlaced else []
    if source.transparent:
        # Before scaling, which would mix the hidden colour into the edges.
        filters += ["premultiply=inplace=1", "setparams=alpha_mode=straight"]
    filters += _TURNS.get(source.rotation, [])
    size, aspect = (source.width, source.height), source.width * pixel_aspect / source.height
    if source.rotation in (90, 270):
        size, aspect = (source.height, source.width), 1 / aspect
    crops = fill and 1 / MOST_CROP <= aspect * format.height / format.width <= MOST_CROP
    fit = max if crops else min
    width = fit(format.width, max(2, 2 * round(format.height * aspect / 2)))
    height = fit(format.height, max(2, 2 * round(format.width / aspect / 2)))

    enlarges = fill and width > size[0]
    filters += [SHARPENING] if enlarges else []
    scale = f"scale={width}:{height}:flags={ENLARGING if enlarges else 'bicubic+accurate_rnd'}:out_range=tv"
    if source.hdr and source.matrix and source.width * source.height > width * height:
        # swscale would map the tones at the source's size, in 16-bit RGB.
        filters += [f"scale={width}:{height}:flags=bicubic+accurate_rnd", "format=yuv444p16"]
    if source.hdr or source.matrix is None:
        tone_map = ":out_primaries=bt709:out_transfer=bt709:intent=perceptual" if source.hdr else ""
        filters += [f"{scale}:out_color_matrix=smpte170m{tone_map}", "format=yuv420p"]
    else:
        if size != (width, height) or source.pixel_format != "yuv420p" or source.full_range:
            same_matrix = f"in_color_matrix={source.matrix}:out_color_matrix={source.matrix}"
            filters += [f"{scale}:in_range={'pc' if source.full_range else 'tv'}:{same_matrix}", "format=yuv420p"]
        if source.matrix != "smpte170m":
            # swscale would change the matrix by way of RGB, slowly and a little too dark.
            change = f"iall=bt709:all=bt709:ispace={source.matrix}:space=smpte170m:irange=tv:range=tv"
            filters.append(f"colorspace={change}:fast=1")
    if (width, height) != (format.width, format.height):
        filters.append(f"crop={format.width}:{format.height}" if crops else f"pad={format.width}:{format.height}:-1:-1")
    return filters
