"""The two framings, on any units and on damaged frames."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamd.media import h264


def escaped(header, body):
    """As an encoder writes a unit: no start code inside it, and a stop bit at its end."""
    return re.sub(rb"\0\0(?=[\0-\3])", b"\0\0\3", bytes([header]) + bytes(body) + b"\x80")


UNIT = st.builds(escaped, st.sampled_from([0x41, 0x65, 0x06, 0x67, 0x68]), st.lists(st.sampled_from([0, 0, 1, 3, 255])))
UNITS = st.lists(UNIT, min_size=1, max_size=6)
NEAR_FRAMES = st.lists(st.sampled_from([b"\0", b"\1", b"\0\0\0\0", b"\0\0\0\1", b"\0\0\0\2", b"\x67", b"\x68"])).map(
    b"".join
)


@given(UNITS, st.data())
def test_units_survive_either_start_code_and_any_padding_less_the_sei(units, data):
    packet = b"".join(bytes(data.draw(st.integers(0, 5))) + b"\0\0\1" + unit for unit in units) + bytes(2)
    kept = [unit for unit in units if unit[0] != 0x06]
    frame = h264.from_annex_b(packet)
    assert list(h264.nal_units(frame)) == kept
    assert h264.to_annex_b(frame) == b"".join(b"\0\0\0\1" + unit for unit in kept)


@given(UNITS, st.data())
def test_a_frame_that_is_cut_is_whole_only_between_units(units, data):
    frame = h264.length_prefixed(units)
    cut = data.draw(st.integers(0, len(frame)))
    ends = {len(h264.length_prefixed(units[: count + 1])) for count in range(len(units))}
    assert h264.is_whole(frame[:cut]) == (cut in ends)


@given(st.one_of(NEAR_FRAMES, st.binary(), UNITS.map(h264.length_prefixed)).filter(bool))
def test_any_bytes_are_read_exactly_or_refused(frame):
    if h264.is_whole(frame):
        assert h264.length_prefixed(h264.nal_units(frame)) == frame
    else:
        with pytest.raises(ValueError, match="do not add up"):
            h264.to_annex_b(frame)


@given(UNITS)
def test_parameter_sets_are_found_or_their_lack_is_named(units):
    frame = h264.length_prefixed(units)
    if {0x67, 0x68} <= {unit[0] for unit in units}:
        assert [(unit[0], unit in units) for unit in h264.parameter_sets(frame)] == [(0x67, True), (0x68, True)]
    else:
        with pytest.raises(ValueError, match="lacks its parameter sets"):
            h264.parameter_sets(frame)
