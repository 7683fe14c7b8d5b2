"""`streamd probe`."""

import contextlib
import json
import re
import signal
import subprocess
import sys

import av
import pytest
from PIL import Image

from tests.support.channel import PICTURE, SMALL, Channel, generator, rehearsal
from tests.support.omni import BACKENDS, OmniServer
from tests.support.ports import free_port
from tests.support.servers import SERVERS, ServerProcess, keys_for
from tests.support.waiting import wait_for

FASTH3 = ["--profile", "fasth3", "--width", 64, "--height", 64, "--frames", 107, "--runs", 1]


def probe(tmp_path, *flags, code=0):
    command = [sys.executable, "-m", "streamd", "probe", "--out", tmp_path / "out", *flags]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr
    return done


@pytest.mark.timeout(600)
@pytest.mark.parametrize("real", BACKENDS)
def test_a_server_is_measured_and_left_clean(tmp_path, real):
    with OmniServer(tmp_path, real=real, seconds=1) as server:
        shape = ["--width", 256, "--height", 256, "--frames", 107, "--task", "fl2va"]
        extras = ["--runs", 2, "--co-batch", 3, "--stagger", 0.2, "--server-pid", server.process.pid, "--json"]
        done = probe(tmp_path, "--omni", server.url, *shape, *extras)
        assert (server.jobs(), len(server.engine("done"))) == ([], 8)
    report = json.loads(done.stdout)
    assert report == json.loads((tmp_path / "out" / "probe.json").read_text())
    assert [trial["phase"] for trial in report["trace"]] == ["cold", *["warm"] * 2, *["queued"] * 2, *["co-batch"] * 3]
    assert "warm request 2 of 2" in done.stderr
    assert 1 < report["warm_seconds"]["median"] < report["first_playable_seconds"]["median"]
    assert report["queued_seconds"][1] > 2
    assert report["co_batch"]["total_seconds"] > 3
    assert (report["peak_gpu_megabytes"], report["peak_host_megabytes"] > 20) == (None, True)
    warm = [trial["rendered"] for trial in report["trace"][1:3]]
    assert report["verdict"]["supply"] == pytest.approx(107 / 24 * 2 / sum(warm), abs=1e-3)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["clip.mp4", "contact-sheet.jpg", "probe.json"]
    with av.open(tmp_path / "out" / "clip.mp4") as clip:
        assert (clip.streams.video[0].frames, clip.streams.video[0].width) == (107, 1344)
    assert Image.open(tmp_path / "out" / "contact-sheet.jpg").width == 1600


@pytest.mark.timeout(600)
@pytest.mark.parametrize("real", BACKENDS)
def test_a_fasth3_server_is_confirmed(tmp_path, real):
    with OmniServer(tmp_path, real=real, fasth3=1) as server:
        report = json.loads(probe(tmp_path, "--omni", server.url, *FASTH3, "--json").stdout)
        assert (report["profile_check"], report["failures"], server.jobs()) == ("match", [], [])


@pytest.mark.timeout(600)
@pytest.mark.parametrize("real", BACKENDS)
def test_a_base_server_with_a_fasth3_profile_gets_no_verdict(tmp_path, real):
    with OmniServer(tmp_path, real=real) as server:
        table = probe(tmp_path, "--omni", server.url, *FASTH3, code=1).stdout
        assert server.jobs() == []
    assert 'No verdict: the server was not launched as "fasth3"' in table
    assert json.loads((tmp_path / "out" / "probe.json").read_text())["profile_check"] == "mismatch"


def test_ctrl_c_cancels_the_job_on_the_server(tmp_path):
    with OmniServer(tmp_path, always="(hang)") as server:
        command = [sys.executable, "-m", "streamd", "probe", "--out", tmp_path / "out", "--omni", server.url]
        with subprocess.Popen(command) as process:
            try:
                started = wait_for(lambda: server.engine("start"))
            finally:
                process.send_signal(signal.SIGINT)
        assert (process.returncode, server.jobs(), server.engine("cancelled")) == (1, [], started)


def test_a_rehearsal_is_labelled_and_the_table_ends_with_the_verdict(tmp_path):
    (tmp_path / "s.toml").write_text("[channel]\nwidth = 224\nheight = 128\n" + rehearsal(job_seconds=0.3))
    table = probe(tmp_path, "--config", tmp_path / "s.toml", "--runs", 1).stdout
    assert "A rehearsal" in table
    assert "One such server keeps a live channel fresh" in table
    assert "not reported" in table


def test_a_server_that_is_not_there_gets_no_verdict(tmp_path):
    table = probe(tmp_path, "--omni", f"http://127.0.0.1:{free_port()}", code=1).stdout
    assert "Connection refused" in table
    assert "No verdict" in table


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "--generator: choose one of a, b"),
        (["--generator", "a", "--task", "fl2va"], "--task: FastH3 cannot start from a frame"),
        (["--generator", "a", "--height", 720], "--height: H3 needs a multiple of 32"),
    ],
)
def test_a_request_that_cannot_work_is_refused_before_it_is_sent(tmp_path, flags, words):
    tables = [generator("vllm-omni", name=name, url="http://127.0.0.1:9", profile="fasth3") for name in "ab"]
    (tmp_path / "s.toml").write_text("".join(tables))
    assert words in probe(tmp_path, "--config", tmp_path / "s.toml", *flags, code=2).stderr


@pytest.mark.parametrize("kind", SERVERS)
@pytest.mark.sampled(1)
def test_each_other_kind_of_server_is_measured_and_left_clean(tmp_path, kind):
    with ServerProcess(kind, tmp_path) as server:
        settings = "[budget]\nper_day = 1\n" + generator(**keys_for(kind, server.url, tmp_path))
        (tmp_path / "streamd.toml").write_text(f'state_dir = "state"\n{PICTURE}{settings}')
        done = probe(tmp_path, "--config", tmp_path / "streamd.toml", "--runs", 1, "--yes")
        assert (server.jobs(), len(server.engine("done"))) == ([], 4)
    assert ("at most 0.80" in done.stderr, "fresh minute" in done.stdout) == (kind == "fal",) * 2
    assert (tmp_path / "out" / "clip.mp4").exists()


@pytest.mark.parametrize("is_running", [False, True])
def test_its_cost_counts_against_the_channels_budget(tmp_path, is_running):
    with ServerProcess("fal", tmp_path) as server:
        settings = 'state_dir = "state"\n' + SMALL + '[budget]\nper_day = 9\nuse = "prompts"\n'
        channel = Channel(tmp_path, settings + generator(**keys_for("fal", server.url, tmp_path)))
        with contextlib.ExitStack() as stack:
            if is_running:
                stack.enter_context(channel)
            probe(tmp_path, "--config", channel.config, "--runs", 1, "--yes")
            if not is_running:
                stack.enter_context(channel)
            assert channel.status()["spending"]["spent"] == pytest.approx(4 * 0.2)


def test_sizes_are_timed_and_compared_on_one_sheet_and_a_plan_can_use_them(tmp_path):
    (config := tmp_path / "s.toml").write_text(PICTURE + rehearsal(job_seconds=0.6))
    done = probe(tmp_path, "--config", config, "--sizes", "128x64,224x128,160x96", "--runs", 1)
    rows = json.loads((tmp_path / "out" / "probe.json").read_text())["sizes"]
    assert [row["size"] for row in rows] == ["224x128", "160x96", "128x64"]
    # uvloop counts whole milliseconds, so a sleep can end one early.
    assert all(row["warm_seconds"] >= least - 0.002 for row, least in zip(rows, (0.6, 0.28, 0.13), strict=True))
    assert re.search(r'^sizes = \["224x128"', done.stdout, re.MULTILINE)
    assert Image.open(tmp_path / "out" / "contact-sheet.jpg").size == (448, 256)
    plan = ["plan", "--trace", tmp_path / "out", "--days", 0.01, "--servers", 1, "--targets", 20, "--json"]
    planned = subprocess.run([sys.executable, "-m", "streamd", *map(str, plan)], capture_output=True, check=True)
    assert "224x128" in json.loads(planned.stdout)["plan"][0]["sizes"]


def test_a_size_that_the_generator_cannot_make_is_refused_before_any_request(tmp_path):
    assert "--sizes: H3 needs multiples of 32" in probe(tmp_path, "--sizes", "854x480", code=2).stderr
