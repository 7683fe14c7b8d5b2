"""How a clip is split into GOPs."""

from hypothesis import given
from hypothesis import strategies as st

from streamd.media.format import split_into_gops


def test_gops_are_near_equal():
    assert [len(gop) for gop in split_into_gops(124, 24)] == [21, 21, 21, 21, 20, 20]


@given(st.integers(12, 9000), st.sampled_from([24, 25, 30, 50, 60]))
def test_gops_cover_a_clip_and_last_at_most_a_second(frames, fps):
    gops = split_into_gops(frames, fps)
    assert [frame for gop in gops for frame in gop] == list(range(frames))
    assert max(map(len, gops)) <= min(fps, min(map(len, gops)) + 1)
