"""A job on a server outlives a restart, a proxy's errors and a failing disk, and is polled sparingly."""

import contextlib
import errno
import os
import socket
import sqlite3
from collections import defaultdict
from email.utils import formatdate
from pathlib import Path

import pytest
from aiohttp import web

from tests.support.channel import HEIGHT, WIDTH, generator
from tests.support.standin import Server


class ProxiedServer(Server):
    """The stand-in, behind a proxy that notes each request and can answer in its place."""

    def __init__(self, virtual_time, seconds):
        super().__init__(seconds=seconds, date=virtual_time.clock.date)
        self.times = defaultdict(list)
        self._answers = defaultdict(list)
        self._now = virtual_time.clock.now
        self.url = virtual_time.serve(self.app(self._proxy))

    def table(self, **keys):
        return generator("vllm-omni", url=self.url, width=WIDTH, height=HEIGHT, frames=107, **keys)

    def turn_away(self, route, status, times=1, headers=None):
        """`route` is the name of a handler."""
        self._answers[route] = [(status, headers)] * times

    @web.middleware
    async def _proxy(self, request, handler):
        route = request.match_info.handler.__name__
        self.times[route].append(self._now())
        if not self._answers[route]:
            return await handler(request)
        status, headers = self._answers[route].pop()
        return web.Response(status=status, headers=headers, text="<html>Try later</html>", content_type="text/html")


@pytest.fixture
def server(virtual_time):
    return ProxiedServer(virtual_time, seconds=6)


def begin_one_job(channel, server, settings=None):
    """Returns its id on the server. The generator is drained, so any further job would be the same one again."""
    channel.start(settings or server.table())
    (remote_job,) = channel.wait_for(lambda: list(server.jobs))
    channel.command("set", "--drain", channel.status()["generators"][0]["name"])
    return remote_job


def check_made_once(channel, server):
    status = channel.wait_for_kind("fresh")
    assert (len(server.prompts), server.cancelled, status["generators"][0]["failures"]) == (1, [], {})
    channel.wait_for(lambda: not server.jobs)


def edit_database(channel, sql):
    with contextlib.closing(sqlite3.connect(channel.state_dir / "streamd.db")) as database, database:
        assert database.execute(sql).rowcount == 1


@pytest.mark.parametrize("seconds_away", [0, 20], ids=["still-running", "finished-meanwhile"])
def test_a_stop_loses_no_job(channel, server, seconds_away):
    begin_one_job(channel, server)
    channel.stop().time.advance(seconds_away)
    check_made_once(channel.start(), server)


@pytest.mark.parametrize("seconds_in", [0, 2])
def test_a_stop_loses_no_job_whose_submission_is_unanswered(channel, server, seconds_in):
    server.first = "(slow-post)"
    begin_one_job(channel, server)
    check_made_once(channel.run(seconds_in).stop().start(), server)
    assert bool(server.times["list"]) == (seconds_in == 0), "an answer that comes during the stop is stored"


def test_a_stop_loses_no_job_whose_clip_is_being_fetched(channel, server):
    server.turn_away("content", 502, times=5)
    begin_one_job(channel, server)
    channel.wait_for(lambda: server.times["content"])
    check_made_once(channel.stop().start(), server)


def test_a_requested_prompt_airs_from_the_job_of_the_last_run(channel, server):
    asked = channel.start(server.table()).ask("A purple heron")
    channel.wait_for(lambda: any("purple heron" in prompt for prompt in server.prompts))
    channel.stop().start().wait_for_prompt(asked, "airing")
    assert sum("purple heron" in prompt for prompt in server.prompts) == 1


def test_adding_a_second_server_loses_no_job_of_the_first(channel, server, virtual_time):
    remote_job = begin_one_job(channel, server)
    (job,) = channel.status()["generators"][0]["jobs"]
    channel.stop().start(server.table() + ProxiedServer(virtual_time, seconds=60).table())
    assert channel.wait_for_kind("fresh")["on_air"]["clip"] == job["id"]
    assert (server.cancelled, remote_job in server.jobs) == ([], False)


def test_a_job_is_deleted_when_the_servers_have_changed_places(channel, server, virtual_time):
    other = ProxiedServer(virtual_time, seconds=6)
    channel.start(server.table() + other.table()).wait_for(lambda: server.jobs and other.jobs)
    left = [*server.jobs], [*other.jobs]
    channel.stop().start(other.table() + server.table()).wait_for_kind("fresh")
    assert (server.cancelled, other.cancelled) == left


@pytest.mark.parametrize("change", ["prompt = 'gone'", "generator = 'old'", "generator = 'old', ticket = NULL"])
def test_a_stored_job_that_is_not_taken_over_is_deleted(channel, server, change):
    remote_job = begin_one_job(channel, server)
    edit_database(channel.stop(), f"UPDATE open_jobs SET {change}")
    server.turn_away("delete", 503, times=2)
    channel.start().wait_for(lambda: not server.jobs)
    assert server.cancelled == [remote_job]


def test_the_search_for_an_unwanted_job_spares_a_new_one_with_the_same_prompt(channel, server, tmp_path):
    (tmp_path / "prompts.txt").write_text("A fox")
    begin_one_job(channel, server, '[prompts]\nambient_file = "prompts.txt"\n' + server.table(name="old"))
    edit_database(channel.stop(), "UPDATE open_jobs SET ticket = NULL")
    server.jobs.clear()
    server.first = "(slow-post)"
    server.turn_away("list", 502, times=4)
    channel.start('[prompts]\nambient_file = "prompts.txt"\n' + server.table(name="new"))
    assert (channel.wait_for_kind("fresh")["generators"][0]["failures"], len(server.times["list"])) == ({}, 5)


def test_the_job_of_a_server_that_has_left_the_settings_is_named_in_the_log(channel, server, virtual_time):
    remote_job = begin_one_job(channel, server)
    assert f"delete {remote_job}" in channel.stop().start(ProxiedServer(virtual_time, 6).table(name="new")).log


def test_a_proxys_error_at_the_start_loses_no_job_of_the_last_run(channel, server):
    begin_one_job(channel, server)
    channel.stop()
    server.turn_away("retrieve", 502, times=3)
    check_made_once(channel.start(), server)


@pytest.mark.parametrize(
    ("route", "status"),
    [("retrieve", 200), ("retrieve", 404), ("retrieve", 429), ("retrieve", 502), ("content", 429), ("content", 500)],
)
def test_a_few_errors_of_a_proxy_cost_no_job(channel, server, route, status):
    server.turn_away(route, status, times=5)
    begin_one_job(channel, server)
    check_made_once(channel, server)


def test_errors_that_go_on_fail_the_job_and_it_is_deleted(channel, server):
    server.turn_away("retrieve", 502, times=1000)
    remote_job = begin_one_job(channel, server)
    status = channel.wait(lambda status: status["generators"][0]["failures"])
    assert (status["generators"][0]["failures"], server.cancelled) == ({"unavailable": 1}, [remote_job])


@pytest.mark.parametrize("route", ["retrieve", "content", "delete"])
def test_retry_after_is_obeyed_beyond_the_usual_grace(channel, server, route):
    server.turn_away(route, 429, headers={"Retry-After": "12"})
    begin_one_job(channel, server)
    check_made_once(channel, server)
    assert 12 <= round(server.times[route][1] - server.times[route][0], 3) < 13


def test_a_generator_rests_until_the_date_that_a_refused_submission_names(channel, server):
    headers = {"Date": formatdate(100, usegmt=True), "Retry-After": formatdate(120, usegmt=True)}
    server.turn_away("create", 503, headers=headers)
    channel.start(server.table(deadline_seconds=10)).wait_for(lambda: server.jobs)
    assert 20 <= server.times["create"][1] - server.times["create"][0] < 21


def test_polls_are_few_and_the_gpu_hardly_waits_for_them(channel, virtual_time):
    server = ProxiedServer(virtual_time, seconds=20)
    channel.start(server.table()).wait_for(lambda: len(server.prompts) == 4)
    began, next_began = server.times["create"][2:]
    ages = [moment - began for moment in server.times["retrieve"] if began <= moment < next_began]
    assert (sum(age < 15 for age in ages) < 20, len(ages) < 60, next_began - began < 20.2) == (True, True, True)
    assert sum(moment < server.times["create"][0] + 2 for moment in server.times["retrieve"]) < 10


@contextlib.contextmanager
def failing_spool(monkeypatch, method, number):
    """Gives the list of the calls that have failed."""
    original, calls = getattr(Path, method), []

    def fail(path):
        calls.append(path)
        raise OSError(number, os.strerror(number))

    def call(path, *arguments, **keywords):
        return fail(path) if path.parent.name == "spool" else original(path, *arguments, **keywords)

    with monkeypatch.context() as patch:
        patch.setattr(Path, method, call)
        yield calls


@pytest.mark.parametrize(("method", "number"), [("open", errno.ENOSPC), ("open", errno.EMFILE), ("rename", errno.EIO)])
def test_a_clip_waits_on_its_server_past_the_deadline_while_the_disk_fails(
    channel, server, monkeypatch, method, number
):
    with failing_spool(monkeypatch, method, number):
        begin_one_job(channel, server, server.table(deadline_seconds=8))
        assert f"cannot save the clip: {os.strerror(number)}" in channel.run(25).status()["problems"][0]
    check_made_once(channel, server)
    assert not any("cannot save" in problem for problem in channel.status()["problems"])


def test_a_clip_that_waits_for_the_disk_outlives_a_restart(channel, server, monkeypatch):
    with failing_spool(monkeypatch, "open", errno.ENOSPC) as calls:
        begin_one_job(channel, server)
        channel.wait_for(lambda: calls)
        channel.stop()
    check_made_once(channel.start(), server)


def test_a_deleted_spool_is_made_again(channel, server):
    begin_one_job(channel, server)
    (channel.state_dir / "spool").rmdir()
    check_made_once(channel, server)


def test_a_failing_disk_holds_generating_back(channel, virtual_time, monkeypatch):
    server = ProxiedServer(virtual_time, seconds=1)
    with failing_spool(monkeypatch, "open", errno.ENOSPC):
        channel.start(server.table()).run(20)
        assert len(server.jobs) == len(server.prompts) <= 3


def test_a_disk_error_while_a_job_is_cleaned_up_costs_nothing(channel, server, monkeypatch):
    begin_one_job(channel, server)
    with failing_spool(monkeypatch, "unlink", errno.EIO) as calls:
        check_made_once(channel, server)
    assert calls


def test_having_no_descriptor_for_a_poll_costs_no_job(channel, server, monkeypatch):
    def no_socket(*arguments, **keywords):
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))

    server.turn_away("retrieve", 503, headers={"Retry-After": "3", "Connection": "close"})
    begin_one_job(channel, server, server.table(deadline_seconds=8))
    with monkeypatch.context() as patch:
        patch.setattr(socket, "socket", no_socket)
        channel.run(20)
    assert "Too many open files" in channel.log
    check_made_once(channel, server)


def test_a_job_behind_another_shows_as_queued(channel, server):
    jobs = channel.start(server.table(max_in_flight=2)).run(3).status()["generators"][0]["jobs"]
    assert sorted(bool(job["progress"] and job["progress"]["queued"]) for job in jobs) == [False, True]
