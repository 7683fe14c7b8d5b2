"""The subtitles of a segment or a part, as WebVTT."""

import html
from collections.abc import Sequence
from dataclasses import replace

from streamd.deliver.hls.window import Part
from streamd.media.subtitles import Cue

_MPEG_CLOCK, _MPEG_WRAP = 90_000, 2**33


def webvtt(parts: Sequence[Part], fps: int) -> bytes:
    """A line that lasts longer is repeated in each file, because a cut may end it sooner than planned."""
    start = parts[0].first_frame / fps
    # Cue times are those of the media, so that a player which ignores the map shows them rightly too.
    lines = ["WEBVTT", f"X-TIMESTAMP-MAP=MPEGTS:{round(start * _MPEG_CLOCK) % _MPEG_WRAP},LOCAL:{_time(start)}", ""]
    for cue in _joined(parts, fps):
        voice = f"<v {html.escape(cue.speaker, quote=False)}>" if cue.speaker else ""
        lines += [f"{_time(cue.start)} --> {_time(cue.end)}", voice + html.escape(cue.text, False), ""]
    return "\n".join([*lines, ""]).encode()


def _joined(parts: Sequence[Part], fps: int) -> list[Cue]:
    """On the timeline, with a line that runs through several parts as one cue."""
    cues: list[Cue] = []
    for part in parts:
        for cue in part.subtitles:
            start, end = part.first_frame / fps + cue.start, part.first_frame / fps + cue.end
            if cues and (cues[-1].text, cues[-1].speaker) == (cue.text, cue.speaker) and start - cues[-1].end < 0.002:
                start = cues.pop().start
            cues.append(replace(cue, start=start, end=end))
    return cues


def _time(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
