"""The heartbeat, and the alerts of crashes and of viewers' stalls."""

import pytest
from aiohttp import web

from streamd.deliver.hls.playlist import MEDIA_PLAYLIST
from tests.support.channel import STUCK, rehearsal
from tests.support.client import fetch


@pytest.fixture
def monitor(virtual_time):
    class Monitor:
        queries, status = [], 200

    async def take(request):
        Monitor.queries.append(request.query_string)
        return web.Response(status=Monitor.status)

    (app := web.Application()).add_routes([web.get("/api/push/s3cret", take)])
    url = f"{virtual_time.serve(app)}/api/push/s3cret?status=up&msg=OK&ping="
    Monitor.settings = f'[alerts]\nheartbeat_url = "{url}"\nheartbeat_seconds = 20\n'
    return Monitor


def test_the_heartbeat_goes_only_while_viewers_can_play(channel, monitor, monkeypatch):
    channel.start(monitor.settings + STUCK).run(55)
    assert monitor.queries == ["status=up&msg=OK&ping="] * 3
    with monkeypatch.context() as patch:
        patch.setattr("streamd.playout.air_loop.AirLoop.advancing", False)
        channel.run(45)
        assert len(monitor.queries) == 3
    channel.run(2)
    assert len(monitor.queries) == 4


def test_a_heartbeat_that_fails_is_a_problem_and_its_address_stays_secret(channel, monitor):
    monitor.status = 404
    (problem,) = channel.start(monitor.settings + STUCK).wait(lambda status: status["problems"])["problems"]
    assert problem.startswith("heartbeat: it answered HTTP 404")
    assert "s3cret" not in f"{channel.log}{channel.status()}{channel.metrics()}{channel.admin('GET', '/api/settings')}"
    monitor.status = 200
    channel.wait(lambda status: not status["problems"])


def test_a_start_after_a_crash_says_how_long_it_was_off_air_and_one_after_a_stop_nothing(channel, hook):
    channel.start("[alerts]\n" + hook.setting + STUCK).run(3).stop().start().run(3)
    assert hook.accepted == []
    channel.kill().time.advance(40)
    (alert,) = channel.start().wait_for(lambda: hook.accepted)
    assert (alert["event"], "channel" in alert, alert["channel_name"]) == ("crashed", False, "streamd")
    assert alert["summary"] in [f"streamd is back after a crash. It was off air for {n} s." for n in (40, 41)]
    assert [item["seconds"] for item in channel.as_run() if item["kind"] == "off"][-1] == pytest.approx(40, abs=2)


def test_a_crash_loop_pages_once_however_quick_it_is(channel, hook):
    channel.start("[alerts]\n" + hook.setting + STUCK)
    for _ in range(6):
        channel.run(1).kill().start()
    channel.run(10)
    told = [(body["event"], body["severity"]) for body in hook.accepted]
    assert told == [("crashed", "ticket")] * 2 + [("problem_started", "page")]
    channel.stop().time.advance(1800)
    assert channel.start().wait_for(lambda: hook.told("problem_ended"))[0]["subject"] == "crash loop"


@pytest.mark.parametrize(("stalling", "rounds", "is_told"), [(4, 12, True), (2, 12, False), (10, 1, False)])
def test_stalls_are_an_alert_only_if_many_viewers_keep_having_them(channel, hook, stalling, rounds, is_told):
    channel.start("[alerts]\n" + hook.setting + STUCK)
    for round in range(12):
        for number in range(10):
            channel.post("/api/heartbeat", {"ticket": number, "transport": "hls"}, client=f"192.0.2.{number}")
        for number in range(stalling if round < rounds else 0):
            channel.post("/api/reports", {"event": "stalled", "transport": "hls"}, client=f"192.0.2.{number}")
        channel.run(10)
    assert any(body["subject"] == "viewers' stalls" for body in hook.accepted) is is_told


def test_an_hls_player_without_the_page_counts_once_and_the_pages_own_not_twice(channel):
    channel.start(rehearsal())
    for client, more in [("192.0.2.1", {}), ("192.0.2.1", {}), ("192.0.2.2", {"Streamd-Page": "1"}), ("192.0.2.3", {})]:
        assert fetch(f"{channel.url}/hls/128p/{MEDIA_PLAYLIST}", {"X-Forwarded-For": client} | more)[0] == 200
    channel.post("/api/heartbeat", {"ticket": 1, "transport": "hls"}, client="192.0.2.3")
    assert channel.status()["viewers"] == {"hls": 2, "webrtc": 0}
    assert channel.run(15).status()["viewers"] == {"hls": 0, "webrtc": 0}


def test_prompts_that_wait_for_approval_are_one_ticket_until_none_does(channel, hook):
    channel.start("[prompts]\napproval = true\n[alerts]\n" + hook.setting + STUCK)
    prompt = channel.ask("A fox", client="192.0.2.1")
    assert channel.run(100) and hook.accepted == []
    (alert,) = channel.wait_for(lambda: hook.told("problem_started"))
    assert (alert["subject"], alert["severity"]) == ("held prompts", "ticket")
    channel.command("prompt", "--reject", prompt)
    channel.wait_for(lambda: hook.told("problem_ended"))
