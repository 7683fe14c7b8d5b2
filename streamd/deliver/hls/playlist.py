"""Playlist text. Nothing that a user wrote goes into it."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from streamd.deliver.hls.window import TARGET_DURATION, Segment, Window
from streamd.media.format import RATE_BUFFER_SECONDS, SOUND_KBPS, Format, part_frames

MEDIA_PLAYLIST = "media.m3u8"
SUBTITLES = "subtitles"
"""The name of their rendition."""
PARTS_HELD_BACK = 3
PEAK = 1 + RATE_BUFFER_SECONDS / 2 / TARGET_DURATION
"""A hard clip's largest segment, against the cap. x264 spends about half of its buffer on a keyframe."""


def multivariant(format: Format, codecs: Sequence[str], subtitle_language: str | None = None) -> str:
    lines = ["#EXTM3U", "#EXT-X-VERSION:6", "#EXT-X-INDEPENDENT-SEGMENTS"]
    if subtitle_language:
        track = f'GROUP-ID="{SUBTITLES}",NAME="Subtitles",LANGUAGE="{subtitle_language}",DEFAULT=NO,AUTOSELECT=YES'
        lines.append(f'#EXT-X-MEDIA:TYPE=SUBTITLES,{track},URI="{SUBTITLES}/{MEDIA_PLAYLIST}"')
    for rendition, codec in zip(format.renditions, codecs, strict=True):
        average, peak = (round(share * rendition.max_kbps * 1000) + 1000 * SOUND_KBPS for share in (1, PEAK))
        attributes = (
            f"BANDWIDTH={peak},AVERAGE-BANDWIDTH={average}",
            f'CODECS="{codec}",RESOLUTION={rendition.width}x{rendition.height},FRAME-RATE={format.fps:.3f}',
            *([f'SUBTITLES="{SUBTITLES}"'] if subtitle_language else []),
        )
        lines += [f"#EXT-X-STREAM-INF:{','.join(attributes)}", f"{rendition.name}/{MEDIA_PLAYLIST}"]
    return "\n".join(lines) + "\n"


def media(window: Window, token: str, init_token: str | None, others: Sequence[str] = ()) -> str:
    """`token` is unique to this run, so that no cache can answer with another run's media.

    `init_token` stands for the contents of the initialisation segment. ffmpeg stops if a restart takes its name away.
    The subtitles have none. `others` are the names of the other renditions.
    """
    listed, fps, suffix = window.listed, window.fps, "m4s" if init_token else "vtt"
    part_target = math.ceil(part_frames(fps) / fps * 1e5) / 1e5
    lines = [
        "#EXTM3U",
        "#EXT-X-VERSION:6",
        f"#EXT-X-TARGETDURATION:{TARGET_DURATION}",
        f"#EXT-X-SERVER-CONTROL:CAN-BLOCK-RELOAD=YES,PART-HOLD-BACK={PARTS_HELD_BACK * part_target:.5f}",
        f"#EXT-X-PART-INF:PART-TARGET={part_target:.5f}",
        f"#EXT-X-MEDIA-SEQUENCE:{listed[0].sequence}",
        # A restart raises the count with no tag, as if that had been on a skipped segment. hls.js needs one or the
        # other to place the new segments, and VLC 3 stops at the tag.
        f"#EXT-X-DISCONTINUITY-SEQUENCE:{window.discontinuity}",
        *([f'#EXT-X-MAP:URI="{init_token}-init.mp4"'] if init_token else []),
    ]
    frames_to_edge = sum(segment.frames for segment in listed)
    for segment in listed:
        frames_to_edge -= segment.frames
        lines += _segment(segment, token, suffix, fps, with_parts=frames_to_edge < 3 * TARGET_DURATION * fps)
    lines.append(f'#EXT-X-PRELOAD-HINT:TYPE=PART,URI="{token}-part{window.next_number}.{suffix}"')
    edge = f"LAST-MSN={listed[-1].sequence},LAST-PART={len(listed[-1].parts) - 1}"
    lines += (f'#EXT-X-RENDITION-REPORT:URI="../{other}/{MEDIA_PLAYLIST}",{edge}' for other in others)
    return "\n".join(lines) + "\n"


def _segment(segment: Segment, token: str, suffix: str, fps: int, *, with_parts: bool) -> Iterator[str]:
    yield f"#EXT-X-PROGRAM-DATE-TIME:{datetime.fromtimestamp(segment.date, UTC).isoformat(timespec='milliseconds')}"
    for part in segment.parts if with_parts else ():
        uri, independent = f"{token}-part{part.number}.{suffix}", ",INDEPENDENT=YES" if part.independent else ""
        yield f'#EXT-X-PART:DURATION={part.frames / fps:.5f},URI="{uri}"{independent}'
    if segment.whole:
        yield f"#EXTINF:{segment.frames / fps:.5f},"
        yield f"{token}-{segment.sequence}.{suffix}"
