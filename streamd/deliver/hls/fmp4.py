"""Fragmented MP4 (ISO/IEC 14496-12) for one H.264 and one AAC track. PyAV cannot cut a fragment on demand."""

import struct
from collections.abc import Sequence

from streamd.media import h264
from streamd.media.format import CHANNELS, SAMPLE_RATE, SOUND_KBPS, Rendition
from streamd.playout.sound import SoundPacket

VIDEO_TIMESCALE = 90_000
_VIDEO_TRACK, _SOUND_TRACK = 1, 2
_IDENTITY = struct.pack(">9I", 0x10000, 0, 0, 0, 0x10000, 0, 0, 0, 0x40000000)
_AAC_LC_48K_STEREO = b"\x11\x90"
_HIGH_EXTENSION = b"\xfd\xf8\xf8\x00"
"""What ISO/IEC 14496-15 adds to `avcC` for High: 4:2:0, 8-bit luma and chroma, and no SPS extensions."""
_SYNC_SAMPLE, _DEPENDENT_SAMPLE = 0x02000000, 0x01010000
_OFFSETS_FROM_MOOF = 0x020000
_RUN_HAS_OFFSET_DURATIONS_SIZES_FLAGS = 0x000701

_Sample = tuple[int, bytes, int]
"""Duration, data and flags."""


def codecs(keyframe: bytes) -> str:
    """The playlist's CODECS attribute."""
    sps, _ = h264.parameter_sets(keyframe)
    return f"avc1.{sps[1:4].hex()},mp4a.40.2"


def init_segment(rendition: Rendition, keyframe: bytes) -> bytes:
    header = _full(
        b"mvhd", struct.pack(">4IIH10x", 0, 0, 1000, 0, 0x10000, 0x100), _IDENTITY, bytes(24), (3).to_bytes(4)
    )
    video = _track(_VIDEO_TRACK, VIDEO_TIMESCALE, _avc1(rendition, keyframe), rendition)
    sound = _track(_SOUND_TRACK, SAMPLE_RATE, _mp4a(), None)
    extends = (_full(b"trex", struct.pack(">5I", track, 1, 0, 0, 0)) for track in (_VIDEO_TRACK, _SOUND_TRACK))
    return _box(b"ftyp", b"iso6", bytes(4), b"iso6mp41") + _box(b"moov", header, video, sound, _box(b"mvex", *extends))


def fragment(
    number: int, first_frame: int, fps: int, frames: Sequence[bytes], sound: Sequence[SoundPacket], *, keyframe: bool
) -> bytes:
    ticks = VIDEO_TIMESCALE // fps
    pictures = [
        (ticks, frame, _SYNC_SAMPLE if keyframe and index == 0 else _DEPENDENT_SAMPLE)
        for index, frame in enumerate(frames)
    ]
    runs: list[tuple[int, int, list[_Sample]]] = [(_VIDEO_TRACK, first_frame * ticks, pictures)]
    if sound:
        runs.append((_SOUND_TRACK, sound[0].pts, [(packet.samples, packet.data, _SYNC_SAMPLE) for packet in sound]))

    def moof(offset: int) -> bytes:
        tracks = []
        for track, start, samples in runs:
            tracks.append(_track_fragment(track, start, samples, offset))
            offset += sum(len(data) for _, data, _ in samples)
        return _box(b"moof", _full(b"mfhd", (number % 2**32).to_bytes(4)), *tracks)

    # The offsets count from the start of the moof, whose size does not depend on their values.
    return moof(len(moof(0)) + 8) + _box(b"mdat", *(data for _, _, samples in runs for _, data, _ in samples))


def _box(kind: bytes, *contents: bytes) -> bytes:
    return b"".join(((8 + sum(map(len, contents))).to_bytes(4), kind, *contents))


def _full(kind: bytes, *contents: bytes, version: int = 0, flags: int = 0) -> bytes:
    return _box(kind, (version << 24 | flags).to_bytes(4), *contents)


def _track_fragment(track: int, start: int, samples: Sequence[_Sample], offset: int) -> bytes:
    entries = (struct.pack(">3I", duration, len(data), flags) for duration, data, flags in samples)
    return _box(
        b"traf",
        _full(b"tfhd", track.to_bytes(4), flags=_OFFSETS_FROM_MOOF),
        _full(b"tfdt", start.to_bytes(8), version=1),
        _full(b"trun", struct.pack(">2I", len(samples), offset), *entries, flags=_RUN_HAS_OFFSET_DURATIONS_SIZES_FLAGS),
    )


def _track(track: int, timescale: int, description: bytes, picture: Rendition | None) -> bytes:
    size = struct.pack(">2I", picture.width << 16, picture.height << 16) if picture else bytes(8)
    volume = 0 if picture else 0x100
    tables = _box(
        b"stbl",
        _full(b"stsd", (1).to_bytes(4), description),
        *(_full(kind, bytes(4)) for kind in (b"stts", b"stsc", b"stco")),
        _full(b"stsz", bytes(8)),
    )
    media = _box(
        b"mdia",
        _full(b"mdhd", struct.pack(">4I2H", 0, 0, timescale, 0, 0x55C4, 0)),  # 0x55C4 is the language "und"
        _full(b"hdlr", bytes(4), b"vide" if picture else b"soun", bytes(13)),
        _box(
            b"minf",
            _full(b"vmhd", bytes(8), flags=1) if picture else _full(b"smhd", bytes(4)),
            _box(b"dinf", _full(b"dref", (1).to_bytes(4), _full(b"url ", flags=1))),
            tables,
        ),
    )
    return _box(b"trak", _full(b"tkhd", struct.pack(">8xI20xH2x", track, volume), _IDENTITY, size, flags=3), media)


def _avc1(rendition: Rendition, keyframe: bytes) -> bytes:
    sps, pps = h264.parameter_sets(keyframe)
    record = (b"\x01", sps[1:4], b"\xff\xe1", len(sps).to_bytes(2), sps, b"\x01", len(pps).to_bytes(2), pps)
    extension = _HIGH_EXTENSION if sps[1] == h264.HIGH_PROFILE else b""
    entry = struct.pack(">6xH16x2H2I4xH32xHh", 1, rendition.width, rendition.height, 72 << 16, 72 << 16, 1, 24, -1)
    # BT.709 primaries and transfer, the SMPTE 170M matrix, limited range: as the SPS says, for players that look here.
    colour = _box(b"colr", b"nclx", struct.pack(">3HB", 1, 1, 6, 0))
    return _box(b"avc1", entry, _box(b"avcC", *record, extension), colour)


def _mp4a() -> bytes:
    def descriptor(tag: int, *contents: bytes) -> bytes:
        return bytes((tag, sum(map(len, contents)))) + b"".join(contents)

    rates = struct.pack(">2I", 1000 * SOUND_KBPS, 1000 * SOUND_KBPS)
    decoder = descriptor(4, b"\x40\x15", bytes(3), rates, descriptor(5, _AAC_LC_48K_STEREO))
    stream = descriptor(3, bytes(3), decoder, descriptor(6, b"\x02"))
    return _box(b"mp4a", struct.pack(">6xH8x2H4xI", 1, CHANNELS, 16, SAMPLE_RATE << 16), _full(b"esds", stream))
