"""RTP. A frame is cut into payloads once for all viewers; each viewer only adds its own 12-byte headers."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from aiortc.rtp import RtcpSdesPacket, RtcpSenderInfo, RtcpSourceInfo, RtcpSrPacket

from streamd.deliver.ticks import Tick
from streamd.media import h264
from streamd.media.format import SAMPLE_RATE

# Each session has its own keys, so all can share these.
VIDEO_SSRC, SOUND_SSRC, CNAME = 0x5D000001, 0x5D000002, "streamd"
VIDEO_CLOCK = 90_000
PAYLOAD_BYTES = 1160
"""With RTP, SRTP, TURN, UDP and IPv6 headers, this stays within the 1,280 bytes that every path carries."""
HISTORY_PACKETS = 1024
_FU_A = 28
_SECONDS_FROM_1900_TO_1970 = 2_208_988_800
_HEADER = struct.Struct(">BBHII")

Payload = tuple[int, bool, bytes]
"""Timestamp, marker bit and data."""


@dataclass(frozen=True)
class Burst:
    """One tick, for every viewer of a rendition. Timestamps are the timeline's own, so a page knows its frame."""

    keyframe: bool
    date: float
    video_timestamp: int
    sound_timestamp: int
    video: tuple[Payload, ...]
    sound: tuple[Payload, ...]


def packetise(tick: Tick, fps: int, rendition: int = 0) -> Burst:
    timestamp = tick.frame * VIDEO_CLOCK // fps % 2**32
    pieces = list(_h264_payloads(tick.pictures[rendition]))
    video = tuple((timestamp, index == len(pieces), piece) for index, piece in enumerate(pieces, 1))
    sound = tuple((packet.pts % 2**32, False, packet.data) for packet in tick.sound)
    return Burst(tick.keyframe, tick.date, timestamp, tick.frame * SAMPLE_RATE // fps % 2**32, video, sound)


def _h264_payloads(frame: bytes) -> Iterator[bytes]:
    """RFC 6184. Fragments are all full but the last, which lets the kernel send them in one call."""
    for unit in h264.nal_units(frame):
        if len(unit) <= PAYLOAD_BYTES:
            yield unit
            continue
        step = PAYLOAD_BYTES - 2
        for start in range(1, len(unit), step):
            edges = (0x80 if start == 1 else 0) | (0x40 if start + step >= len(unit) else 0)
            yield bytes((unit[0] & 0xE0 | _FU_A, edges | h264.nal_type(unit))) + unit[start : start + step]


class Track:
    """One viewer's numbering of one track. Frames that it skips leave no gap, so it does not ask for them."""

    def __init__(self, ssrc: int, payload_type: int) -> None:
        self._ssrc = ssrc
        self._payload_type = payload_type
        self._count = 0
        self._octets = 0
        self._forgotten = 0
        self._history: list[Payload] = [(0, False, b"")] * HISTORY_PACKETS

    def packets(self, payloads: Iterable[Payload]) -> list[bytes]:
        packets = []
        for payload in payloads:
            self._history[self._count % HISTORY_PACKETS] = payload
            packets.append(self._packet(self._count, payload))
            self._count += 1
            self._octets += len(payload[2])
        return packets

    def again(self, sequence: int) -> bytes | None:
        """A packet as it was sent, if it is recent enough."""
        age = (self._count - 1 - sequence) % 2**16
        if age >= min(self._count - self._forgotten, HISTORY_PACKETS):
            return None
        return self._packet(sequence, self._history[sequence % HISTORY_PACKETS])

    def forget(self) -> None:
        """Nothing that was sent so far is sent again."""
        self._forgotten = self._count

    def report(self, date: float, timestamp: int) -> bytes:
        """A sender report. It ties the timestamp to its air time, not to when it was sent, so lips stay in sync."""
        ntp = int((date + _SECONDS_FROM_1900_TO_1970) * 2**32) % 2**64
        report = RtcpSrPacket(self._ssrc, RtcpSenderInfo(ntp, timestamp, self._count % 2**32, self._octets % 2**32))
        return bytes(report) + bytes(RtcpSdesPacket([RtcpSourceInfo(self._ssrc, [(1, CNAME.encode())])]))

    def _packet(self, sequence: int, payload: Payload) -> bytes:
        timestamp, marker, data = payload
        return _HEADER.pack(0x80, marker << 7 | self._payload_type, sequence & 0xFFFF, timestamp, self._ssrc) + data
