"""Past a limit the refusal is clear, and comes without the daemon taking the input in."""

import contextlib
import gzip
import socket

import psutil
import pytest

from streamd.control.http.listener import MAX_BODY_BYTES
from tests.support.channel import PICTURE, Channel, generator, rehearsal
from tests.support.client import fetch
from tests.support.costly_files import FILES, capped_channel, outcome
from tests.support.media import ffmpeg
from tests.support.waiting import wait_for

HEADROOM_BYTES = 300_000_000


def cap_memory(process):
    cap = process.memory_info().data + HEADROOM_BYTES
    process.rlimit(psutil.RLIMIT_DATA, (cap, cap))


def test_requests_past_the_limits_are_refused_under_a_cap_on_memory(tmp_path):
    with (
        Channel(tmp_path, PICTURE + "[http]\nmax_connections = 20\n" + rehearsal(hang_rate=1)) as channel,
        contextlib.ExitStack() as stack,
    ):
        cap_memory(channel.process)

        def send(text):
            connection = socket.create_connection(("127.0.0.1", int(channel.url.rsplit(":", 1)[1])), timeout=30)
            stack.enter_context(connection).sendall(text.encode())
            return connection

        post = "POST {} HTTP/1.1\r\nHost: x\r\nContent-Type: application/sdp\r\n{}\r\n\r\n".format
        silent, slow = send("GET / HT"), send(post("/api/prompts", "Content-Length: 10") + "{")
        for path in ("/api/prompts", "/whep"):
            assert b" 413 " in send(post(path, f"Content-Length: {10**12}")).recv(999)
        endless = send(post("/whep", "Transfer-Encoding: chunked") + f"{10**9:x}\r\n" + "x" * 2 * MAX_BODY_BYTES)
        assert b" 413 " in endless.recv(999)
        assert b" 400 " in send(post("/whep", "Cookie: " + "x" * 10_000)).recv(999)
        bomb = gzip.compress(b'{"text": "' + b" " * 50_000_000 + b'a"}')
        assert fetch(f"{channel.url}/api/prompts", {"Content-Encoding": "gzip"}, bomb)[0] == 400
        assert "at most 300 characters" in channel.post("/api/prompts", {"text": "x" * 60_000})[1]["error"]

        idle = [send("") for _ in range(20)]
        wait_for(lambda: b"too many connections" in fetch(f"{channel.url}/healthz")[2])
        assert channel.status()["on_air"]["kind"] == "slate", "the operator must still get in"
        assert (silent.recv(999), b" 408 " in slow.recv(999), idle[0].recv(999)) == (b"", True, b"")
        wait_for(lambda: fetch(f"{channel.url}/healthz")[0] == 200)
    assert "Traceback" not in channel.log


def test_clips_past_the_limits_are_refused_under_a_cap_on_memory(tmp_path, clips):
    with Channel(tmp_path, "[webrtc]\nenabled = false\n" + PICTURE + generator("folder", path=clips)) as channel:
        (worker,) = wait_for(
            lambda: [w for w in channel.children("prepare.worker") if w.nice() > channel.process.nice()]
        )
        cap_memory(worker)
        ffmpeg("-f", "lavfi", "-i", "color=s=8448x4400:d=1:r=1", "-preset", "ultrafast", clips / "wide.mp4")
        ffmpeg("-f", "lavfi", "-i", "color=s=64x64:d=360000:r=0.01", clips / "long.mp4")
        with (clips / "large.mp4").open("wb") as sparse:
            sparse.truncate(10**11)
        status = channel.wait(lambda status: status["preparing"]["unreadable_clips"] == 3)
    assert status["preparing"]["worker_crashes"] == 0
    for cause in ("larger than 8192x4352", "prepare.max_clip_seconds", "prepare.max_clip_megabytes"):
        assert cause in channel.log


@pytest.mark.slow
@pytest.mark.parametrize(("name", "expected"), [*zip(FILES, ["prepared", "prepared", "refused"], strict=True)])
@pytest.mark.sampled(1)
def test_a_small_file_that_is_costly_fits_a_gigabyte(tmp_path, name, expected):
    FILES[name](tmp_path / name)
    with capped_channel(tmp_path / "channel", PICTURE) as (channel, _, folder):
        (tmp_path / name).rename(folder / name)
        assert (outcome(channel, 120), channel.status()["preparing"]["worker_crashes"]) == (expected, 0)
    assert "memory" not in channel.log
