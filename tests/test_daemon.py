"""The daemon as a whole, in real time."""

import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time

import psutil
import pytest

from tests.support.channel import SMALL, Channel, fetch, generator, rehearsal
from tests.support.hls import Recorder, check_playlist, media_playlist_url
from tests.support.media import ffmpeg, number_of, rgb, tone, write_clip
from tests.support.waiting import wait_for


@pytest.fixture
def clips(tmp_path):
    (tmp_path / "clips").mkdir()
    return tmp_path / "clips"


def drop_in(folder, name, frames):
    """A clip that appears whole, with a date that orders it by its first frame number."""
    write_clip(folder / f".{name}", frames, tone(len(frames) / 24))
    os.utime(folder / f".{name}", (1e9 + frames[0], 1e9 + frames[0]))
    return (folder / f".{name}").rename(folder / name)


def fresh_seconds(status):
    return status["aired_seconds"]["fresh"]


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


def test_a_restart_keeps_the_buffer_and_takes_no_file_twice(tmp_path, clips):
    drop_in(clips, "a.mp4", range(24))
    drop_in(clips, "b.mp4", range(24, 168))
    with Channel(tmp_path, SMALL, "--clips", clips) as channel:
        channel.wait(lambda status: fresh_seconds(status) >= 2)
        before, children = check_playlist(fetch(media_playlist_url(channel))[2].decode()), channel.children()
        channel.stop(signal.SIGKILL)
        wait_for(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))

        channel.start()
        after = check_playlist(fetch(media_playlist_url(channel))[2].decode())
        assert after.media_sequence > before.media_sequence + len(before.segments)
        assert after.segments[0].discontinuity
        status = channel.wait_for_kind("rerun")
        assert 3 <= fresh_seconds(status) <= 6
        assert (status["aired_seconds"]["slate"], status["on_air"]["title"]) == (0, "a")
        assert status["generators"][0]["clips"] == 0


def test_a_changed_picture_size_prepares_the_stored_clips_again(tmp_path, clips):
    drop_in(clips, "a.mp4", range(24))
    with Channel(tmp_path, SMALL, "--clips", clips) as channel:
        channel.wait_for_kind("rerun")
    (clips / "a.mp4").unlink()
    channel.config.write_text("[channel]\nwidth = 336\nheight = 192\n[prepare]\nmax_clip_megabytes = 0.001\n")
    with channel, Recorder(channel, tmp_path / "air.mp4") as recorder:
        assert fresh_seconds(channel.wait(lambda status: status["aired_seconds"]["rerun"] >= 3)) == 0
    recorder.check_unbroken()
    assert {(frame.width, number_of(rgb(frame))) for frame in recorder.frames()} == {
        (336, n) for n in [None, *range(24)]
    }


def test_a_folder_that_holds_the_state_directory_does_not_air_the_channels_own_clips(tmp_path):
    (tmp_path / "state").mkdir()
    drop_in(tmp_path / "state", "a.mp4", range(24))
    with Channel(tmp_path, SMALL, "--clips", tmp_path / "state") as channel:
        assert fresh_seconds(channel.wait(lambda status: status["aired_seconds"]["rerun"] >= 4)) == 1


def test_a_damaged_clip_file_is_set_aside(tmp_path, clips):
    drop_in(clips, "a.mp4", range(24))
    with Channel(tmp_path, SMALL, "--clips", clips) as channel:
        channel.wait_for_kind("rerun")
    (stored,) = (channel.state_dir / "clips").iterdir()
    stored.write_bytes(stored.read_bytes()[:1000])
    with channel:
        assert channel.status()["on_air"]["kind"] == "slate"
        assert channel.metrics()["clips_damaged_total"] == 1
    assert (channel.state_dir / "damaged" / stored.name).exists()


def test_running_out_of_descriptors_loses_no_clip(tmp_path, clips):
    drop_in(clips, "a.mp4", range(240))
    with Channel(tmp_path, SMALL, "--clips", clips) as channel:
        channel.wait_for_kind("fresh")
        limits = channel.process.rlimit(psutil.RLIMIT_NOFILE)
        channel.process.rlimit(psutil.RLIMIT_NOFILE, (3, limits[1]))
        wait_for(lambda: "cannot read clips for now" in channel.log)
        channel.process.rlimit(psutil.RLIMIT_NOFILE, limits)
        assert fresh_seconds(channel.wait_for_kind("rerun")) == 10


def test_rehearsal_fills_the_buffer_and_is_kept_off_a_real_channel(tmp_path, clips):
    with Channel(tmp_path, SMALL + "[buffer]\ntarget_seconds = 15\n" + rehearsal(job_seconds=0.5)) as channel:
        status = channel.wait(lambda status: status["lead_seconds"] >= 15 and status["on_air"]["rehearsal"])
        metrics = channel.metrics()
        assert status["lead_seconds"] + status["in_flight_seconds"] < 15 + 107 / 24
        assert metrics["buffer_lead_seconds"] == pytest.approx(status["lead_seconds"], abs=1)
        assert metrics["generation_seconds_bucket:rehearsal:0.25"] == 0
        assert metrics["generation_seconds_bucket:rehearsal:3600.0"] >= 4
        assert channel.stop() == 0
    channel.config.write_text(SMALL + generator("folder", path=clips))
    with channel:
        assert (channel.status()["on_air"]["kind"], channel.status()["lead_seconds"]) == ("slate", 0)


@pytest.mark.parametrize(("fault", "reason"), [("failure_rate", "server_error"), ("hang_rate", "deadline")])
def test_rehearsed_faults_are_retried_and_counted(tmp_path, fault, reason):
    with Channel(tmp_path, SMALL + rehearsal(**{fault: 1}, deadline_seconds=0.5)) as channel:
        status = channel.wait(lambda status: status["generators"][0]["failures"] == {reason: 2})
        metrics = channel.metrics()
    assert (status["retries"], metrics[f"generation_retries_total:rehearsal:{reason}"]) == (2, 2)
    assert (status["on_air"]["kind"], status["underruns"]) == ("slate", 0)
    assert "generation_seconds_count:rehearsal" not in metrics
    assert status["generators"][0]["generation_seconds"] is None


def test_a_killed_worker_is_replaced_and_its_clip_is_not_lost(tmp_path):
    with Channel(tmp_path, SMALL + rehearsal(job_seconds=2)) as channel:
        (worker,) = wait_for(
            lambda: [w for w in channel.children("prepare.worker") if w.nice() > channel.process.nice()]
        )
        worker.suspend()
        status = channel.wait(lambda status: status["preparing"]["behind"])
        assert [job["stage"] for job in status["generators"][0]["jobs"]] == ["preparing", "waiting"]
        worker.kill()
        after = channel.wait_for_kind("fresh")
    assert after["on_air"]["clip"] == status["generators"][0]["jobs"][0]["id"]
    assert (after["preparing"]["worker_crashes"], after["retries"]) == (1, 0)


def test_when_the_filler_folder_vanishes_the_slate_airs_and_the_status_says_so(tmp_path, clips):
    drop_in(clips, "ident.mp4", range(48))
    with Channel(tmp_path, SMALL + f'[buffer]\nfiller_dir = "{clips}"\n' + rehearsal(hang_rate=1)) as channel:
        assert channel.wait_for_kind("rerun")["on_air"]["title"] == "ident"
        shutil.rmtree(clips)
        status = channel.wait_for_kind("slate")
        assert status["problems"] == [f"filler: cannot read {clips}: No such file or directory"]
        assert (status["underruns"], fresh_seconds(status)) == (0, 0)
        wait_for(lambda: not any((channel.state_dir / "clips").iterdir()))


def test_a_paused_daemon_goes_on_without_a_burst(tmp_path):
    with (
        Channel(tmp_path, SMALL + rehearsal()) as channel,
        Recorder(channel, tmp_path / "air.mp4", through_pauses=True) as recorder,
    ):
        channel.wait_for_kind("fresh")
        channel.process.suspend()
        paused = time.monotonic()
        wait_for(lambda: time.monotonic() > paused + 2.5)  # The pause is the fault under test.
        channel.process.resume()
        status = channel.wait_while_airing(2)
    assert "playout was stopped" in channel.log
    assert sum(status["aired_seconds"].values()) < status["uptime_seconds"]
    assert status["late_gops"] >= 1
    recorder.check_unbroken()


def test_the_admin_port_needs_its_token_and_the_viewer_port_offers_none_of_it(tmp_path):
    with Channel(tmp_path, SMALL + rehearsal(hang_rate=1)) as channel:
        for header in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é"}):
            assert fetch(f"{channel.admin_url}/api/status", header)[0] == 401
        assert [fetch(channel.url + path)[0] for path in ("/healthz", "/readyz")] == [200, 200]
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


def test_what_stops_a_start_is_said_plainly(tmp_path):
    def refusal(state_dir, port=0):
        flags = ["--state-dir", state_dir, "--port", port, "--admin-port", 0]
        done = subprocess.run(
            [sys.executable, "-m", "streamd", "run", *map(str, flags)], capture_output=True, text=True
        )
        assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
        return done.stderr

    with Channel(tmp_path, SMALL + rehearsal(hang_rate=1)) as channel:
        assert "another streamd is using" in refusal(channel.state_dir)
        assert "is taken" in refusal(tmp_path / "other", channel.url.rsplit(":", 1)[1])
    with sqlite3.connect(channel.state_dir / "streamd.db") as database:
        database.execute("PRAGMA user_version = 99")
    assert "state format 99" in refusal(channel.state_dir)
    (tmp_path / "mine" / "spool").mkdir(parents=True)
    (tmp_path / "mine" / "spool" / "letter.txt").touch()
    assert "holds files" in refusal(tmp_path / "mine")
    assert (tmp_path / "mine" / "spool" / "letter.txt").exists()
