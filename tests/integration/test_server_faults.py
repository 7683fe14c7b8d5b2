"""Each way that vLLM-Omni has failed.

In every test the channel stays on air, the counters are exact, and no job that streamd has given up is left on
the server.
"""

import contextlib
import sqlite3

import pytest

from tests.support.channel import HEIGHT, WIDTH, generator
from tests.support.hls import SimulatedRecorder
from tests.support.standin import Server


@pytest.fixture
def on_air(channel, virtual_time, tmp_path):
    @contextlib.contextmanager
    def on_air(servers, prompt, settings="", **keys):
        """The only prompt is `prompt`, and there is one generator for each server: gpu-1, gpu-2."""
        (tmp_path / "prompts.txt").write_text(prompt)
        keys = {"width": WIDTH, "height": HEIGHT, "frames": 107, **keys}
        tables = "".join(
            generator("vllm-omni", name=f"gpu-{number}", url=virtual_time.serve(server.app()), **keys)
            for number, server in enumerate(servers, 1)
        )
        channel.start(f'[prompts]\nambient_file = "prompts.txt"\n{settings}\n{tables}')
        with SimulatedRecorder(channel, tmp_path / "air.mp4") as recorder:
            yield
        assert channel.status()["late_gops"] == 0
        channel.stop()
        recorder.check_unbroken()
        with contextlib.closing(sqlite3.connect(channel.state_dir / "streamd.db")) as database:
            kept = {ticket for (ticket,) in database.execute("SELECT ticket FROM open_jobs")}
        assert {job for server in servers if not server.dead for job in server.jobs} <= kept

    return on_air


def failures(channel, count, generator=0):
    """The generator's status once it has failed this often."""
    status = channel.wait(lambda status: sum(status["generators"][generator]["failures"].values()) >= count, 90)
    return status["generators"][generator]


def test_a_slow_job_has_not_failed(channel, on_air):
    with on_air([Server()], "(sleep=1.5)"):
        (gpu,) = channel.wait_for_kind("fresh")["generators"]
    assert (gpu["failures"], gpu["up"], gpu["generation_seconds"] >= 1.5) == ({}, True, True)


def test_one_bad_prompt_does_not_condemn_the_server(channel, on_air):
    with on_air([Server()], "(fail)", retries=1):
        (gpu,) = channel.wait(lambda status: status["dropped_prompts"] == 1)["generators"]
    assert (gpu["failures"], gpu["retries"], gpu["up"]) == ({"server_error": 2}, {"server_error": 1}, True)
    assert "out of memory" in gpu["last_error"]


def test_a_job_that_stays_in_progress_on_a_healthy_server_is_cancelled_at_its_deadline(channel, on_air):
    """Upstream #2327."""
    with on_air([server := Server()], "(hang)", deadline_seconds=1):
        assert (failures(channel, 2)["retries"], server.dead, len(server.cancelled)) == ({"deadline": 2}, False, 2)
        assert channel.metrics()["generation_wasted_seconds_total:gpu-1"] == pytest.approx(2, abs=0.1)


def test_a_server_whose_engine_has_died_is_rested(channel, on_air):
    """Upstream #5835: the process stays."""
    with on_air([server := Server()], "(dead)"):
        gpu = failures(channel, 2)
        assert (gpu["failures"], gpu["up"], gpu["state"]) == ({"unavailable": 2}, False, "resting")
        assert "engine is dead" in channel.status()["problems"][0]
        assert (channel.metrics()["generator_state:gpu-1:resting"], server.jobs) == (1, {})


def test_a_server_that_exits_under_a_job_is_down(channel, on_air, virtual_time):
    with on_air([server := Server()], "(hang)"):
        channel.wait_for(lambda: server.jobs)
        server.dead = True
        virtual_time.stop_serving()
        (gpu,) = channel.wait(lambda status: "connection" in status["generators"][0]["failures"])["generators"]
    assert (gpu["up"], gpu["clips"], gpu["retries"]) == (False, 0, gpu["failures"])


@pytest.mark.parametrize("http_status", [500, 400])
def test_a_refused_task_is_reported_in_plain_words_and_not_retried(channel, on_air, http_status):
    with on_air([Server(tasks="ref2va", invalid_status=http_status)], "A fox"):
        gpu = failures(channel, 2)
    assert (gpu["failures"], gpu["retries"]) == ({"refused": 2}, {})
    assert gpu["last_error"].startswith("the server does not offer this task")


def test_a_refused_step_count_is_reported_in_plain_words(channel, on_air):
    with on_air([Server(fasth3=1)], "A fox"):
        assert failures(channel, 1)["last_error"].startswith("the server wants another step count; set profile")


@pytest.mark.parametrize("source", ["api_key_env", "api_key_file"])
def test_a_key_comes_from_the_environment_or_a_file_and_is_never_shown(channel, on_air, tmp_path, monkeypatch, source):
    (tmp_path / "KEY").write_text("sk-right-71\r\n")
    monkeypatch.setenv("KEY", "sk-right-71")
    with on_air([Server("sk-right-71"), Server("sk-other-72")], "A fox", **{source: "KEY"}):
        assert failures(channel, 1, generator=1)["retries"] == {}
        status = channel.wait_for_kind("fresh")
        assert status["problems"][0].startswith("generator gpu-2: the server refused the API key")
        assert "sk-right" not in f"{status}{channel.metrics()}{channel.public()}{channel.log}"


def test_a_cancel_that_wedges_the_server_rests_it_and_the_other_carries_the_channel(channel, on_air):
    """Upstream #5821. The retry must go to the other server."""
    servers = [wedged := Server(always="(wedge)"), Server(seconds=0.5)]
    with on_air(servers, "A\nB\nC\nD\nE\nF\nG", "[buffer]\ntarget_seconds = 600", deadline_seconds=3):
        status = channel.wait(lambda status: status["generators"][0]["up"] is False, 90)
    first, second = status["generators"]
    assert (set(first["failures"]), first["retries"], wedged.dead) == ({"deadline"}, first["failures"], False)
    assert (second["failures"], status["on_air"]["kind"], status["dropped_prompts"]) == ({}, "fresh", 0)


def test_a_server_never_gets_two_requests_at_once_or_an_invalid_one(channel, on_air):
    """Upstream #6964 deadlocked on concurrent invalid requests, and #5835 failed after a wrong frame rate."""
    with on_air([server := Server(seconds=0.3)], "A fox", frames=362):
        status = channel.wait(lambda status: status["generators"][0]["clips"] >= 3)
    assert (status["generators"][0]["failures"], server.engine("queued-behind")) == ({}, [])


def test_a_delete_that_leaves_the_gpu_running_only_delays_the_retry(channel, on_air):
    """Upstream #6403."""
    with on_air([server := Server(seconds=0.1, first="(unstoppable) (sleep=6)")], "A fox", deadline_seconds=4):
        (gpu,) = channel.wait_for_kind("fresh")["generators"]
    assert (gpu["retries"], server.engine("done")[0]) == ({"deadline": 1}, server.engine("start")[0])


@pytest.mark.parametrize(("word", "reason"), [("(leak)", "server_error"), ("(close)", "unavailable")])
def test_a_server_that_fails_from_its_second_request_on_is_rested_until_restarted(channel, on_air, word, reason):
    """Upstream #6400 ran out of memory, and #4634 closed its executor and gave 504."""
    # One prompt that fails twice counts once against the server, so there are many.
    with on_air([server := Server(always=word)], "\n".join(f"Take {n}" for n in range(50)), retries=0):
        gpu = failures(channel, 3 if reason == "unavailable" else 4)  # The first clip, once prepared, forgives one.
        assert (list(gpu["failures"]), gpu["clips"], gpu["up"]) == ([reason], 1, False)
        server.restart()
        channel.wait(lambda status: status["generators"][0]["clips"] == 2)


def test_a_job_that_a_restart_lost_is_submitted_again(channel, on_air):
    with on_air([Server(first="(forget)")], "A fox"):
        status = channel.wait_for_kind("fresh")
    assert (status["generators"][0]["retries"], status["problems"]) == ({"lost": 1}, [])


@pytest.mark.parametrize(("word", "unreadable"), [("(html)", 1), ("(endless)", 0)])
def test_a_download_that_is_no_clip_or_never_ends_is_refused(channel, on_air, word, unreadable):
    with on_air([Server(first=word)], "A fox", "[prepare]\nmax_clip_megabytes = 2\n[buffer]\ntarget_seconds = 1"):
        status = channel.wait_for_kind("fresh")
    assert status["generators"][0]["retries"] == {"bad_output": 1}
    assert (status["preparing"]["unreadable_clips"], list((channel.state_dir / "spool").iterdir())) == (unreadable, [])


@pytest.mark.parametrize("words", ["(hang) (conflict)", "(hang) (slow-post)"])
def test_a_job_is_deleted_though_the_delete_is_refused_or_its_post_unanswered(channel, on_air, words):
    with on_air([server := Server(seconds=0.1, first=words)], "A", deadline_seconds=2):
        assert channel.wait_for_kind("fresh")["generators"][0]["retries"]["deadline"] >= 1
        assert server.engine("start")[0] in server.cancelled
