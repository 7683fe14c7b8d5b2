"""Viewers' reports of what is on screen."""

import pytest

from tests.support.channel import BEHIND_A_PROXY, generator, rehearsal
from tests.support.chat import Twitch
from tests.support.client import fetch

SETTINGS = "[buffer]\ntarget_seconds = 1\n[audience]\nreports = true\n" + BEHIND_A_PROXY + rehearsal()


@pytest.fixture
def clip(channel):
    """The id, as the page knows it, of one of a few reruns on a channel that makes nothing more."""
    channel.start(SETTINGS).run(10).command("set", "--drain", "rehearsal")
    return channel.run(10).public()["programme"][-1]["clip"]


def report(channel, clip, viewer, **body):
    return channel.post(f"/api/clips/{clip}/reports", body, client=f"192.0.2.{viewer}")


def by_three(channel, clip):
    assert [report(channel, clip, viewer)[0] for viewer in (1, 2, 3)] == [202] * 3


def airs(channel, clip):
    since = channel.time.clock.date() + 1.3
    return clip in {item["clip"] for item in channel.run(40).admin("GET", f"/api/as-run?since={since}")["items"]}


def test_reports_are_off_until_asked_for(channel, clip):
    channel.command("set", "reports=false")
    assert (report(channel, clip, 1)[0], channel.run(1).public()["reports"]) == (404, False)


def test_a_report_reaches_the_operator_and_its_words_reach_no_alert_or_log(channel, clip):
    report(channel, clip, 1, reason="It is \x1b[31mvile\n@everyone")
    channel.wait(lambda status: "viewers' reports" in [alert["subject"] for alert in status["alerts"]["open"]])
    assert ("everyone" in channel.log, clip in channel.log) == (False, True)
    assert "a viewer says: It is [31mvile @everyone" in channel.kill().start().command("review")


def test_one_address_counts_once_for_a_clip(channel, clip):
    assert [report(channel, clip, 1)[0] for _ in range(9)] == [202] * 9
    assert (len(channel.clips()[clip]["reports"]), channel.clips()[clip]["kind"]) == (1, "rerun")


def test_one_address_has_only_so_many_reports_an_hour(channel, clip):
    channel.command("set", "reports_per_hour=2")
    answers = [report(channel, each, 1) for each in list(channel.clips())[:3]]
    assert [(status, answer["retry_after"]) for status, answer in answers] == [(202, None), (202, None), (429, "3600")]


def test_enough_reports_keep_a_clip_off_air_across_a_kill_until_they_are_dismissed(channel, clip):
    by_three(channel, clip)
    assert (airs(channel, clip), airs(channel.kill().start(), clip)) == (False, False)
    assert channel.clips()[clip]["withheld"] == "reports"
    channel.command("review", "--dismiss", clip)
    assert (airs(channel, clip), channel.status()["reports"]["clips"]) == (True, 0)


def test_a_dismissal_covers_those_who_have_reported_so_far(channel, clip):
    by_three(channel, clip)
    channel.command("set", "--reinstate", clip)
    by_three(channel.kill().start(), clip)
    assert (channel.clips()[clip]["kind"], len(channel.clips()[clip]["reports"])) == ("rerun", 3)
    assert [report(channel, clip, viewer) and channel.clips()[clip]["kind"] for viewer in (4, 5, 6)] == [
        "rerun",
        "rerun",
        "withheld",
    ]


def test_reports_count_for_the_scene(channel, omni):
    chains = generator("vllm-omni", url=omni.url, width=256, height=256, frames=107, chain=True)
    channel.start(SETTINGS.removesuffix(rehearsal()) + chains).run(60).command("set", "--drain", "vllm-omni")
    first = next(iter(channel.admin("GET", "/api/clips?kind=rerun")["clips"]))
    scene = [clip["id"] for clip in channel.clips().values() if clip["scene"] == first["scene"]]
    for clip, viewer in [(scene[0], 1), (scene[1], 1), (scene[1], 2)]:
        report(channel, clip, viewer)
    assert channel.status()["reports"]["scenes_off_air"] == 0
    report(channel, scene[2], 3)
    assert {channel.clips()[clip]["withheld"] for clip in scene} == {"reports"}
    channel.command("review", "--dismiss", scene[0])
    assert {channel.clips()[clip]["withheld"] for clip in scene} == {None}


@pytest.mark.parametrize("action", ["--withhold", "--remove"])
def test_taking_the_clip_down_settles_its_reports(channel, clip, action):
    by_three(channel, clip)
    channel.command("set", action, clip)
    assert (
        channel.status()["reports"] == channel.kill().start().status()["reports"] == {"clips": 0, "scenes_off_air": 0}
    )
    assert not airs(channel, clip)


def test_a_requested_clip_that_is_reported_off_air_ends_its_prompt(channel):
    prompt = channel.start(SETTINGS).ask("A weasel")
    channel.wait_for_prompt(prompt, "airing")
    by_three(channel, channel.run(1).public()["programme"][-1]["clip"])
    assert (channel.prompt(prompt)["reason"], channel.run(1).status()["on_air"]["title"] != "A weasel") == (
        "viewers reported its clip",
        True,
    )


@pytest.mark.parametrize(("body", "status"), [({"reason": "x" * 201}, 400), ({"reason": 5}, 400), ({}, 404)])
def test_bad_reports_are_refused(channel, clip, body, status):
    assert report(channel, clip if body else "0" * 16, 1, **body)[0] == status


def test_another_sites_page_cannot_report_for_its_visitors(channel, clip):
    assert fetch(f"{channel.url}/api/clips/{clip}/reports", {"Sec-Fetch-Site": "cross-site"}, b"{}")[0] == 403


def test_a_chat_moderators_timeout_leaves_the_reports_for_the_operator(channel, virtual_time):
    twitch = virtual_time.run(Twitch().start())
    channel.start(twitch.table() + SETTINGS).wait(lambda status: status["chat"][0]["state"] == "connected")
    virtual_time.run(twitch.send(twitch.message(5, "!prompt A weasel")))
    clip = channel.wait(lambda status: status["on_air"]["title"] == "A weasel")["on_air"]["clip"]
    report(channel, clip, 1)
    virtual_time.run(twitch.send(twitch.ban(5, seconds=10)))
    found = channel.run(1).clips()[clip]
    assert (found["kind"], len(found["reports"])) == ("withheld", 1)


def test_dismissing_a_clip_without_reports_is_refused_by_name(channel, clip):
    assert f"{clip}: it has no reports" in channel.command("review", "--dismiss", clip, exit_code=1)


def test_a_second_report_is_told_that_it_repeats_the_first(channel, clip):
    assert [channel.post(f"/api/clips/{clip}/reports")[1]["repeated"] for _ in range(2)] == [False, True]
