"""The daemon as a whole, in real time."""

import socket
import sys

import pytest

from tests.support.channel import SMALL, Channel, fresh_seconds, rehearsal
from tests.support.client import fetch
from tests.support.hls import Recorder
from tests.support.media import drop_in, ffmpeg, number_of, rgb, write_clip


def test_a_folder_airs_every_frame_once_and_in_order_and_the_metrics_agree(tmp_path, clips):
    drop_in(clips, "first_clip.mp4", range(61))
    (clips / "comfy").mkdir()
    drop_in(clips / "comfy", "second.mp4", range(61, 96))
    (clips / "broken\n.mp4").write_text("<html>")
    (clips / "preview.png").write_bytes(b"")
    before = {path: path.stat().st_mtime_ns for path in clips.rglob("*")}

    with Channel(tmp_path, SMALL + "[buffer]\ntarget_seconds = 12\n", "--clips", clips) as channel:
        with Recorder(channel, tmp_path / "air.mp4") as recorder:
            channel.wait(lambda status: status["aired_seconds"]["rerun"] >= 5)
        status, metrics = channel.status(), channel.metrics()
        assert ffmpeg("-xerror", "-i", f"{channel.url}/hls/live.m3u8", "-t", 2, "-f", "null", "-") == ""
        public = channel.public()

    recorder.check_unbroken()
    numbers = [number_of(rgb(frame)) for frame in recorder.frames()]
    assert numbers[numbers.index(0) :][:192] == [*range(96), *range(96)]
    slate_seconds = numbers.index(0) / 24 - 8
    assert (status["lead_seconds"], status["target_seconds"], status["on_air"]["kind"]) == (0, 12, "rerun")
    assert (status["underruns"], fresh_seconds(status), status["aired_seconds"]["slate"]) == (1, 4, slate_seconds)
    expected = {
        "buffer_lead_seconds": 0,
        "buffer_target_seconds": 12,
        "underruns_total": 1,
        "aired_seconds_total:fresh": 4,
        "aired_seconds_total:slate": slate_seconds,
        "aired_seconds_total:rerun": pytest.approx(status["aired_seconds"]["rerun"], abs=1.01),
        "generation_seconds_count:folder": 3,
        "generator_up:folder": 1,
        "clips_unreadable_total": 1,
    }
    assert {name: metrics[name] for name in expected} == expected
    assert "broken\\n.mp4: it is not a video file" in channel.log
    assert [(item["kind"], item["title"]) for item in public["programme"]][:4] == [
        ("slate", None),
        ("fresh", "first clip"),
        ("fresh", "second"),
        ("rerun", "first clip"),
    ]
    assert {path: path.stat().st_mtime_ns for path in clips.rglob("*")} == before


def test_a_file_that_is_still_being_copied_airs_once_it_is_whole(tmp_path, clips):
    whole = write_clip(tmp_path / "a.mp4", range(24)).read_bytes()
    with Channel(tmp_path, SMALL, "--clips", clips) as channel, (clips / "a.mp4").open("wb", buffering=0) as copy:
        copy.write(whole[:2000])
        channel.wait(lambda status: status["preparing"]["unreadable_clips"] == 1)
        copy.write(whole[2000:])
        assert fresh_seconds(channel.wait_for_kind("rerun")) == 1


def test_a_folder_that_holds_the_state_directory_does_not_air_the_channels_own_clips(tmp_path):
    (tmp_path / "state").mkdir()
    drop_in(tmp_path / "state", "a.mp4", range(24))
    with Channel(tmp_path, SMALL, "--clips", tmp_path / "state") as channel:
        assert fresh_seconds(channel.wait(lambda status: status["aired_seconds"]["rerun"] >= 4)) == 1


SLOW_START = """
import time
from streamd.cli import main
from streamd.playout.sound import SoundEncoder

encode = SoundEncoder.encode
SoundEncoder.encode = lambda *arguments: time.sleep(0.05) or encode(*arguments)
main()
"""


def test_on_a_slow_machine_it_is_healthy_by_the_time_it_says_it_is_on_air(tmp_path):
    with Channel(tmp_path, SMALL + rehearsal(hang_rate=1), program=(sys.executable, "-c", SLOW_START)) as channel:
        assert [fetch(channel.url + path)[0] for path in ("/healthz", "/readyz")] == [200, 200]


def test_the_admin_port_needs_its_token_and_the_viewer_port_offers_none_of_it(tmp_path):
    with Channel(tmp_path, SMALL + rehearsal(hang_rate=1)) as channel:
        for header in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é"}):
            assert fetch(f"{channel.admin_url}/api/status", header)[0] == 401
        assert [fetch(channel.url + path)[0] for path in ("/metrics", "/api/status", "/static/../config.py")] == [
            404
        ] * 3
        with socket.create_connection(("127.0.0.1", int(channel.admin_url.rsplit(":", 1)[1]))) as connection:
            connection.sendall(f"GET / HTTP/1.1\r\nAuthorization Bearer {channel.token}\r\n\r\n".encode())
            assert b" 400 " in connection.recv(100)
        channel.stop()
        assert channel.token not in channel.log
        assert (channel.state_dir / "admin-token").stat().st_mode & 0o077 == 0
    with Channel(tmp_path, SMALL + rehearsal(), environment={"STREAMD_ADMIN_TOKEN": "mine"}) as channel:
        assert channel.status()["target_seconds"] == 30
