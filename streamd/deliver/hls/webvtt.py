"""The subtitles of a segment or a part, as WebVTT."""

import html

from streamd.deliver.hls.window import Segment
from streamd.media.subtitles import cues_within

_MPEG_CLOCK, _MPEG_WRAP = 90_000, 2**33


def webvtt(segment: Segment, fps: int, part: int | None = None) -> bytes:
    """A line that lasts longer is repeated in each file, because a cut may end it sooner than planned."""
    before = sum(each.frames for each in segment.parts[: part or 0])
    frames = segment.frames if part is None else segment.parts[part].frames
    start = (segment.first_frame + before) / fps
    # Cue times are those of the media, so that a player which ignores the map shows them rightly too.
    lines = ["WEBVTT", f"X-TIMESTAMP-MAP=MPEGTS:{round(start * _MPEG_CLOCK) % _MPEG_WRAP},LOCAL:{_time(start)}", ""]
    for cue in cues_within(segment.subtitles, before / fps, (before + frames) / fps):
        voice = f"<v {html.escape(cue.speaker, quote=False)}>" if cue.speaker else ""
        lines += [f"{_time(start + cue.start)} --> {_time(start + cue.end)}", voice + html.escape(cue.text, False), ""]
    return "\n".join([*lines, ""]).encode()


def _time(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
