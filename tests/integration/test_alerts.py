"""Incidents and the webhook."""

import json
import re
from itertools import pairwise

import pytest
from aiohttp import web

from tests.support.channel import STUCK, generator
from tests.support.paths import ROOT

NO_FIRST_CLIP = "[alerts]\nfirst_clip_seconds = 1\n"


def start_and_end_an_incident(channel, hook):
    channel.start(NO_FIRST_CLIP + hook.setting + STUCK).wait(lambda status: status["incident"])
    channel.command("set", "expected_fresh_share=0")
    channel.wait(lambda status: not status["incident"])


def test_an_open_incident_is_not_announced_again_after_a_restart(channel):
    channel.start(NO_FIRST_CLIP + STUCK).wait(lambda status: status["incident"])
    assert "incident started" in channel.log
    assert channel.stop().start().run(3).status()["incident"]["trouble"] == "no_first_clip"
    assert "incident started" not in channel.log


def test_an_incident_keeps_its_age_across_a_restart(channel):
    age = channel.start(NO_FIRST_CLIP + STUCK).run(5).status()["incident"]["seconds"]
    channel.kill().time.advance(100)
    assert channel.start().status()["incident"]["seconds"] == pytest.approx(age + 100, abs=1)


def test_an_incident_that_has_ended_stays_ended(channel, hook):
    start_and_end_an_incident(channel, hook)
    assert channel.kill().start().status()["incident"] is None


def test_a_hang_warns_then_pages_then_resolves(channel, hook, omni):
    channel.start("[alerts]\nrecovery_seconds = 2\n" + hook.setting + omni.table).run(30)
    omni.seconds = 1000
    channel.wait_for(lambda: "incident_started" in hook.events)
    omni.seconds = 3
    channel.wait_for(lambda: "incident_ended" in hook.events, 300)
    assert [body["severity"] for body in hook.accepted] == ["ticket", "page", "resolved"]


def test_a_lasting_problem_is_one_alert_across_a_kill_and_its_end_another(channel, hook, tmp_path):
    channel.start('[buffer]\nfiller_dir = "filler"\n[alerts]\n' + hook.setting + STUCK).wait_for(lambda: hook.accepted)
    assert channel.run(1).kill().start().run(70).metrics()["alert_open:other:filler"] == 1
    (tmp_path / "filler").mkdir()
    channel.wait_for(lambda: len(hook.accepted) > 2)
    told = [(body["event"], body["severity"], body["subject"]) for body in hook.accepted]
    assert told == [
        ("problem_started", "ticket", "filler"),
        ("crashed", "ticket", "crash"),
        ("problem_ended", "resolved", "filler"),
    ]


def test_a_moderation_endpoint_that_is_down_is_an_alert(channel, hook):
    channel.start('[prompts]\nmoderation = { url = "http://127.0.0.1:9" }\n[alerts]\n' + hook.setting + STUCK).ask("Hm")
    (body,) = channel.wait_for(lambda: hook.accepted)
    assert (body["subject"], "cannot be reached" in body["cause"]) == ("moderation", True)


def test_a_generator_that_is_down_is_a_ticket_after_two_minutes(channel, hook):
    channel.start("[alerts]\n" + hook.setting + generator("vllm-omni", url="http://127.0.0.1:9")).run(115)
    assert (hook.events, channel.run(20).status()["alerts"]["open"][0]["severity"]) == ([], "ticket")
    assert hook.accepted[0]["summary"] == "Generator vllm-omni is down."


def test_a_test_with_no_route_says_how_to_add_one(channel):
    assert "alerts.notify_env" in channel.start(STUCK).command("alert", "--test", exit_code=1)


def test_the_webhook_retries_with_backoff_and_keeps_the_order(channel, hook):
    hook.answers = [503, 429, 408]
    start_and_end_an_incident(channel, hook)
    channel.wait_for(lambda: len(hook.accepted) == 2)
    assert hook.events == ["incident_started", "incident_ended"]
    assert [later - earlier for earlier, later in pairwise(hook.times[:4])] == pytest.approx([1, 2, 4], abs=0.3)


def test_an_alert_that_is_refused_for_good_does_not_hold_up_the_next(channel, hook):
    hook.answers = [404]
    start_and_end_an_incident(channel, hook)
    assert channel.wait_for(lambda: hook.events) == ["incident_ended"]
    assert "HTTP 404" in channel.log


def test_unsent_alerts_survive_a_kill_and_are_sent_once(channel, hook):
    hook.answers = [503] * 100
    start_and_end_an_incident(channel, hook)
    channel.kill()
    hook.answers = []
    channel.start().wait_for(lambda: len(hook.accepted) == 3)
    channel.run(1).kill().start().run(2)
    assert hook.events == ["incident_started", "incident_ended", "crashed", "crashed"]


def test_a_failing_webhook_is_reported_without_its_address(channel, hook):
    hook.answers = [503] * 100
    status = channel.start(NO_FIRST_CLIP + hook.setting + STUCK).wait(lambda status: status["problems"])
    assert status["problems"] == ["alerts to webhook: it answered HTTP 503"]
    assert channel.metrics()["alert_route_up:webhook"] == 0
    assert "s3cret" not in f"{channel.log}{status}"


def test_every_rule_of_prometheus_that_the_daemon_can_judge_has_a_concern():
    rules = set(re.findall(r"alert: Streamd(\w+)", (ROOT / "config/alerts.yml").read_text()))
    source = "".join(path.read_text() for path in (ROOT / "streamd").rglob("*.py"))
    unknown = {rule for rule in rules if json.dumps(re.sub("(?<=.)(?=[A-Z])", "_", rule).lower()) not in source}
    assert unknown <= {"Absent", "UnderrunExpected", "NoFreshClip", "Problem"}


def test_what_a_server_said_stays_text_in_the_alert(channel, hook, virtual_time):
    async def refuse(request):
        return web.json_response({"error": "<!channel>"}, status=503)

    (app := web.Application()).add_routes([web.post("/v1/videos", refuse)])
    channel.start(
        "[alerts]\nfirst_clip_seconds = 3\n" + hook.setting + generator("vllm-omni", url=virtual_time.serve(app))
    )
    (body,) = channel.wait_for(lambda: hook.accepted)
    assert (body["text"].startswith("streamd: "), "&lt;!channel&gt;" in body["text"], "<" in body["text"]) == (
        True,
        True,
        False,
    )
