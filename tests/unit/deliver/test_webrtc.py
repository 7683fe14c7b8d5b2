"""Packets, reports and retransmission, without a peer."""

import inspect
import struct

import pytest
from aioice.ice import StunProtocol
from aiortc import RTCCertificate, RTCDtlsTransport, RTCIceGatherer, RTCIceTransport
from aiortc.codecs.h264 import h264_depayload
from aiortc.rtp import RtcpPacket, RtcpReceiverInfo, RtcpRrPacket, RtpPacket
from hypothesis import given, settings
from hypothesis import strategies as st

from streamd.deliver.ticks import Tick
from streamd.deliver.webrtc import udp
from streamd.deliver.webrtc.feedback import Feedback, read_feedback
from streamd.deliver.webrtc.rtp import PAYLOAD_BYTES, SOUND_SSRC, VIDEO_SSRC, packetise
from streamd.deliver.webrtc.viewer import Viewer
from streamd.media import h264
from streamd.playout.sound import SoundPacket


async def test_the_private_parts_of_aiortc_that_we_use_are_where_they_were():
    ice = RTCIceTransport(RTCIceGatherer(iceServers=[]))
    dtls = RTCDtlsTransport(ice, [RTCCertificate.generateCertificate()])
    used = (
        "_queue",
        "_protocols",
        "_nominated",
        "_local_candidates",
        "_local_candidates_start",
        "_local_candidates_end",
    )
    assert [name for name in used if not hasattr(ice._connection, name)] == []
    assert (dtls._tx_srtp, dtls._set_role("client")) == (None, None)
    assert "await self._handle_rtcp_data(data)" in inspect.getsource(RTCDtlsTransport._recv_next)
    assert list(inspect.signature(StunProtocol).parameters) == ["receiver"]


def burst(frame, size=3000):
    unit = bytes([0x65 if frame % 24 == 0 else 0x41]) + bytes([frame % 256]) * size
    sound = (SoundPacket(frame * 2000, 960, b"opus"),)
    return packetise(Tick(frame, 0, 1.8e9 + frame / 24, frame % 24 == 0, (len(unit).to_bytes(4) + unit,), sound), 24)


class Wire:
    def __init__(self):
        self.full = False
        self.video, self.reports = [], []

    def __call__(self, packets, *, rtcp=False):
        if rtcp:
            self.reports.append(RtcpPacket.parse(packets[0])[0])
        elif not self.full:
            self.video += [packet for packet in map(RtpPacket.parse, packets) if packet.ssrc == VIDEO_SSRC]
        return not self.full


def test_a_viewer_starts_at_a_keyframe_and_skips_to_the_next_when_its_queue_is_full():
    viewer = Viewer(wire := Wire(), 102, 111)
    for frame in range(20, 50):
        wire.full = frame == 27
        viewer.play_picture(burst(frame))
    assert [packet.timestamp // 3750 for packet in wire.video if packet.marker] == [24, 25, 26, 48, 49]
    assert [packet.sequence_number for packet in wire.video] == [*range(9), *range(12, 18)]


@pytest.mark.parametrize("first", [25, 30, 41])
def test_a_viewer_who_joins_gets_the_gop_so_far_at_once_and_is_live_within_a_few_frames(first):
    viewer = Viewer(wire := Wire(), 102, 111)
    viewer.join([burst(frame) for frame in range(24, first)])
    viewer.play_picture(burst(first))
    assert (wire.video[0].payload[1] & 0x1F, len(wire.reports)) == (5, 2)
    for frame in range(first + 1, 47):
        viewer.play_picture(burst(frame))
    ends = [packet for packet in wire.video if packet.marker]
    stamps = [packet.timestamp for packet in ends]
    assert [packet.payload[-1] for packet in ends] == list(range(24, 47))
    assert stamps == sorted(set(stamps))
    assert (stamps[0] > (first - 1) * 3750, stamps[-1]) == (True, 46 * 3750)


def test_a_keyframe_ends_the_catching_up():
    viewer = Viewer(wire := Wire(), 102, 111)
    viewer.join([burst(frame) for frame in range(24, 47)])
    for frame in range(47, 50):
        viewer.play_picture(burst(frame))
    assert [packet.payload[-1] for packet in wire.video if packet.marker] == [24, 25, 26, 27, 28, 48, 49]


def test_sender_reports_put_both_tracks_on_one_clock_across_the_32_bit_wrap():
    viewer, start = Viewer(wire := Wire(), 102, 111), 2**32 // 3750 // 24 * 24
    for frame in range(start, start + 25):
        viewer.play_picture(burst(frame))
    video, sound, later, _ = (report.sender_info for report in wire.reports)
    assert video.ntp_timestamp == sound.ntp_timestamp == later.ntp_timestamp - 2**32
    assert (video.rtp_timestamp, sound.rtp_timestamp) == (start * 3750, start * 2000)
    assert later.rtp_timestamp == video.rtp_timestamp + 90_000 - 2**32


def test_only_recent_packets_are_sent_again_and_never_more_than_were_sent():
    viewer = Viewer(wire := Wire(), 102, None)
    for frame in range(700):
        viewer.play_picture(burst(frame, 110_000))
    sent, wire.video = wire.video, []
    assert len(sent) > 2**16
    viewer.hear(Feedback([sent[-5].sequence_number, sent[-2000].sequence_number, sent[-1].sequence_number + 1], 0))
    assert [packet.serialize() for packet in wire.video] == [sent[-5].serialize()]
    viewer.hear(Feedback([sent[-1].sequence_number] * 10_000, 0))
    assert len(wire.video) == 512


def watch(caps, losses, *, asks=1, by="nack"):
    """A second of about 2,000 kb/s for each loss. Returns the rendition after each, or None once it is let go."""
    viewer, renditions = Viewer(wire := Wire(), 102, None), []
    viewer.adapt(caps, 0)
    for second, loss in enumerate(losses):
        for frame in range(24):
            wire.full = by == "queue" and frame >= 24 * (1 - loss)
            viewer.play_picture(burst(24 * second + frame, 10_000))
        lost, wire.video = [packet.sequence_number for packet in wire.video][: round(216 * loss)], []
        for _ in range(0 if by == "queue" else asks):
            viewer.hear(Feedback([], round(216 * sum(losses[: second + 1]))) if by == "report" else Feedback(lost))
        wire.video = []
        renditions.append(viewer.rendition if viewer.adapt(caps, second + 1) else None)
    return renditions


@pytest.mark.parametrize("by", ["nack", "report", "queue"])
def test_three_seconds_of_heavy_loss_choose_the_largest_rendition_that_got_through_and_then_end_the_session(by):
    assert watch([2000, 1500, 800, 300], [0.5] * 9, by=by) == [0, 0, 2, 2, 2, 3, 3, 3, None]
    assert watch([2000], [0, 0.5, 0.5, 0.5], by=by) == [0, 0, 0, None]


def test_light_loss_on_a_long_link_and_short_outages_change_nothing():
    assert set(watch([2000, 300], [0.05] * 10, asks=4)) == {0}
    assert set(watch([2000, 300], [1, 1, 0] * 4)) == {0}


def test_a_receiver_report_gives_the_loss_of_the_picture_alone():
    reports = [RtcpReceiverInfo(ssrc, 0, lost, 0, 0, 0, 0) for ssrc, lost in ((SOUND_SSRC, 200), (VIDEO_SSRC, 64))]
    assert read_feedback(bytes(RtcpRrPacket(1, reports))).missing == 64


NEAR_A_FULL_PAYLOAD = [count * (PAYLOAD_BYTES - 2) + more for count in (0, 1, 2, 3) for more in (1, 2, 3)]


@given(st.lists(st.tuples(st.sampled_from([0x41, 0x65, 0x67]), st.sampled_from(NEAR_A_FULL_PAYLOAD)), min_size=1))
def test_units_of_any_size_fit_their_packets_and_come_out_whole(shapes):
    frame = h264.length_prefixed(bytes([header]) + (bytes(range(256)) * 14)[:size] for header, size in shapes)
    _, markers, payloads = zip(*packetise(Tick(0, 0, 0, True, (frame,), ()), 24).video, strict=True)
    assert b"".join(map(h264_depayload, payloads)) == h264.to_annex_b(frame)
    assert (max(map(len, payloads)) <= PAYLOAD_BYTES, markers.index(True)) == (True, len(markers) - 1)
    edges = [payload[1] >> 6 for payload in payloads if payload[0] & 0x1F == 28]
    assert (edges.count(1), edges.count(3)) == (edges.count(2), 0), "each fragmented unit has one start and one end"


def feedback(kind, format, ssrc, pairs):
    body = struct.pack(">II", 1, ssrc) + b"".join(struct.pack(">HH", *pair) for pair in pairs)
    return struct.pack(">BBH", 0x80 | format, kind, len(body) // 4) + body


NACK, REPORT = (205, 1), bytes.fromhex("80c9000100000001")
WORD = st.one_of(st.integers(0, 2**16 - 1), st.sampled_from([0, 1, 2**16 - 1]))
MESSAGES = st.lists(
    st.tuples(
        st.sampled_from([NACK, NACK, (205, 15), (206, 1), (207, 0)]),
        st.sampled_from([VIDEO_SSRC, SOUND_SSRC]),
        st.lists(st.tuples(WORD, WORD), max_size=4),
    ),
    max_size=5,
)


def lost_video(data):
    return read_feedback(data).wanted


def compound(messages):
    return REPORT + b"".join(feedback(*kind, ssrc, pairs) for kind, ssrc, pairs in messages)


@given(MESSAGES)
def test_feedback_gives_each_lost_video_packet_once_and_nothing_else(messages):
    pairs = [pair for kind, ssrc, pairs in messages if (kind, ssrc) == (NACK, VIDEO_SSRC) for pair in pairs]
    wanted = {(first + bit) % 2**16 for first, mask in pairs for bit in range(17) if (mask << 1 | 1) >> bit & 1}
    assert sorted(lost_video(compound(messages))) == sorted(wanted)


@settings(max_examples=300)
@given(MESSAGES, st.integers(0, 40), st.binary(max_size=4), st.integers(0, 8))
def test_damaged_feedback_never_raises(messages, start, damage, cut):
    data = compound(messages)
    lost = lost_video((data[:start] + damage + data[start + len(damage) :])[: len(data) - cut])
    assert all(0 <= sequence < 2**16 for sequence in lost)


def test_feedback_that_is_larger_than_any_path_carries_is_not_read():
    assert [lost_video(feedback(*NACK, VIDEO_SSRC, [(7, 0)] * count)) for count in (300, 16_000)] == [[7], []]


def test_datagrams_sent_in_runs_arrive_one_by_one_as_they_were():
    datagrams = [bytes([number]) * size for number, size in enumerate([20, 30, *[500] * 60, 100, 500, 500, 7, 7])]
    with udp.bind("127.0.0.1", None) as sending, udp.bind("127.0.0.1", None) as receiving:
        receiving.settimeout(5)
        assert udp.Sender().send(sending, receiving.getsockname(), datagrams)
        assert [receiving.recv(65_535) for _ in datagrams] == datagrams
