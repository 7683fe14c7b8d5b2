"""Gathers committed chunks into the parts of segments."""

import itertools
from collections import deque
from collections.abc import Iterator

from streamd.deliver.hls import fmp4
from streamd.deliver.hls.window import Part, Segment
from streamd.media.format import Format
from streamd.playout.chunks import split_into_parts
from streamd.playout.feed import Chunk
from streamd.playout.sound import SoundPacket

DuePart = tuple[float, Segment, Part]
"""With its first frame's air time."""


class PartBuilder:
    def __init__(self, format: Format) -> None:
        self._format = format
        self._sound: deque[SoundPacket] = deque()
        self._fragment_numbers = itertools.count(1)
        self._segment = Segment(0, 0, 0)
        self._first_frame = 0
        self._video: list[list[bytes]] = [[]]
        """The frames of the segment so far, for each rendition."""
        self._spans: deque[range] = deque()
        """Its parts that are still to be built."""

    def add(self, chunk: Chunk) -> Iterator[DuePart]:
        """The parts that the chunk completes. Sound that the encoder has not yet let out joins a later part."""
        self._sound.extend(chunk.aac)
        if chunk.starts_gop:
            if self._spans and (rest := range(self._spans[0].start, len(self._video[0]))):
                self._segment.cut(rest.stop)
                yield self._part(rest, chunk)  # A cut came within it. The last part of a segment may be short.
            self._segment = Segment(
                chunk.sequence,
                chunk.programme_date,
                chunk.frames + chunk.frames_after,
                first_frame=chunk.first_frame,
                subtitles=chunk.subtitles,
            )
            self._first_frame, self._video = chunk.first_frame, [[] for _ in chunk.video]
            self._spans = deque(split_into_parts(self._segment.frames, self._format.fps))
        for held, frames in zip(self._video, chunk.video, strict=True):
            held += frames
        while self._spans and self._spans[0].stop <= len(self._video[0]):
            yield self._part(self._spans.popleft(), chunk)

    def _part(self, span: range, latest: Chunk) -> DuePart:
        fps, first, sound = self._format.fps, self._first_frame + span.start, []
        while self._sound and self._sound[0].pts < (first + len(span)) * self._format.samples_per_frame:
            sound.append(self._sound.popleft())
        number = next(self._fragment_numbers)
        fragments = (
            fmp4.fragment(number, first, fps, frames[span.start : span.stop], sound, keyframe=span.start == 0)
            for frames in self._video
        )
        return latest.air_time + (first - latest.first_frame) / fps, self._segment, Part(len(span), tuple(fragments))
