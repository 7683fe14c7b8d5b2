"""Each way that vLLM-Omni has failed, against a running channel.

In every test the channel stays on air, the counters are exact, and no job that streamd has given up is left on
the server.
"""

import contextlib
import sqlite3

import pytest

from tests.support.channel import SMALL, Channel
from tests.support.client import fetch
from tests.support.hls import Recorder
from tests.support.omni import BACKENDS, OmniServer

pytestmark = pytest.mark.timeout(600)


@contextlib.contextmanager
def on_air(tmp_path, servers, prompt, settings="", environment=None, **keys):
    """A channel whose only prompt is `prompt`, with one generator for each server: gpu-1, gpu-2."""
    (tmp_path / "prompts.txt").write_text(prompt)
    tables = "".join(server.table(name=f"gpu-{n}", **keys) for n, server in enumerate(servers, 1))
    settings = f'{SMALL}[prompts]\nambient_file = "prompts.txt"\n{settings}\n{tables}'
    with Channel(tmp_path, settings, environment=environment) as channel:
        with Recorder(channel, tmp_path / "air.mp4") as recorder:
            yield channel
        assert channel.stop() == 0
    recorder.check_unbroken()
    assert "Traceback" not in channel.log
    with contextlib.closing(sqlite3.connect(channel.state_dir / "streamd.db")) as database:
        kept = {ticket for (ticket,) in database.execute("SELECT ticket FROM open_jobs")}
    for server in filter(OmniServer.health, servers):
        for job in server.jobs():
            assert job["id"] in kept
            fetch(f"{server.url}/v1/videos/{job['id']}", server.headers, method="DELETE")  # For the next channel.


def failures(channel, count, generator=0):
    """The generator's status once it has failed this often."""
    status = channel.wait(lambda status: sum(status["generators"][generator]["failures"].values()) >= count, 90)
    return status["generators"][generator]


@pytest.mark.parametrize("real", BACKENDS)
@pytest.mark.timeout(400)
def test_the_fault_switches_of_one_server(tmp_path_factory, real):
    """[sleep], [fail], [hang], [dead] and [fatal], in turn, since the real routes take a minute to start."""
    with OmniServer(tmp_path_factory.mktemp("server"), real=real) as server:

        def channel_with(prompt, **keys):
            return on_air(tmp_path_factory.mktemp("channel"), [server], prompt, **keys)

        with channel_with("(sleep=1.5)") as channel:
            (generator,) = channel.wait_for_kind("fresh")["generators"]
            assert (generator["failures"], generator["up"]) == ({}, True)
            assert generator["generation_seconds"] >= 1.5

        with channel_with("(fail)", retries=1) as channel:
            status = channel.wait(lambda status: status["dropped_prompts"] == 1)
            (generator,) = status["generators"]
            assert (generator["failures"], generator["retries"]) == ({"server_error": 2}, {"server_error": 1})
            assert generator["up"], "one bad prompt does not condemn the server"
            assert "out of memory" in generator["last_error"]

        # Upstream #2327: a job that stays in_progress for ever, while /health says 200.
        with channel_with("(hang)", deadline_seconds=1) as channel:
            generator = failures(channel, 2)
            assert (generator["retries"], server.health()) == ({"deadline": 2}, 200)
            assert len(server.engine("cancelled")) >= 2
            assert channel.metrics()["generation_wasted_seconds_total:gpu-1"] == pytest.approx(2, abs=0.9)

        # Upstream #5835: the engine fails for good, and the process stays.
        with channel_with("(dead)") as channel:
            generator = failures(channel, 2)
            assert (generator["failures"], generator["up"], generator["state"]) == (
                {"unavailable": 2},
                False,
                "resting",
            )
            assert "engine is dead" in channel.status()["problems"][0]
            assert channel.metrics()["generator_state:gpu-1:resting"] == 1

        server.restart()
        with channel_with("(fatal)") as channel:
            generator = channel.wait(lambda status: "connection" in status["generators"][0]["failures"])["generators"][
                0
            ]
            assert (generator["up"], generator["clips"], generator["retries"]) == (False, 0, generator["failures"])


@pytest.mark.parametrize("real", BACKENDS)
@pytest.mark.parametrize("http_status", [500, 400])
def test_a_refused_task_is_reported_in_plain_words_and_not_retried(tmp_path, real, http_status):
    with (
        OmniServer(tmp_path, real=real, tasks="ref2va", invalid_status=http_status) as server,
        on_air(tmp_path, [server], "A fox") as channel,
    ):
        generator = failures(channel, 2)
    assert (generator["failures"], generator["retries"]) == ({"refused": 2}, {})
    assert generator["last_error"].startswith("the server does not offer this task")


def test_a_refused_step_count_is_reported_in_plain_words(tmp_path):
    with OmniServer(tmp_path, fasth3=1) as server, on_air(tmp_path, [server], "A fox") as channel:
        assert failures(channel, 1)["last_error"].startswith("the server wants another step count; set profile")


@pytest.mark.parametrize("source", ["api_key_env", "api_key_file"])
def test_a_key_comes_from_the_environment_or_a_file_and_is_never_shown(tmp_path, source):
    (tmp_path / "KEY").write_text("sk-right-71\r\n")
    with (
        OmniServer(tmp_path, api_key="sk-right-71") as right,
        OmniServer(tmp_path, api_key="sk-other-72") as other,
        on_air(tmp_path, [right, other], "A fox", environment={"KEY": "sk-right-71"}, **{source: "KEY"}) as channel,
    ):
        assert failures(channel, 1, generator=1)["retries"] == {}
        status = channel.wait_for_kind("fresh")
        assert status["problems"][0].startswith("generator gpu-2: the server refused the API key")
        assert "sk-right" not in f"{status}{channel.metrics()}{channel.public()}{channel.log}"


def test_a_cancel_that_wedges_the_server_rests_it_and_the_other_carries_the_channel(tmp_path):
    """Upstream #5821. The retry must go to the other server."""
    with (
        OmniServer(tmp_path, always="(wedge)") as wedged,
        OmniServer(tmp_path, seconds=0.5) as healthy,
        on_air(
            tmp_path, [wedged, healthy], "A\nB\nC\nD\nE\nF\nG", "[buffer]\ntarget_seconds = 600", deadline_seconds=3
        ) as channel,
    ):
        status = channel.wait(lambda status: status["generators"][0]["up"] is False, 90)
        first, second = status["generators"]
        assert (set(first["failures"]), first["retries"], wedged.health()) == ({"deadline"}, first["failures"], 200)
        assert (second["failures"], status["on_air"]["kind"], status["dropped_prompts"]) == ({}, "fresh", 0)


def test_a_server_never_gets_two_requests_at_once_or_an_invalid_one(tmp_path):
    """Upstream #6964 deadlocked on concurrent invalid requests, and #5835 failed after a wrong frame rate."""
    with OmniServer(tmp_path, seconds=0.3) as server, on_air(tmp_path, [server], "A fox", frames=362) as channel:
        status = channel.wait(lambda status: status["generators"][0]["clips"] >= 3)
    assert (status["generators"][0]["failures"], server.engine("queued-behind")) == ({}, [])


def test_a_server_that_is_silent_while_it_encodes_has_not_failed(tmp_path):
    """Upstream #7095."""
    with (
        OmniServer(tmp_path) as server,
        on_air(tmp_path, [server], "(block)", "[buffer]\ntarget_seconds = 1") as channel,
    ):
        (generator,) = channel.wait_for_kind("fresh")["generators"]
    assert (generator["failures"], generator["generation_seconds"] >= 5) == ({}, True)


def test_a_delete_that_leaves_the_gpu_running_only_delays_the_retry(tmp_path):
    """Upstream #6403."""
    with (
        OmniServer(tmp_path, first="(unstoppable) (sleep=6)") as server,
        on_air(tmp_path, [server], "A fox", deadline_seconds=4) as channel,
    ):
        (generator,) = channel.wait_for_kind("fresh")["generators"]
    assert (generator["retries"], server.engine("done")[0]) == ({"deadline": 1}, server.engine("start")[0])


@pytest.mark.parametrize(("word", "reason"), [("(leak)", "server_error"), ("(close)", "unavailable")])
def test_a_server_that_fails_from_its_second_request_on_is_rested_until_restarted(tmp_path, word, reason):
    """Upstream #6400 ran out of memory, and #4634 closed its executor and gave 504."""
    with OmniServer(tmp_path, always=word) as server, on_air(tmp_path, [server], "A\nB\nC\nD", retries=0) as channel:
        generator = failures(channel, 3)
        assert (generator["failures"], generator["clips"], generator["up"]) == ({reason: 3}, 1, False)
        server.restart()
        channel.wait(lambda status: status["generators"][0]["clips"] == 2)


def test_a_job_that_a_restart_lost_is_submitted_again(tmp_path):
    with OmniServer(tmp_path, first="(forget)") as server, on_air(tmp_path, [server], "A fox") as channel:
        status = channel.wait_for_kind("fresh")
    assert (status["generators"][0]["retries"], status["problems"]) == ({"lost": 1}, [])


@pytest.mark.parametrize(("word", "unreadable"), [("(html)", 1), ("(endless)", 0)])
def test_a_download_that_is_no_clip_or_never_ends_is_refused(tmp_path, word, unreadable):
    with (
        OmniServer(tmp_path, first=word) as server,
        on_air(
            tmp_path, [server], "A fox", "[prepare]\nmax_clip_megabytes = 2\n[buffer]\ntarget_seconds = 1"
        ) as channel,
    ):
        status = channel.wait_for_kind("fresh")
    assert (status["generators"][0]["retries"], status["preparing"]["unreadable_clips"]) == (
        {"bad_output": 1},
        unreadable,
    )
    assert list((channel.state_dir / "spool").iterdir()) == []


@pytest.mark.parametrize("words", ["(hang) (conflict)", "(hang) (slow-post)"])
def test_a_job_is_deleted_though_the_delete_is_refused_or_its_post_unanswered(tmp_path, words):
    with OmniServer(tmp_path, first=words) as server, on_air(tmp_path, [server], "A", deadline_seconds=2) as channel:
        assert channel.wait_for_kind("fresh")["generators"][0]["retries"]["deadline"] >= 1
        assert server.engine("start")[0] in server.engine("cancelled")
