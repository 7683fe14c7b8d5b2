"""Gathers committed chunks into the parts of segments."""

import itertools
from collections import deque
from collections.abc import Iterator

from streamd.deliver.hls import fmp4
from streamd.deliver.hls.window import Part, Segment
from streamd.media.format import Format, least_segment_frames, part_frames
from streamd.media.subtitles import cues_within
from streamd.playout.chunks import split_into_parts
from streamd.playout.feed import Chunk
from streamd.playout.sound import SoundPacket

DuePart = tuple[float, Segment, Part]
"""With its first frame's air time."""


class PartBuilder:
    def __init__(self, format: Format) -> None:
        self._format = format
        self._sound: deque[SoundPacket] = deque()
        self._numbers = itertools.count()
        self._segment = Segment(0, 0)
        self._segment_frames = 0
        """Of its parts that are built. 0 once it has ended."""
        self._gop: Chunk | None = None
        """The first chunk of the GOP that is being divided."""
        self._video: list[list[bytes]] = [[]]
        """That GOP's frames so far, for each rendition."""
        self._spans: deque[range] = deque()
        """Its parts that are still to be built."""

    def add(self, chunk: Chunk) -> Iterator[DuePart]:
        """The parts that the chunk completes. Sound that the encoder has not yet let out joins a later part."""
        self._sound.extend(chunk.aac)
        if chunk.starts_gop:
            if self._spans and (rest := range(self._spans[0].start, len(self._video[0]))):
                yield self._part(rest, chunk, ends_gop=True)  # A cut came within it. Such a last part may be short.
            self._begin_gop(chunk)
        for held, frames in zip(self._video, chunk.video, strict=True):
            held += frames
        while self._spans and self._spans[0].stop <= len(self._video[0]):
            yield self._part(self._spans.popleft(), chunk, ends_gop=not self._spans)

    def _begin_gop(self, chunk: Chunk) -> None:
        last, fps = self._gop, self._format.fps
        follows = last and (last.sequence + 1, last.first_frame + len(self._video[0])) == (
            chunk.sequence,
            chunk.first_frame,
        )
        if not (follows and 0 < self._segment_frames < least_segment_frames(fps)):
            sequence = self._segment.sequence + 1 if follows else chunk.sequence
            self._segment, self._segment_frames = Segment(sequence, chunk.programme_date), 0
        self._gop, self._video = chunk, [[] for _ in chunk.video]
        self._spans = deque(split_into_parts(chunk.frames + chunk.frames_after, fps))

    def _part(self, span: range, latest: Chunk, *, ends_gop: bool) -> DuePart:
        assert self._gop
        fps, first, sound = self._format.fps, self._gop.first_frame + span.start, []
        while self._sound and self._sound[0].pts < (first + len(span)) * self._format.samples_per_frame:
            sound.append(self._sound.popleft())
        number, independent = next(self._numbers), span.start == 0
        fragments = tuple(
            fmp4.fragment(number + 1, first, fps, frames[span.start : span.stop], sound, keyframe=independent)
            for frames in self._video
        )
        self._segment_frames += len(span)
        must_be_last = not independent and len(span) < part_frames(fps)
        if ends_segment := must_be_last or (ends_gop and self._segment_frames >= least_segment_frames(fps)):
            self._segment_frames = 0
        subtitles = cues_within(self._gop.subtitles, span.start / fps, span.stop / fps)
        part = Part(number, first, len(span), fragments, independent, ends_segment, subtitles)
        return latest.air_time + (first - latest.first_frame) / fps, self._segment, part
