"""What a viewer's RTCP says of the picture."""

from dataclasses import dataclass

from aiortc.rtp import RTCP_RTPFB_NACK, RtcpPacket, RtcpRrPacket, RtcpRtpfbPacket

from streamd.deliver.webrtc.rtp import VIDEO_SSRC

MOST_BYTES = 1500
"""Four bytes can name 17 packets, so a datagram of 64 KB would hold up every other viewer's picture."""


@dataclass(frozen=True)
class Feedback:
    wanted: list[int]
    """The sequence numbers that it wants again, each once."""
    missing: int | None = None
    """How many packets have never arrived so far, if it says. Its fraction is of too few packets to go by."""


def read_feedback(data: bytes) -> Feedback:
    """Of a compound packet. A malformed one says nothing."""
    try:
        packets = RtcpPacket.parse(data) if len(data) <= MOST_BYTES else []
    except ValueError:
        packets = []
    nacks = (packet for packet in packets if isinstance(packet, RtcpRtpfbPacket) and packet.fmt == RTCP_RTPFB_NACK)
    wanted = dict.fromkeys(lost for nack in nacks if nack.media_ssrc == VIDEO_SSRC for lost in nack.lost)
    reports = (report for packet in packets if isinstance(packet, RtcpRrPacket) for report in packet.reports)
    return Feedback([*wanted], next((each.packets_lost for each in reports if each.ssrc == VIDEO_SSRC), None))
