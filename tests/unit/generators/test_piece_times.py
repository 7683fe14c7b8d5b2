"""From which piece a clip may air."""

from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamd.generators.local.piece_times import IN_THE_ENCODER_SECONDS, Arrival, PieceTimes
from streamd.media.size import Size

SIZE = Size(672, 384)
H3_PIECES = [17] * 6 + [22]


def arrivals_of(frames, seconds):
    return [*map(Arrival, (total / 24 for total in accumulate(frames)), accumulate(seconds))]


def first_in_time(times, arrivals, has_all_sound=True):
    """How many pieces are then in hand, or None."""
    counts = range(1, len(arrivals) + 1)
    seconds = arrivals[-1].footage
    return next((n for n in counts if times.is_in_time(SIZE, arrivals[:n], seconds, has_all_sound=has_all_sound)), None)


def never_stalls(arrivals, count):
    begun = arrivals[count - 1].time
    later = pairwise(arrivals[count - 1 :])
    return all(after.time - begun <= before.footage - IN_THE_ENCODER_SECONDS for before, after in later)


@pytest.mark.parametrize(("piece_seconds", "count"), [(0.1, 2), (0.27, 2), (0.63, 3), (1.26, 5), (9, None)])
def test_h3s_pieces_air_sooner_the_quicker_they_come(piece_seconds, count):
    assert first_in_time(PieceTimes(124), arrivals_of(H3_PIECES, [piece_seconds] * 7)) == count


def test_sound_in_each_piece_needs_more_in_hand():
    assert first_in_time(PieceTimes(124), arrivals_of(H3_PIECES, [0.27] * 7), has_all_sound=False) == 3


@given(st.integers(1, 60), st.integers(2, 30), st.floats(0.01, 3), st.lists(st.floats(1, 1.24), min_size=30))
def test_a_steady_function_never_stalls(frames, pieces, pace, jitter):
    arrivals = arrivals_of([frames] * pieces, [pace * frames / 24 * factor for factor in jitter[:pieces]])
    assert not (count := first_in_time(PieceTimes(124), arrivals)) or never_stalls(arrivals, count)


@given(st.lists(st.tuples(st.integers(1, 60), st.floats(0, 3)), min_size=2, max_size=12))
def test_an_uneven_function_never_stalls_once_it_has_been_seen(pieces):
    times, arrivals = PieceTimes(124), arrivals_of(*zip(*pieces, strict=True))
    times.record(SIZE, [*arrivals, arrivals[-1]], 124)
    assert not (count := first_in_time(times, arrivals)) or never_stalls(arrivals, count)


def test_a_clip_in_halves_airs_from_the_first_once_that_is_known_to_be_safe():
    times, arrivals = PieceTimes(124), arrivals_of([62, 62], [4, 1])
    assert first_in_time(times, arrivals) is None
    times.record(SIZE, [*arrivals, arrivals[-1]], 124)
    assert first_in_time(times, arrivals) == 1


def test_a_length_is_expected_only_while_it_is_steady():
    times, expected = PieceTimes(124), []
    for frames in (124, 121, 121, 97, 124):
        times.record(SIZE, [], frames)
        expected.append(times.expected_frames)
    assert expected == [124, None, 121, None, None]
