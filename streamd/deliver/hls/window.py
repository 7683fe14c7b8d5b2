"""The live window of segments and parts, and the rules of blocking requests. No I/O and no clock.

The rules are those of draft-pantos-hls-rfc8216bis-22. A segment is a GOP, or more than one after an early cut.
"""

import math
from collections import deque
from dataclasses import dataclass, field
from itertools import accumulate, islice
from typing import NamedTuple

from streamd.media.format import part_frames
from streamd.media.subtitles import Cue

TARGET_DURATION = 1
LEAST_SEGMENTS = 6
"""Apple's rule for a live playlist."""
SEGMENTS_LISTED = 12
SEGMENTS_KEPT = 3 * SEGMENTS_LISTED + 2
"""A segment must be served for its own duration plus the longest playlist's, though GOPs may be half as long as it."""
LEAST_LISTED_SECONDS, LEAST_KEPT_SECONDS = SEGMENTS_LISTED // 2, SEGMENTS_KEPT // 2
"""After many cuts, those counts alone would span too little."""


class Part(NamedTuple):
    number: int
    """Rises by one through the run, so that the next part's name is known whatever segment it will be in."""
    first_frame: int
    frames: int
    data: tuple[bytes, ...]
    """One fragment for each rendition."""
    independent: bool
    ends_segment: bool
    subtitles: tuple[Cue, ...] = ()


@dataclass
class Segment:
    sequence: int
    date: float
    parts: list[Part] = field(default_factory=list)
    whole: bool = False
    """Set with its last part, or ExoPlayer would fetch the hinted part twice. A cut may show that only later."""

    @property
    def frames(self) -> int:
        return sum(part.frames for part in self.parts)


class Window:
    def __init__(self, fps: int, discontinuity: int, first_sequence: int) -> None:
        self.fps = fps
        self.discontinuity = discontinuity
        self.first_sequence = first_sequence
        self.segments: deque[Segment] = deque()
        self.parts: dict[int, Part] = {}
        self.next_number = 0
        self._listed = 0

    @property
    def playable(self) -> bool:
        totals = accumulate(segment.frames for segment in self.segments if segment.whole)
        return any(frames >= 3 * TARGET_DURATION * self.fps for frames in islice(totals, LEAST_SEGMENTS - 1, None))

    @property
    def listed(self) -> list[Segment]:
        return list(self.segments)[-self._listed :]

    @property
    def next_part(self) -> tuple[int, int]:
        """The sequence number and index of the next part, unless a cut comes."""
        if not self.segments:
            return self.first_sequence, 0
        last = self.segments[-1]
        return (last.sequence + 1, 0) if last.whole else (last.sequence, len(last.parts))

    def add(self, segment: Segment, part: Part) -> None:
        """Publish a part. A segment enters the window with its first."""
        if not segment.parts:
            if self.segments and segment.sequence != self.segments[-1].sequence + 1:
                self._forget(len(self.segments))  # A playlist cannot express a hole in its numbering.
            if self.segments:
                self.segments[-1].whole = True
            self.segments.append(segment)
            self._listed = self._newest(SEGMENTS_LISTED, LEAST_LISTED_SECONDS)
            self._forget(len(self.segments) - self._newest(SEGMENTS_KEPT, LEAST_KEPT_SECONDS))
        segment.parts.append(part)
        segment.whole = part.ends_segment
        self.parts[part.number], self.next_number = part, part.number + 1

    def _forget(self, count: int) -> None:
        for _ in range(count):
            for part in self.segments.popleft().parts:
                del self.parts[part.number]

    def _newest(self, count: int, seconds: int) -> int:
        """How many segments, from the newest back, are both that many and that long. The newest has only begun."""
        frames = 0
        for found, segment in enumerate(islice(reversed(self.segments), 1, None), 2):
            frames += segment.frames
            if found >= count and frames >= seconds * self.fps:
                return found
        return len(self.segments)

    def segment(self, sequence: int) -> Segment | None:
        index = sequence - self.segments[0].sequence if self.segments else -1
        return self.segments[index] if 0 <= index < len(self.segments) else None

    def has(self, sequence: int, part: int | None) -> bool:
        """Whether a playlist request that blocks on this segment, or this part of it, can be answered."""
        if part is None:
            return bool(self.segments) and sequence < self.next_part[0]
        segment = self.segment(sequence)
        if segment and segment.whole and part >= len(segment.parts):
            sequence, part = sequence + 1, 0
        return (sequence, part) < self.next_part

    def too_far_ahead(self, sequence: int, part: int | None) -> bool:
        last = self.segments[-1]
        if sequence > last.sequence + 2:
            return True
        limit = math.ceil(3 * self.fps / part_frames(self.fps))
        published = len(last.parts) if sequence == last.sequence else 0
        return part is not None and sequence >= last.sequence and part - (published - 1) > limit
