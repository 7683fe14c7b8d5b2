"""Push, against MediaMTX and against targets that misbehave; and nginx in front of HLS."""

import asyncio
import socket
import ssl
import subprocess
import threading
from itertools import islice, pairwise

import av
import numpy as np
import pytest

from streamd.deliver.push import worker
from streamd.deliver.push.messages import Target
from streamd.playout.feed import Chunk
from streamd.playout.slate import make_slate
from streamd.playout.sound import SoundEncoder
from tests.conftest import require
from tests.support.audience import watch_hls
from tests.support.channel import SMALL, STUCK, Channel, rehearsal
from tests.support.hls import Recorder, media_playlist_url
from tests.support.media import FORMAT, rgb
from tests.support.ports import free_port
from tests.support.programs import NGINX, MediaMtx, Nginx, certificate
from tests.support.waiting import wait_for

KEY = "live_4711_s3cret"


def target(name, url, more=""):
    return f'[[push]]\nname = "{name}"\nurl = "{url}"\n{more}\n'


def pushes(status):
    return {push["name"]: push["up"] for push in status["push"]}


@pytest.mark.usefixtures("mediamtx")
def test_a_push_waits_for_its_target_rejoins_on_a_keyframe_and_never_shows_its_key(tmp_path):
    relay = MediaMtx(tmp_path, paths="  all_others:")
    settings = SMALL + "[[renditions]]\nheight = 64\nmax_kbps = 200\n" + rehearsal()
    settings += target("small", f"{relay.rtmp}/app", 'key_env = "KEY"\nrendition = "64p"\nconstant_kbps = 600')
    settings += target("inline", f"{relay.rtmp}/other/{KEY}")
    with Channel(tmp_path, settings, environment={"KEY": KEY}) as channel:
        down = channel.wait(lambda status: pushes(status) == {"small": False, "inline": False})
        assert "push to small: Connection refused" in down["problems"]
        for _ in range(2):
            with relay:
                channel.wait(lambda status: all(pushes(status).values()))
                relay.wait_for_log(rf"path.{{1,2}}app/{KEY}.*2 tracks")
                with av.open(f"{relay.rtmp}/app/{KEY}", timeout=20) as stream:
                    assert [track.codec_context.name for track in stream.streams] == ["h264", "aac"]
                    packets = list(islice(stream.demux(video=0), 32))
                    frames = [frame for packet in packets for frame in packet.decode()]
                assert sum(packet.size for packet in packets[-24:]) / 125 == pytest.approx(600 - 128, rel=0.3)
                command_lines = [child.cmdline() for child in channel.children()]
                assert channel.metrics()["push_up:small"] == 1
            channel.wait(lambda status: not any(pushes(status).values()))
            assert {(frame.width, frame.is_corrupt) for frame in frames} == {(112, False)}
            assert {later.pts - earlier.pts for earlier, later in pairwise(frames)} <= {41, 42}
        assert KEY not in f"{channel.log}{channel.status()}{channel.metrics()}{channel.public()}{command_lines}"


@pytest.mark.usefixtures("mediamtx")
def test_rtmps_goes_only_to_a_server_with_a_trusted_certificate(tmp_path):
    (cert, key), port = certificate(tmp_path), free_port()
    tls = f"rtmpEncryption: optional\nrtmpsAddress: 127.0.0.1:{port}\nrtmpServerCert: {cert}\nrtmpServerKey: {key}"
    settings = SMALL + rehearsal() + target("trusting", f"rtmps://localhost:{port}/live", f'ca_file = "{cert}"')
    settings += target("wary", f"rtmps://localhost:{port}/other")
    with MediaMtx(tmp_path, "  other:", tls) as relay, Channel(tmp_path, settings) as channel:
        channel.wait(lambda status: pushes(status) == {"trusting": True, "wary": False})
        assert "'other'" not in relay.log


@pytest.mark.usefixtures("mediamtx", "isolated")
def test_rtmps_trusts_a_folder_of_certificates_and_says_why_it_refuses_one(tmp_path):
    (folder := tmp_path / "authorities").mkdir()
    (cert, key), port, strangers_port = certificate(folder), free_port(), free_port()
    subprocess.run(["openssl", "rehash", folder], check=True, capture_output=True)
    (folder / "00000000.0").write_text("-----BEGIN CERTIFICATE-----\ndamaged\n-----END CERTIFICATE-----\n")
    (folder / "00000001.0").symlink_to("gone")
    (elsewhere := tmp_path / "stranger").mkdir()

    def server(directory, address, cert, key):
        tls = f"rtmpEncryption: optional\nrtmpsAddress: {address}\nrtmpServerCert: {cert}\nrtmpServerKey: {key}"
        return MediaMtx(directory, "  all_others:", tls)

    settings = SMALL + STUCK + target("known", f"rtmps://localhost:{port}/live")
    settings += target("misnamed", f"rtmps://127.0.0.2:{port}/app/{KEY}")
    settings += target("stranger", f"rtmps://localhost:{strangers_port}/app/{KEY}")
    only_a_folder = {"SSL_CERT_FILE": str(tmp_path / "none.pem"), "SSL_CERT_DIR": f"{tmp_path / 'none'}:{folder}"}
    with (
        server(tmp_path, f":{port}", cert, key) as relay,
        # Its certificate is in the folder too, but not under its hash.
        server(elsewhere, f":{strangers_port}", *certificate(folder, "stranger")) as stranger,
        Channel(tmp_path, settings, environment=only_a_folder) as channel,
    ):
        status = channel.wait(lambda status: pushes(status) == {"known": True, "misnamed": False, "stranger": False})
        assert [problem.split(";")[0] for problem in status["problems"]] == [
            "push to misnamed: its certificate is for another host name",
            "push to stranger: its certificate is not trusted or has expired",
        ]
        assert KEY not in f"{channel.log}{status}{relay.log}{stranger.log}"


@pytest.mark.usefixtures("mediamtx")
def test_targets_that_stall_are_dropped_and_disturb_nothing(tmp_path):
    """One accepts and never answers. The other stops reading in mid-stream."""
    reading = threading.Event()
    reading.set()

    def relay_while_reading(listener, port):
        client, _ = listener.accept()
        with client, socket.create_connection(("127.0.0.1", port)) as server:
            for end in (client, server):
                end.settimeout(0.02)
            while reading.is_set():
                for source, sink in ((client, server), (server, client)):
                    try:
                        sink.sendall(source.recv(1 << 20))
                    except TimeoutError:
                        continue
            finished.wait()

    finished = threading.Event()
    (tmp_path / "noise.py").write_text(
        "import numpy\nnoise = numpy.random.default_rng(1)\n"
        "make = lambda request: noise.integers(0, 256, (48, 128, 224, 3), numpy.uint8)"
    )
    with (
        MediaMtx(tmp_path) as relay,
        socket.create_server(("127.0.0.1", 0)) as mute,
        socket.create_server(("127.0.0.1", 0)) as proxy,
    ):
        proxy.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65_536)
        threading.Thread(target=relay_while_reading, args=(proxy, int(relay.rtmp.split(":")[2])), daemon=True).start()
        settings = (
            SMALL + '[prepare]\ncrf = 10\nmax_kbps = 9000\n[[generators]]\nkind = "python"\n'
            'function = "noise:make"\ncheck_output = false\n'
        )
        for name, listener in (("mute", mute), ("stalling", proxy)):
            settings += target(name, f"rtmp://127.0.0.1:{listener.getsockname()[1]}/live", "stall_seconds = 4")
        with Channel(tmp_path, settings) as channel, Recorder(channel, tmp_path / "air.mp4") as recorder:
            channel.wait(lambda status: pushes(status)["stalling"])
            reading.clear()
            status = channel.wait(lambda status: pushes(status) == {"mute": False, "stalling": False})
            assert status["problems"] == [f"push to {name}: the target took nothing for 4 s" for name in pushes(status)]
            assert len(channel.children("push")) <= 2
        finished.set()
    recorder.check_unbroken()


def test_a_channel_with_captions_and_two_renditions_has_them_in_step(tmp_path):
    settings = SMALL.replace("[channel]", "[channel]\ncaption = true") + "[[renditions]]\nheight = 64\nmax_kbps = 200\n"
    with (
        Channel(tmp_path, settings + rehearsal()) as channel,
        Recorder(channel, tmp_path / "full.mp4") as full,
        Recorder(channel, tmp_path / "small.mp4", rendition=1) as small,
    ):
        channel.wait(lambda status: status["aired_seconds"]["fresh"] > 4)
        assert media_playlist_url(channel, 1).endswith("/64p/media.m3u8")
    small.check_unbroken()
    keyframes = [[frame.pts for frame in recording.frames() if frame.key_frame][:11] for recording in (full, small)]
    assert keyframes[0] == keyframes[1]
    assert {(frame.width, frame.height) for frame in small.frames()} == {(112, 64)}
    *_, last = full.frames()
    assert np.ptp(rgb(last)[116:122, 8:40].astype(int), axis=2).mean() < 12, "the caption's box has no colour"


async def test_behind_nginx_origin_requests_do_not_grow_with_the_audience(tmp_path):
    require(NGINX, "nginx")
    with Channel(tmp_path, SMALL + rehearsal()) as channel, Nginx(tmp_path, channel.url) as nginx:
        curl = ["curl", "--silent", "--fail", "--noproxy", "*", "--http2", "--cacert", nginx.cert, f"{nginx.url}/"]
        assert b"<video" in (await asyncio.to_thread(subprocess.run, curl, capture_output=True)).stdout
        assert wait_for(nginx.requests) == [(True, "HTTP/2.0", "/")]

        trust, playlist = ssl.create_default_context(cafile=nginx.cert), f"{nginx.url}/hls/128p/media.m3u8"
        await asyncio.gather(*(watch_hls(playlist, 12, ssl=trust, own_query={"CMCD": f'sid="{n}"'}) for n in range(40)))
        media = [(from_origin, uri) for from_origin, _, uri in nginx.requests() if "m4s" in uri or "_HLS" in uri]
    shared = {uri.partition("CMCD=")[0] for _, uri in media}
    assert len(media) >= 39 * 23
    assert sum(from_origin for from_origin, _ in media) == len(shared), "each URL is fetched once"


@pytest.mark.usefixtures("mediamtx")
@pytest.mark.parametrize(("milliseconds", "connections"), [(2**24, 1), (1000 * worker.LONGEST_CONNECTION_SECONDS, 2)])
def test_rtmp_passes_2_to_the_24_ms_and_connects_afresh_before_2_to_the_31(tmp_path, milliseconds, connections):
    slate, encoder, first = make_slate(FORMAT, "Test"), SoundEncoder("aac"), milliseconds * 24 // 1000 - 48
    with MediaMtx(tmp_path, paths="  all_others:") as relay:
        to = Target(f"{relay.rtmp}/app/key", None, "aac", 24, FORMAT.width, FORMAT.height)
        connection = worker.RtmpSession(to, first_frame=0)
        for frame in range(first, first + 24 * 70, 24):  # The second case would reach 2^31 ms after 62.
            sound = encoder.encode(np.zeros((48_000, 2), np.int16), frame * 2000)
            connection = worker.push(Chunk(0, frame, 0, 0, slate.video, sound), to, connection)
        connection.close()
        relay.wait_for_log("closed: EOF", connections)
    assert (relay.log.count("is publishing"), "DTS" in relay.log) == (connections, False), relay.log
