"""Faults that need a server in a process of its own: one that blocks, and those of vLLM-Omni's real routes."""

import contextlib
import sqlite3

import pytest

from tests.support.channel import SMALL, Channel
from tests.support.client import fetch
from tests.support.hls import Recorder
from tests.support.omni import OmniServer


@contextlib.contextmanager
def on_air(tmp_path, servers, prompt, settings="", **keys):
    """A channel whose only prompt is `prompt`, with one generator for each server: gpu-1, gpu-2."""
    (tmp_path / "prompts.txt").write_text(prompt)
    tables = "".join(server.table(name=f"gpu-{n}", **keys) for n, server in enumerate(servers, 1))
    settings = f'{SMALL}[prompts]\nambient_file = "prompts.txt"\n{settings}\n{tables}'
    with Channel(tmp_path, settings) as channel:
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


@pytest.mark.omni
@pytest.mark.timeout(400)
def test_the_fault_switches_of_one_server(tmp_path_factory):
    """[sleep], [fail], [hang], [dead] and [fatal], in turn, since the real routes take a minute to start."""
    with OmniServer(tmp_path_factory.mktemp("server"), real=True) as server:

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
            assert channel.metrics()["generation_wasted_seconds_total:gpu-1"] >= 2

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


@pytest.mark.omni
@pytest.mark.timeout(400)
@pytest.mark.parametrize("http_status", [500, 400])
def test_a_refused_task_is_reported_in_plain_words_and_not_retried(tmp_path, http_status):
    with (
        OmniServer(tmp_path, real=True, tasks="ref2va", invalid_status=http_status) as server,
        on_air(tmp_path, [server], "A fox") as channel,
    ):
        generator = failures(channel, 2)
    assert (generator["failures"], generator["retries"]) == ({"refused": 2}, {})
    assert generator["last_error"].startswith("the server does not offer this task")


def test_a_server_that_is_silent_while_it_encodes_has_not_failed(tmp_path):
    """Upstream #7095."""
    with (
        OmniServer(tmp_path) as server,
        on_air(tmp_path, [server], "(block)", "[buffer]\ntarget_seconds = 1") as channel,
    ):
        (generator,) = channel.wait_for_kind("fresh")["generators"]
    assert (generator["failures"], generator["generation_seconds"] >= 5) == ({}, True)
