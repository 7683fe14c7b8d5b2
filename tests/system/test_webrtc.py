"""WHEP and RTP, with a client that is not a browser."""

import asyncio
import re
import socket
from itertools import groupby, pairwise

import av
import pytest
from aiortc.codecs.h264 import h264_depayload
from aiortc.rtp import RtcpRtpfbPacket

from streamd.deliver.webrtc.rtp import SOUND_SSRC, VIDEO_SSRC
from tests.support.audience import WhepClient
from tests.support.channel import PICTURE, Channel, free_port, rehearsal
from tests.support.client import fetch
from tests.support.waiting import until

SDP = {"Content-Type": "application/sdp"}


def channel_with(tmp_path, settings=""):
    return Channel(tmp_path, f"{PICTURE}[webrtc]\n{settings}\n{rehearsal()}")


async def test_a_session_gets_both_tracks_and_what_it_lost_and_ends_on_delete(tmp_path):
    with channel_with(tmp_path) as channel:
        async with WhepClient(f"{channel.url}/whep") as client:
            assert re.findall(r"a=candidate:\S+ 1 udp \d+ (\S+)", client.answer) == ["127.0.0.1"] * 2
            await until(lambda: sum(p.marker for p in client.packets) >= 72)
            video, sound = ([p for p in client.packets if p.ssrc == ssrc] for ssrc in (VIDEO_SSRC, SOUND_SSRC))

            # A packet that has arrived once would be refused as a replay, so the count is read from the socket.
            endpoint, arrived = client.transport.transport._connection._protocols[0], []
            receive = endpoint.datagram_received
            endpoint.datagram_received = lambda data, address: (arrived.append(data), receive(data, address))
            await client.transport._send_rtp(bytes(RtcpRtpfbPacket(1, 1, VIDEO_SSRC, [3])))
            await until(lambda: any(data[2:4] == b"\0\3" and data[8:12] == VIDEO_SSRC.to_bytes(4) for data in arrived))

            assert channel.metrics()["webrtc_sessions"] == 1
            trickle = {"Content-Type": "application/trickle-ice-sdpfrag"}
            tags = [{}, {"If-Match": '"stale"'}, {"If-Match": client.headers["ETag"]}]
            patches = [fetch(client.location, trickle | tag, b"a=end-of-candidates", "PATCH")[0] for tag in tags]
            assert patches == [428, 412, 204]
            assert [fetch(client.location, method="DELETE")[0] for _ in range(2)] == [200, 404]
            await until(lambda: client.transport.state == "closed")

    decoder = av.CodecContext.create("h264", "r")
    frames = [b"".join(h264_depayload(p.payload) for p in frame) for _, frame in groupby(video, lambda p: p.timestamp)]
    decoded = [picture for frame in frames[:70] for picture in decoder.decode(av.Packet(frame))]
    assert (len(decoded), decoded[0].key_frame, any(picture.is_corrupt for picture in decoded)) == (70, True, False)
    assert {b.timestamp - a.timestamp for a, b in pairwise(video)} == {0, 3750}
    assert {b.timestamp - a.timestamp for a, b in pairwise(sound)} == {960}
    assert abs(sound[0].timestamp / 48_000 - video[0].timestamp / 90_000) < 2 / 24, "the tracks start together"


async def test_the_cap_holds_and_peers_that_never_connect_or_vanish_give_their_places_back(tmp_path):
    with channel_with(tmp_path, "max_viewers = 2\nconnect_seconds = 3\nsilence_seconds = 7") as channel:
        url = f"{channel.url}/whep"
        async with WhepClient(url) as vanishing:
            await until(lambda: vanishing.count)
            with socket.socket(type=socket.SOCK_DGRAM) as bystander:
                bystander.bind(("127.0.0.1", 0))
                offer = re.sub(
                    r"127.0.0.1 \d+ typ",
                    f"127.0.0.1 {bystander.getsockname()[1]} typ",
                    vanishing.peer.localDescription.sdp,
                )
                assert fetch(url, SDP, offer.encode())[0] == 201
                status, headers, _ = fetch(url, SDP, offer.encode())
                assert (status, headers["Retry-After"]) == (503, "5")
                await until(lambda: channel.status()["webrtc"]["sessions"] == 1)
                with pytest.raises(BlockingIOError):
                    bystander.recv(1, socket.MSG_DONTWAIT)  # Nothing is sent to an address that an offer names.
            vanishing.go_deaf()
            await until(lambda: channel.status()["webrtc"]["sessions"] == 0, 20)
        (worker,) = channel.children("webrtc")
        await until(lambda: not worker.net_connections("udp"))


async def test_viewers_are_shared_among_processes_and_a_dead_one_is_replaced(tmp_path):
    with channel_with(tmp_path, "processes = 2") as channel:
        channel.wait(lambda status: status["webrtc"]["processes"] == 2)
        async with WhepClient(f"{channel.url}/whep") as one, WhepClient(f"{channel.url}/whep") as other:
            await until(lambda: one.count and other.count)
            channel.children("webrtc")[0].kill()
            await until(lambda: channel.status()["webrtc"] == {"sessions": 1, "processes": 2, "restarts": 1})
            async with WhepClient(f"{channel.url}/whep") as newcomer:
                await until(lambda: newcomer.count)


async def test_the_address_settings_shape_the_answer_and_bad_offers_are_refused(tmp_path):
    port = free_port()
    settings = f'public_address = "127.0.0.9"\nudp_ports = [{port}, {port}]\n'
    settings += 'ice_servers = [{ url = "turn:127.0.0.1:9?transport=tcp", username = "me", credential = "open" }]'
    with channel_with(tmp_path, settings) as channel:
        url = f"{channel.url}/whep"
        async with WhepClient(url) as client:
            offer = client.peer.localDescription.sdp
            assert set(re.findall(r"udp \d+ (\S+ \d+) typ host", client.answer)) == {
                f"127.0.0.{n} {port}" for n in (1, 9)
            }
            link = '<turn:127.0.0.1:9?transport=tcp>; rel="ice-server"; username="me"; credential="open"'
            assert client.headers["Link"] == link
            assert (await asyncio.to_thread(fetch, url, SDP, offer.encode()))[0] == 503
            assert "udp_ports" in channel.status()["problems"][0]
        bad = ["", "hello", "v=0\r\nm=video", offer.replace("H264", "H999"), re.sub("a=fingerprint.*", "a=x", offer)]
        assert [fetch(url, SDP, body.encode(), "POST")[0] for body in bad] == [400] * 5
        assert (fetch(url, {}, offer.encode())[0], fetch(url, SDP, bytes(100_000))[0]) == (415, 413)
        assert [fetch(url, method=method)[0] for method in ("GET", "HEAD", "OPTIONS")] == [204, 200, 200]
        assert fetch(f"{channel.url}/api/heartbeat", data=b'{"ticket": "x"}')[0] == 400
        assert "Traceback" not in channel.log
