"""What a viewer's RTCP asks for."""

from aiortc.rtp import RTCP_RTPFB_NACK, RtcpPacket, RtcpRtpfbPacket

from streamd.deliver.webrtc.rtp import VIDEO_SSRC

MOST_BYTES = 1500
"""Four bytes can name 17 packets, so a datagram of 64 KB would hold up every other viewer's picture."""


def lost_video(data: bytes) -> list[int]:
    """The sequence numbers that a compound packet wants again, each once. A malformed one wants nothing."""
    try:
        packets = RtcpPacket.parse(data) if len(data) <= MOST_BYTES else []
    except ValueError:
        return []
    nacks = (packet for packet in packets if isinstance(packet, RtcpRtpfbPacket) and packet.fmt == RTCP_RTPFB_NACK)
    return list(dict.fromkeys(lost for nack in nacks if nack.media_ssrc == VIDEO_SSRC for lost in nack.lost))
