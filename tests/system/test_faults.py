"""The machine under the daemon misbehaves, and the channel stays on air."""

import contextlib
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.support.channel import SMALL, Channel, fresh_seconds, rehearsal
from tests.support.hls import Recorder, playlist_of
from tests.support.media import drop_in
from tests.support.waiting import wait_for


def test_running_out_of_descriptors_loses_no_clip(tmp_path, clips):
    drop_in(clips, "a.mp4", range(240))
    with Channel(tmp_path, SMALL, "--clips", clips) as channel:
        channel.wait_for_kind("fresh")
        limits = channel.process.rlimit(psutil.RLIMIT_NOFILE)
        channel.process.rlimit(psutil.RLIMIT_NOFILE, (3, limits[1]))
        wait_for(lambda: "cannot read clips for now" in channel.log)
        channel.process.rlimit(psutil.RLIMIT_NOFILE, limits)
        assert fresh_seconds(channel.wait_for_kind("rerun")) == 10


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


@pytest.mark.usefixtures("isolated")
def test_a_full_disk_is_reported_survives_a_restart_and_costs_no_airtime(tmp_path):
    (disk := tmp_path / "state").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], check=True)

    def fill():
        with contextlib.suppress(OSError), (disk / "other").open("ab", buffering=0) as other:
            while True:
                other.write(bytes(4096))

    with contextlib.ExitStack() as stack:
        stack.callback(subprocess.run, ["umount", "--lazy", disk])
        channel = stack.enter_context(Channel(tmp_path, SMALL + "[buffer]\ntarget_seconds = 3\n" + rehearsal()))
        channel.wait_for_kind("fresh")
        with Recorder(channel, tmp_path / "air.mp4") as recorder:
            fill()
            status = channel.wait(lambda s: s["on_air"]["kind"] == "rerun" and s["disk_free_bytes"] < 1e6)
            assert (status["verdict"]["advice"], channel.metrics()["store_writable"]) == ("Free space on its disk.", 0)
            fill()
            assert channel.admin("PATCH", "/api/settings", {"buffer": {"target_seconds": 4}})["saved"] is False
            assert channel.post("/api/prompts", {"text": "A fox"})[0] == 503
            assert channel.admin("POST", "/api/skip")["saved"] is False
        recorder.check_unbroken()
        channel.stop(signal.SIGKILL)
        fill()
        assert channel.start().wait_while_airing(1)["aired_seconds"]["slate"] == 0
        (disk / "other").unlink()
        clips = channel.status()["reruns"]["clips"]
        channel.wait(lambda status: status["reruns"]["clips"] > clips + 1 and not status["problems"])


STEPPING_THE_CLOCK = """
import signal, time
real, steps = time.time, [0]
time.time = lambda: real() + steps[-1]
signal.signal(signal.SIGUSR1, lambda *_: steps.append(-86_400 if steps[-1] else 86_400))
from streamd.cli import main
main()
"""


def test_a_stepped_wall_clock_is_followed_and_disturbs_no_viewer(tmp_path):
    program = sys.executable, "-c", STEPPING_THE_CLOCK
    with Channel(tmp_path, SMALL + "[buffer]\ntarget_seconds = 9\n" + rehearsal(), program=program) as channel:
        channel.wait_for_kind("fresh")
        with Recorder(channel, tmp_path / "air.mp4") as recorder:
            for step in (86_400, -86_400):
                channel.process.send_signal(signal.SIGUSR1)
                status = channel.wait_while_airing(2)
                assert channel.admin("GET", "/api/history")["now"] == pytest.approx(time.time() + step, abs=60)
        channel.wait_while_airing(1)
        date = playlist_of(channel).segments[-2].program_date_time.timestamp()
    recorder.check_unbroken()
    assert date == pytest.approx(time.time() - 86_400, abs=60)
    assert (status["retries"], status["incident"]) == (0, None)


def test_clips_that_cannot_be_read_are_prepared_again_once_they_can(tmp_path, clips):
    drop_in(clips, "a.mp4", range(24))
    with Channel(tmp_path, SMALL, "--clips", clips) as channel:
        channel.wait_for_kind("rerun")
    (stored,) = (channel.state_dir / "clips").iterdir()
    away = stored.rename(tmp_path / "away")
    stored.symlink_to("/proc/self/mem")  # Reading it from the start gives EIO.
    channel.config.write_text(SMALL.replace("224", "256"))
    with channel:
        assert "Input/output error" in channel.wait(lambda status: status["problems"])["problems"][0]
        away.replace(stored)
        assert channel.wait_for_kind("rerun")["on_air"]["title"] == "a"
