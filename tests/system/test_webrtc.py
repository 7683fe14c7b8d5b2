"""WHEP and RTP, with a client that is not a browser."""

import asyncio
import contextlib
import re
import socket
from itertools import groupby, pairwise

import av
import pytest
from aiortc.codecs.h264 import h264_depayload
from aiortc.rtp import RtcpRtpfbPacket

from streamd.deliver.webrtc.rtp import SOUND_SSRC, VIDEO_SSRC
from tests.support.audience import WhepClient
from tests.support.channel import BEHIND_A_PROXY, PICTURE, Channel, rehearsal
from tests.support.client import fetch
from tests.support.ports import free_port
from tests.support.waiting import until

SDP = {"Content-Type": "application/sdp"}
TRICKLE = {"Content-Type": "application/trickle-ice-sdpfrag"}


@contextlib.contextmanager
def channel_with(tmp_path, settings=""):
    with Channel(tmp_path, f"{PICTURE}[webrtc]\n{settings}\n{rehearsal()}") as channel:
        # On a busy machine the channel opens without waiting for it.
        channel.wait(lambda status: status["webrtc"]["processes"])
        yield channel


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
            tags = [{}, {"If-Match": '"stale"'}, {"If-Match": client.headers["ETag"]}]
            patches = [fetch(client.location, TRICKLE | tag, b"a=end-of-candidates", "PATCH")[0] for tag in tags]
            assert patches == [428, 412, 204]
            assert [fetch(client.location, method="DELETE")[0] for _ in range(2)] == [200, 404]
            await until(lambda: client.transport.state == "closed")

    decoder = av.CodecContext.create("h264", "r")
    frames = [b"".join(h264_depayload(p.payload) for p in frame) for _, frame in groupby(video, lambda p: p.timestamp)]
    decoded = [picture for frame in frames[:70] for picture in decoder.decode(av.Packet(frame))]
    assert (len(decoded), decoded[0].key_frame, any(picture.is_corrupt for picture in decoded)) == (70, True, False)
    live = [packet for packet in video if packet.timestamp > video[0].timestamp + 45_000]
    assert {b.timestamp - a.timestamp for a, b in pairwise(live)} == {0, 3750}
    assert {b.timestamp - a.timestamp for a, b in pairwise(sound)} == {960}
    # For the first viewer, Opus starts with the first chunk that is committed after the offer.
    assert -2 / 24 < sound[0].timestamp / 48_000 - video[0].timestamp / 90_000 < 0.4
    assert abs(sound[-1].timestamp / 48_000 - video[-1].timestamp / 90_000) < 2 / 24, "the tracks run together"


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


async def test_an_ice_restart_is_refused_with_or_without_candidates_and_the_session_goes_on(tmp_path):
    with channel_with(tmp_path) as channel:
        async with WhepClient(f"{channel.url}/whep") as client:
            offer = client.peer.localDescription.sdp
            ours = "".join(re.findall(r"a=ice-(?:ufrag|pwd):.*\n", offer)[:2])
            new, candidate = "a=ice-ufrag:anew\r\na=ice-pwd:" + "x" * 22 + "\r\n", re.search("a=candidate.*", offer)[0]
            bodies, headers = [ours + candidate, new + candidate, new, "hello"], TRICKLE | {"If-Match": "*"}
            answers = [fetch(client.location, headers, body.encode(), "PATCH")[0] for body in bodies]
            assert answers == [204, 422, 422, 400]
            assert "PATCH" in fetch(client.location, method="OPTIONS")[1]["Access-Control-Allow-Methods"]
            before = client.count
            await until(lambda: client.count > before)


async def test_one_address_that_sends_offers_cannot_shut_the_others_out(tmp_path):
    with channel_with(tmp_path, f"max_viewers = 6\nconnect_seconds = 60\n{BEHIND_A_PROXY}") as channel:
        url = f"{channel.url}/whep"
        async with WhepClient(url) as client:
            offer = client.peer.localDescription.sdp.encode()
            fetch(client.location, method="DELETE")

        def send(address, body=offer):
            return fetch(url, SDP | {"X-Forwarded-For": address}, body)

        assert {send("2001:db8::1", b"hello")[0] for _ in range(4)} == {400}
        flood = [send(f"2001:db8::{number}") for number in range(1, 9)]
        assert [status for status, _, _ in flood] == [201] * 3 + [503] * 5
        status = channel.status()
        assert ("its share" in status["problems"][0], status["verdict"]["level"] != "ok") == (True, True)
        assert (channel.metrics()["webrtc_refusals_total:address"], channel.log.count("its share")) == (5, 1)

        fetch(f"{channel.url}/{flood[0][1]['Location']}", method="DELETE")
        assert [send(address)[0] for address in ("2001:db8::9", "198.51.100.7")] == [201, 201]
        channel.children("webrtc")[0].kill()
        channel.wait(lambda status: status["webrtc"] == {"sessions": 0, "processes": 1, "restarts": 1})
        assert [send("2001:db8::1")[0] for _ in range(4)] == [201, 201, 201, 503]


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


async def test_an_offer_of_baseline_alone_is_refused_only_from_a_browser(tmp_path):
    with channel_with(tmp_path) as channel:
        async with WhepClient(url := f"{channel.url}/whep") as client:
            offer = client.peer.localDescription.sdp.encode()
            status, _, body = fetch(url, SDP | {"Origin": "http://127.0.0.1"}, offer)
    assert (client.status, status, b"High profile" in body, b"/hls/live.m3u8" in body) == (201, 400, True, True)
