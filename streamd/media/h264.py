"""The two framings of H.264: start codes (Annex B), which encoders write, and length prefixes, which MP4 holds."""

from collections.abc import Iterable, Iterator

SEI, SPS, PPS, FILLER = 6, 7, 8, 12
HIGH_PROFILE = 100
"""As the second byte of an SPS."""


def nal_type(unit: bytes) -> int:
    return unit[0] & 0x1F


def nal_units(frame: bytes) -> Iterator[bytes]:
    """The NAL units of a length-prefixed frame. Raises ValueError where the prefixes do not add up."""
    position = 0
    while position < len(frame):
        start = position + 4
        position = start + int.from_bytes(frame[position:start])
        if not start < position <= len(frame):
            raise ValueError("an H.264 frame's length prefixes do not add up")
        yield frame[start:position]


def length_prefixed(units: Iterable[bytes]) -> bytes:
    return b"".join(piece for unit in units for piece in (len(unit).to_bytes(4), unit))


def from_annex_b(frame: bytes) -> bytes:
    """Reframe an encoder's packet. SEI goes: x264 only uses it to sign the first frame of each clip."""
    units = (unit.rstrip(b"\0") for unit in frame.split(b"\0\0\1"))
    return length_prefixed(unit for unit in units if unit and nal_type(unit) != SEI)


def to_annex_b(frame: bytes) -> bytes:
    return b"".join(piece for unit in nal_units(frame) for piece in (b"\0\0\0\1", unit))


def filler(size: int) -> bytes:
    """A length-prefixed unit of filler data, of that size in all. It is empty if no unit can be so small."""
    return length_prefixed([bytes([FILLER]) + b"\xff" * (size - 6) + b"\x80"]) if size >= 6 else b""


def parameter_sets(keyframe: bytes) -> tuple[bytes, bytes]:
    """The SPS and PPS that stand before an IDR. Raises ValueError if they do not."""
    by_type = {nal_type(unit): unit for unit in nal_units(keyframe)}
    if not {SPS, PPS} <= by_type.keys():
        raise ValueError("an H.264 keyframe lacks its parameter sets")
    return by_type[SPS], by_type[PPS]


def is_whole(frame: bytes) -> bool:
    """Whether the length prefixes add up, which they do not in a frame that a disk has damaged."""
    position = 0
    while position < len(frame) and (size := int.from_bytes(frame[position : position + 4])):
        position += 4 + size
    return position == len(frame) > 0
