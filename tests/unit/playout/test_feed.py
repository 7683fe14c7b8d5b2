"""Chunks, and what an output gets of them."""

from itertools import pairwise

import pytest

from streamd.media.format import part_frames
from streamd.playout.chunks import split_into_chunks, split_into_parts
from streamd.playout.feed import Chunk, Feed


def chunk(sequence, frames_before):
    return Chunk(sequence, 0, 0, 0, ((b"",),), (), frames_before=frames_before)


@pytest.mark.parametrize("fps", [12, 24, 25, 30, 50, 60])
def test_chunks_cover_a_gop_and_no_cut_waits_as_long_as_a_part(fps):
    for frames in range(fps // 2, fps + 1):
        chunks = split_into_chunks(frames, fps)
        assert [frame for span in chunks for frame in span] == list(range(frames))
        assert len(chunks[0]) >= fps / 10, "a run must not use more sequence numbers than a restart skips"
        assert max(map(len, chunks)) <= part_frames(fps)
        for earlier, later in pairwise(split_into_parts(frames, fps)):
            assert later.stop in {span.stop for span in chunks}, earlier


async def test_an_output_starts_at_a_keyframe():
    feed = Feed()
    with feed.subscribe("late", 2) as chunks:
        for place in ((0, 3), (0, 6), (1, 0)):
            feed.publish(chunk(*place))
        assert await chunks.get() == chunk(1, 0)


async def test_an_output_that_stops_reading_loses_old_gops_and_goes_on_at_a_keyframe():
    feed = Feed()
    with feed.subscribe("stuck", 2) as chunks:
        feed.publish(chunk(0, 0))
        await chunks.get()
        for place in [(0, 3), *((sequence, before) for sequence in range(1, 5) for before in (0, 3))]:
            feed.publish(chunk(*place))
        assert [await chunks.get() for _ in range(4)] == [chunk(3, 0), chunk(3, 3), chunk(4, 0), chunk(4, 3)]
    assert feed.dropped["stuck"] == 3
