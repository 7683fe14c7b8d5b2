"""Stopping, being killed, and starting again: nothing is lost, and nothing is paid for twice."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from random import Random

import pytest

from streamd.store.migrations import FORMAT_VERSION
from tests.support.channel import SMALL, Channel, fresh_seconds, is_alive, rehearsal, short_clips
from tests.support.hls import Recorder, playlist_of
from tests.support.media import drop_in, number_of, rgb
from tests.support.omni import BACKENDS, OmniServer
from tests.support.paths import FIXTURES
from tests.support.waiting import wait_for


def kill_after(channel, seconds):
    time.sleep(seconds)  # The moment is the fault under test.
    channel.process.suspend()
    children = channel.process.children(recursive=True)
    channel.process.kill()
    channel.process.wait()
    wait_for(lambda: not any(map(is_alive, children)), 10)


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    ("seed", "kills"), [(0, 6), *(pytest.param(seed, 10, marks=pytest.mark.long) for seed in range(3))]
)
def test_kills_at_seeded_moments_lose_nothing_and_pay_for_nothing_twice(tmp_path, seed, kills):
    random, asked = Random(seed), []
    with (
        OmniServer(tmp_path, seconds=0.3) as server,
        Channel(tmp_path, SMALL + "[prompts]\ncancel_ambient = false\n" + server.table()) as channel,
    ):
        for kill in range(kills):
            if kill == 5:
                kill_after(channel, 0)
                kill_after(channel.launch(), random.uniform(0, 2))  # While it starts.
                channel.start()
                continue
            # Each kill falls somewhere in the life of a job, which a higher target or a prompt sets off.
            target = round(channel.status()["lead_seconds"]) + random.randrange(1, 4)
            channel.admin("PATCH", "/api/settings", {"buffer": {"target_seconds": target}})
            asked += [channel.ask(f"Wish {kill}", operator=True)] if random.random() < 0.4 else []
            status, clips, playlist = channel.status(), channel.clips().keys(), playlist_of(channel)
            whole = {clip for clip in clips if (channel.state_dir / "clips" / f"{clip}.mp4").exists()}
            kill_after(channel, random.choice([0.01, 0.6, 2]) * random.random())

            after = channel.start().status()
            assert (after["target_seconds"], whole - channel.clips().keys()) == (target, set())
            left = {clip["clip"]: clip["seconds_left"] for clip in after["fresh"]}
            for clip in (clip for clip in status["fresh"] if clip["clip"] in whole):
                assert left.get(clip["clip"], 0) <= clip["seconds_left"] + 1, "it must resume, not begin again"
            resumed = playlist_of(channel)
            assert resumed.media_sequence > playlist.media_sequence + len(playlist.segments)
            assert resumed.discontinuity_sequence > (playlist.discontinuity_sequence or 0)

        channel.admin("PATCH", "/api/settings", {"buffer": {"target_seconds": 1}})
        for prompt in asked:
            assert channel.wait_for_prompt(prompt, "aired", "failed")["state"] == "aired"
        channel.command("set", "--drain", "vllm-omni")
        channel.wait(lambda status: not status["in_flight_seconds"])
        assert len(server.engine("start")) == len(channel.clips().keys())
        wait_for(lambda: not server.jobs() and not any((channel.state_dir / "spool").iterdir()))


@pytest.mark.parametrize("real", BACKENDS)
def test_a_job_whose_name_was_never_noted_is_found_on_the_server(tmp_path, real):
    with OmniServer(tmp_path, real=real, seconds=6) as server, Channel(tmp_path, SMALL + server.table()) as channel:
        (job,) = channel.wait(lambda status: status["generators"][0]["up"])["generators"][0]["jobs"]
        channel.stop(signal.SIGKILL)
        with sqlite3.connect(channel.state_dir / "streamd.db") as database:
            database.execute("UPDATE open_jobs SET ticket = NULL")
        first = server.jobs()[0]["id"]
        assert channel.start().wait_for_kind("fresh")["on_air"]["clip"] == job["id"]
        assert first not in [left["id"] for left in server.jobs()]
        assert channel.status()["generators"][0]["deadline_seconds"] == 1800, "its time says nothing of the server"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.sampled(1)
def test_a_half_prepared_clip_is_prepared_again_and_what_a_model_forked_dies_too(tmp_path, how):
    settings = SMALL + "[buffer]\ntarget_seconds = 1\n" + short_clips(tmp_path, 2, frames=240)
    with (tmp_path / "short.py").open("a") as module:
        module.write("import subprocess\nsubprocess.Popen(['sleep', '600'])\n")
    with Channel(tmp_path, settings) as channel:
        workers = wait_for(lambda: (found := channel.children("prepare.worker"))[1:] and found)
        wait_for(lambda: all(os.getpgid(worker.pid) == worker.pid for worker in workers))  # They have started up.
        for worker in workers:
            worker.suspend()
        wait_for(lambda: any((channel.state_dir / "spool").glob("*.json")))
        job, family = channel.status()["generators"][0]["jobs"][0], channel.process.children(recursive=True)
        assert "sleep" in [member.name() for member in family]
        assert channel.stop(how) == (0 if how == signal.SIGTERM else -how)
        wait_for(lambda: not any(map(is_alive, family)), 10)
        assert channel.start().wait_for_kind("fresh")["on_air"]["clip"] == job["id"]
    seeds = (tmp_path / "calls").read_text().split()
    assert seeds.count(seeds[0]) == 1


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.sampled(2)
def test_the_clips_of_each_format_air_with_real_workers(tmp_path, version):
    shutil.copytree(FIXTURES / f"format-{version}", tmp_path / "state")
    clips = {path.stem for path in (tmp_path / "state" / "clips").iterdir()}
    with Channel(tmp_path, SMALL + rehearsal(name="gpu", hang_rate=1)) as channel:
        channel.command("set", "--slate", "off")
        wait_for(lambda: channel.clips().keys() == clips)
        # A clip that waits for its copy is not listed as fresh, so the list can be empty in between.
        assert fresh_seconds(channel.wait(lambda status: fresh_seconds(status) >= 4 and not status["fresh"])) == 4


def test_a_killed_daemon_takes_its_workers_with_it(tmp_path, clips):
    with Channel(tmp_path, SMALL, "--clips", clips) as channel:
        children = wait_for(channel.children)
        channel.stop(signal.SIGKILL)
        wait_for(lambda: not any(map(is_alive, children)))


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
