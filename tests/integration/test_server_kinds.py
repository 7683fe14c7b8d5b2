"""ComfyUI, SGLang and fal each get the life of a job that vLLM-Omni has."""

import contextlib
import sqlite3

import pytest
from aiohttp import web

from tests.support.channel import generator
from tests.support.servers import SERVERS, keys_for

KINDS = {
    "comfyui": ("comfyui", {}),
    "old comfyui": ("comfyui", {"has_jobs_route": False, "has_socket": False}),
    "sglang": ("sglang", {}),
    "fal": ("fal", {}),
}
AMPLE_BUDGET = "[budget]\nper_day = 100000\n"
SEARCHABLE = pytest.mark.parametrize("server", ["comfyui", "old comfyui", "sglang"], indirect=True)


@pytest.fixture(params=KINDS)
def server(request, virtual_time, tmp_path):
    kind, options = KINDS[request.param]
    server = SERVERS[kind](6, **options)
    keys = keys_for(kind, virtual_time.serve(server.app()), tmp_path) | {"name": "gpu", "max_in_flight": 1}
    server.kind, server.table = kind, lambda **more: AMPLE_BUDGET + generator(**keys | more)
    return server


def gpu(channel):
    return channel.status()["generators"][0]


def begin_one_job(channel, server, **keys):
    """The generator is drained, so any further job would be the same one again."""
    channel.start(server.table(**keys))
    (job,) = channel.wait_for(lambda: server.taken)
    channel.command("set", "--drain", "gpu")
    return job


def check_made_once(channel, server):
    channel.wait_for_kind("fresh")
    assert ([job.state for job in server.taken], gpu(channel)["failures"]) == (["done"], {})
    channel.wait_for(lambda: not server.left_behind())


@pytest.mark.parametrize("seconds_away", [0, 20], ids=["still-running", "finished-meanwhile"])
def test_a_job_is_picked_up_after_a_restart(channel, server, virtual_time, seconds_away):
    begin_one_job(channel, server)
    channel.run(1).stop()
    virtual_time.advance(seconds_away)
    check_made_once(channel.start(), server)


@SEARCHABLE
def test_a_job_whose_id_was_never_stored_is_found_after_a_restart(channel, server):
    begin_one_job(channel, server)
    channel.run(1).stop()
    with contextlib.closing(sqlite3.connect(channel.state_dir / "streamd.db")) as database, database:
        assert database.execute("UPDATE open_jobs SET ticket = NULL").rowcount == 1
    check_made_once(channel.start(), server)


@SEARCHABLE
@pytest.mark.parametrize("status", [None, 504])
def test_a_job_whose_answer_was_lost_is_found_and_not_sent_again(channel, server, status):
    server.turn_away("submit", status, handled=True)
    begin_one_job(channel, server)
    check_made_once(channel, server)


@pytest.mark.parametrize(("route", "status"), [("job", 502), ("job", None), ("content", 503), ("content", None)])
@pytest.mark.sampled(3)
def test_a_proxys_passing_error_costs_no_job(channel, server, route, status):
    begin_one_job(channel, server)
    for name in {"job": ["job", "queue"]}.get(route, [route]):
        server.turn_away(name, status, times=3)
    check_made_once(channel, server)


def test_a_job_past_its_deadline_is_stopped_on_the_server_and_tried_again(channel, server):
    server.seconds = 1000
    channel.start(server.table(deadline_seconds=10))
    channel.wait_for(lambda: len(server.taken) == 2)
    first, second = server.taken
    assert (first.state, gpu(channel)["retries"]) == ("cancelled", {"deadline": 1})
    assert first.id not in server.left_behind()
    assert second.is_open


def test_a_withdrawn_job_is_stopped_and_the_cancellation_is_repeated_until_it_arrives(channel, server):
    server.seconds = 1000
    job = begin_one_job(channel, server)
    for route in ("cancel", "interrupt"):
        server.turn_away(route, 503, times=2, body={"detail": "Try again"}, headers={"Retry-After": "1"})
    channel.run(1).command("set", "--withhold", gpu(channel)["jobs"][0]["id"])
    channel.wait_for(lambda: not server.left_behind())
    assert (job.state, gpu(channel)["failures"]) == ("cancelled", {})


def test_a_server_that_forgets_its_jobs_is_down_until_its_next_clip(channel, server, virtual_time):
    channel.start(server.table()).wait_for(lambda: server.taken)
    virtual_time.loop.call_soon_threadsafe(server.restart)
    channel.wait(lambda status: status["generators"][0]["retries"] == {"lost": 1} and status["problems"])
    assert channel.wait_for_kind("fresh")["problems"] == []


@pytest.mark.sampled(2)
def test_a_failed_job_is_tried_again_and_its_sender_is_told_in_the_end(channel, server):
    channel.start(server.table(retries=1)).wait_for_kind("fresh")
    prompt = channel.wait_for_prompt(channel.ask("A fox (fail)"), "failed")
    assert (prompt["reason"], gpu(channel)["failures"]) == ("the generator could not make it", {"server_error": 2})
    assert not {job.id for job in server.taken if job.says("fail")} & set(channel.run(5) and server.left_behind())


def test_a_wrong_key_is_named_and_never_shown(channel, server, tmp_path):
    server.api_key = "another"
    (tmp_path / "key").write_text("sk-wrong-51d2")
    status = channel.start(server.table(api_key_file="key")).wait(lambda status: status["problems"])
    assert "refused the API key" in status["problems"][0]
    assert (status["retries"], "sk-wrong-51d2" in f"{status} {channel.log}") == (0, False)


@pytest.mark.sampled(2)
def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(channel, server):
    server.turn_away("submit", 429, headers={"Retry-After": "40"})
    channel.start(server.table()).run(39)
    assert (server.taken, gpu(channel)["retries"]) == ([], {"unavailable": 1})
    assert channel.run(3) and server.taken


@pytest.mark.sampled(2)
def test_a_chain_starts_from_the_last_frame_of_its_clip(channel, server):
    channel.start(server.table(chain=True, **{} if server.kind == "fal" else {"width": 448, "height": 256}))
    (link, *_) = channel.wait_for(lambda: [job for job in server.taken if "<Picture 1>" in job.prompt])
    channel.wait_for(lambda: not link.is_open)
    assert (link.state, ".png" in str(link.body) or "image/png" in str(link.body)) == ("done", True)
    assert "png" not in str(server.taken[0].body)


@pytest.mark.parametrize(
    ("server", "shown", "words"),
    [
        ("comfyui", {"done": 0.5, "step": 4, "steps": 8}, "step 4 of 8"),
        ("sglang", {"done": 0.5, "queued": False}, "50%"),
    ],
    indirect=["server"],
)
def test_viewers_and_operators_see_the_servers_own_progress(channel, server, shown, words):
    server.seconds = 80
    begin_one_job(channel, server)
    channel.run(46)
    expected = {"done": None, "step": None, "steps": None, "queued": None} | shown
    assert channel.public()["coming"]["making"][0]["progress"] == gpu(channel)["jobs"][0]["progress"] == expected
    assert words in channel.command("status")


@pytest.mark.parametrize("server", ["sglang"], indirect=True)
def test_a_clip_in_cloud_storage_is_fetched_from_there_without_the_key(channel, server, virtual_time, tmp_path):
    async def stored(request):
        keys.append(request.headers.get("Authorization"))
        return web.Response(body=server.taken[0].clip)

    keys, store = [], web.Application()
    store.router.add_get("/clip.mp4", stored)
    server.cloud_url, server.api_key = f"{virtual_time.serve(store)}/clip.mp4", "sk-77aa"
    (tmp_path / "key").write_text(server.api_key)
    begin_one_job(channel, server, api_key_file="key")
    check_made_once(channel, server)
    assert keys == [None]


@pytest.mark.parametrize("server", ["sglang"], indirect=True)
def test_a_failure_on_a_broken_server_is_not_blamed_on_the_prompt(channel, server):
    channel.start(server.table(retries=0)).wait_for_kind("fresh")
    server.healthy = False
    channel.wait_for_prompt(channel.ask("A fox (fail)"), "failed")
    assert gpu(channel)["failures"] == {"unavailable": 1}
    assert "warming up or broken" in gpu(channel)["last_error"]


def test_a_job_of_another_kind_is_not_looked_for_on_this_server(channel, server):
    begin_one_job(channel, server)
    channel.run(1).stop()
    foreign = "xyz-123" if server.kind == "fal" else "xyz http://127.0.0.1:9/a http://127.0.0.1:9/b ../queue"
    with contextlib.closing(sqlite3.connect(channel.state_dir / "streamd.db")) as database, database:
        database.execute("UPDATE open_jobs SET ticket = ?", [foreign])
    channel.start().run(20)
    assert not [request for _, request in server.requests if "xyz" in request.path]


@pytest.mark.parametrize("server", ["sglang"], indirect=True)
def test_a_job_behind_another_shows_as_queued(channel, server):
    channel.start(server.table(max_in_flight=2)).run(3)
    assert sorted(bool(job["progress"] and job["progress"]["queued"]) for job in gpu(channel)["jobs"]) == [False, True]
