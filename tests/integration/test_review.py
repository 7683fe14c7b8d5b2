"""The review of pictures: what waits, what is kept apart, and what a restart makes of it."""

import contextlib
import json
import sqlite3

import pytest

from streamd.prepare.worker import work
from tests.support.channel import STUCK, fresh_seconds, generator, rehearsal
from tests.support.client import fetch
from tests.support.media import drop_in, number_of
from tests.support.moderation import Moderator
from tests.support.shows import KITCHEN, show_table

BAD = "A weasel"


@pytest.fixture
def moderator(virtual_time):
    moderator = Moderator()
    moderator.table = f'[review]\nurl = "{virtual_time.serve(moderator.app())}"\n'
    return moderator


def flag_all(moderator):
    moderator.is_vile = lambda picture: True


def held(channel, state=None):
    clips = channel.admin("GET", "/api/clips?kind=held")["clips"]
    return {clip["id"]: clip for clip in clips if state in (None, clip["held"])}


def aired(channel):
    return {item["clip"] for item in channel.as_run()} - {None}


def made(channel):
    return channel.status()["generators"][0]["clips"]


def test_a_clip_that_passes_airs_and_the_key_is_sent(channel, moderator, tmp_path):
    (tmp_path / "key").write_text("a-secret")
    channel.start(moderator.table + 'api_key_file = "key"\n' + rehearsal()).wait_for_kind("fresh")
    assert (moderator.keys, channel.metrics()["reviews_total:passed"] > 0) == ({"Bearer a-secret"}, True)


def test_an_endpoint_that_takes_few_requests_at_once_passes_each_clip_with_no_picture_sent_twice(channel, moderator):
    moderator.most_at_once = 4
    at_first = channel.start(moderator.table + rehearsal(frames=124)).run(2).status()["review"]["results"]
    results = (status := channel.run(20).status())["review"]["results"]
    assert (results["passed"] > 3, results["error"], status["problems"]) == (True, at_first["error"], [])
    assert moderator.requests <= 7 * (results["passed"] + 2)


def test_a_requested_clip_is_checked_while_it_is_encoded(channel, moderator):
    channel.start("[buffer]\ntarget_seconds = 1\n" + moderator.table + rehearsal(frames=362)).run(5)
    before = channel.metrics()["job_stage_seconds_sum:preparing"]
    channel.wait_for_prompt(channel.ask("A heron"), "aired")
    metrics = channel.metrics()
    assert (
        0.19 < metrics["prompt_stage_seconds_sum:preparing"] < 0.3 < metrics["job_stage_seconds_sum:preparing"] - before
    )


@pytest.mark.parametrize("mode", ["down", "hung", "nonsense", "text only"])
@pytest.mark.sampled(2)
def test_without_a_verdict_nothing_airs_or_counts_as_lead_until_the_endpoint_is_back(channel, moderator, mode):
    moderator.mode = mode
    prompt = channel.start(moderator.table + "timeout_seconds = 2\n" + rehearsal()).ask(BAD)
    status = channel.run(12).status()
    assert (status["lead_seconds"], aired(channel), channel.prompt(prompt)["delay"]) == (0, set(), "review")
    assert "cannot be checked" in status["verdict"]["cause"]
    moderator.mode = "up"
    channel.wait_for_prompt(prompt, "aired")
    assert channel.wait(lambda status: not status["problems"])["verdict"]["level"] == "ok"


def test_an_outage_stops_generation_costs_few_requests_and_raises_an_alert(channel, moderator):
    moderator.mode = "down"
    channel.start("[buffer]\ntarget_seconds = 600\n" + moderator.table + "max_held = 3\n" + rehearsal(job_seconds=2))
    requests = channel.run(40) and moderator.requests
    channel.ask(BAD)
    status = channel.run(60).status()
    assert (made(channel), status["review"]["stops_generation"]) == (4, True)
    assert 0 < moderator.requests - requests <= 6 * 6
    assert [alert["subject"] for alert in status["alerts"]["open"]] == ["review"]


def test_an_alert_whose_cause_has_gone_says_so_until_it_ends(channel, moderator):
    moderator.mode = "down"
    channel.start(moderator.table + rehearsal()).wait(lambda status: status["alerts"]["open"], 60)
    assert not channel.run(10).status()["alerts"]["open"][0]["clearing"]
    assert not channel.kill().start().status()["alerts"]["open"][0]["clearing"]
    moderator.mode = "up"
    assert channel.run(25).status()["alerts"]["open"][0]["clearing"]
    assert "cannot air. (its cause has gone" in channel.command("status")
    assert channel.run(60).status()["alerts"]["open"] == []


def test_held_clips_count_against_the_target_so_that_it_is_not_overshot(channel, moderator):
    moderator.mode = "down"
    assert made(channel.start("[buffer]\ntarget_seconds = 8\n" + moderator.table + rehearsal()).run(20)) == 2


def test_clips_that_a_kill_left_unchecked_are_checked_and_not_made_again(channel, moderator):
    moderator.mode = "down"
    prompt = channel.start(moderator.table + rehearsal(name="gpu")).ask(BAD)
    waiting = set(held(channel.run(10)))
    channel.kill().start(moderator.table + rehearsal(name="gpu", hang_rate=1)).run(10)
    assert (set(held(channel)), aired(channel)) == (waiting, set())
    moderator.mode = "up"
    channel.wait_for_prompt(prompt, "aired")
    channel.wait_for(lambda: aired(channel) == waiting)


def test_a_clip_file_without_its_record_is_checked_again(channel, moderator):
    flag_all(moderator)
    flagged = set(held(channel.start(moderator.table + rehearsal(job_seconds=2)).run(5)))
    channel.stop()
    with contextlib.closing(sqlite3.connect(channel.state_dir / "streamd.db")) as database, database:
        database.execute("DELETE FROM clips")
    channel.start(moderator.table + STUCK).run(5)
    assert (set(held(channel, "flagged")), aired(channel), len(flagged)) == (flagged, set(), 2)


@pytest.fixture
def flagged(channel, moderator):
    """The id of a prompt whose clip was flagged, on a channel that makes nothing more."""
    flag_all(moderator)
    prompt = channel.start(moderator.table + rehearsal(job_seconds=2)).ask(BAD)
    channel.wait_for_prompt(prompt, "rejected")
    channel.command("set", "--drain", "rehearsal")
    return channel.run(3).admin("GET", f"/api/prompts/{prompt}")


def test_the_sender_of_a_flagged_clip_is_told_and_its_text_is_hidden(channel, flagged):
    found = channel.prompt(flagged["id"])
    assert (found["reason"], found["text"]) == ("its clip did not pass the check of its pictures", None)


def test_the_operator_is_told_of_a_flagged_clip_and_can_watch_it(channel, flagged, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert f"{flagged['clip']}  flagged for violence" in channel.command("review")
    channel.command("review", "--save", flagged["clip"])
    assert (tmp_path / f"{flagged['clip']}.mp4").read_bytes()[4:8] == b"ftyp"
    channel.wait(lambda status: "flagged clips" in [alert["subject"] for alert in status["alerts"]["open"]])


@pytest.mark.parametrize("settings", ["", "fps = 25\n", "[review]\napproval = true\n"])
def test_a_flagged_clip_stays_off_air_after_a_kill_whatever_the_settings(channel, flagged, settings):
    channel.kill().start(settings + STUCK).run(10)
    assert (flagged["clip"] in held(channel, "flagged"), aired(channel)) == (True, set())
    assert "release it" in channel.command("set", "--reinstate", flagged["clip"], exit_code=1)


def test_a_released_clip_is_a_rerun_also_after_a_kill(channel, flagged):
    channel.command("review", "--release", flagged["clip"])
    assert channel.kill().start().wait_for_kind("rerun")["on_air"]["title"] == BAD


def test_a_flagged_clip_can_be_released_while_it_waits_to_be_encoded_again(channel, flagged):
    channel.stop().start("fps = 25\n" + STUCK).command("review", "--release", flagged["clip"])
    assert channel.wait_for_kind("rerun")["on_air"]["title"] == BAD


def test_a_flagged_clip_can_be_deleted(channel, flagged):
    channel.command("review", "--delete", flagged["clip"])
    assert not (channel.state_dir / "clips" / f"{flagged['clip']}.mp4").exists()


def test_a_ban_covers_a_flagged_clip_that_is_released(channel, flagged):
    channel.admin("POST", "/api/bans", {"clip": flagged["clip"]})
    channel.command("review", "--release", flagged["clip"])
    assert channel.clips()[flagged["clip"]]["withheld"] == "ban"


def test_flagged_clips_keep_to_their_budget_and_the_verdict_names_them(channel, moderator):
    flag_all(moderator)
    channel.start(moderator.table + "flagged_megabytes = 0.1\n" + rehearsal(job_seconds=1)).run(20)
    assert "has flagged the last" in channel.status()["verdict"]["cause"]
    channel.command("set", "--drain", "rehearsal")
    sizes = [path.stat().st_size for path in channel.run(3).state_dir.glob("clips/*")]
    assert (0 < sum(sizes) <= 100_000, made(channel) > len(sizes)) == (True, True)


@pytest.mark.parametrize("vile", [range(1), range(30, 55), range(119, 120)])
@pytest.mark.sampled(1)
def test_a_second_of_anything_is_seen_and_so_are_the_first_and_last_frames(
    channel, moderator, clips, vile, monkeypatch
):
    monkeypatch.setattr("tests.support.canned._messages", real_messages)
    moderator.is_vile = lambda picture: number_of(picture) in vile
    drop_in(clips, "bad.mp4", range(120))
    drop_in(clips, "good.mp4", range(200, 320))
    channel.start(moderator.table + generator("folder", path=clips)).wait(lambda status: fresh_seconds(status) >= 5)
    assert {clip["title"]: clip["held"] for clip in channel.clips().values()} == {"bad": "flagged", "good": None}


def real_messages(task):
    """With the real encoder, so that the stored clip holds the file's own pictures."""

    class Nobody:
        send = receive = staticmethod(lambda *message: None)

    yield work(task, Nobody)


def test_a_chain_goes_on_only_from_a_clip_that_has_passed(channel, moderator, omni):
    square = omni.table.replace("224", "256").replace("128", "256")
    moderator.mode = "down"
    channel.start("[buffer]\ntarget_seconds = 60\n" + moderator.table + square + "chain = true\n").run(20)
    assert (len(omni.prompts) > 1, any("<Picture 1>" in prompt for prompt in omni.prompts)) == (True, False)
    moderator.mode = "up"
    channel.wait_for(lambda: any("<Picture 1>" in prompt for prompt in omni.prompts))


def test_with_approval_each_clip_waits_for_a_person_across_a_kill(channel):
    channel.start("[review]\napproval = true\nmax_held = 2\n" + rehearsal(job_seconds=2)).run(20)
    first, *others = held(channel.kill().start().run(10), "approval")
    assert (aired(channel), channel.public()["coming"]["state"]) == (set(), "review")
    assert "wait for approval, so no more are made" in channel.status()["verdict"]["cause"]
    channel.command("review", "--release", first)
    assert (channel.run(1.5).status()["on_air"]["kind"], aired(channel), len(others)) == ("fresh", {first}, 2)


def test_with_both_a_person_sees_only_what_the_endpoint_has_passed(channel, moderator):
    prompt = channel.start(moderator.table + "approval = true\n" + rehearsal(frames=362)).ask(BAD)
    clip = channel.run(10).admin("GET", f"/api/prompts/{prompt}")["clip"]
    assert (held(channel)[clip]["held"], aired(channel), channel.prompt(prompt)["eta_seconds"]) == (
        "approval",
        set(),
        None,
    )
    channel.command("review", "--release", clip)
    channel.wait_for_prompt(prompt, "aired")


def test_the_clip_of_a_rejected_prompt_stops_waiting_and_does_not_air_when_the_endpoint_is_back(channel, moderator):
    moderator.mode = "down"
    prompt = channel.start(moderator.table + rehearsal()).ask(BAD)
    clip = channel.run(5).command("prompt", "--reject", prompt, "--json")["clip"]
    moderator.mode = "up"
    channel.kill().start().run(20)
    assert (list(held(channel, "withdrawn")), clip in aired(channel)) == ([clip], False)


@pytest.mark.parametrize("state", ["unchecked", "approval"])
@pytest.mark.sampled(1)
def test_without_the_review_its_clips_wait_for_a_release_and_hold_nothing_up(channel, moderator, state):
    moderator.mode = "down"
    review = (moderator.table if state == "unchecked" else "[review]\napproval = true\n") + "max_held = 2\n"
    first, *others = waiting = held(channel.start(review + rehearsal()).run(5), state)
    channel.stop().start(rehearsal()).run(15)
    assert (bool(aired(channel)), aired(channel) & set(waiting)) == (True, set())
    channel.command("review", "--release", first)
    channel.wait_for(lambda: first in aired(channel))
    assert list(held(channel, state)) == others


def test_clips_that_wait_for_approval_still_do_under_an_endpoint_alone(channel, moderator):
    waiting = set(held(channel.start("[review]\napproval = true\n" + rehearsal()).run(5)))
    assert set(held(channel.stop().start(moderator.table + STUCK).run(10), "approval")) == waiting != set()


def test_the_viewer_port_cannot_release(channel, flagged):
    assert fetch(f"{channel.url}/api/clips/{flagged['clip']}/release", data=json.dumps({}).encode())[0] == 404


def test_a_scene_airs_only_once_each_of_its_clips_has_passed_and_a_kill_makes_none_twice(channel, tmp_path):
    settings = "[buffer]\ntarget_seconds = 1\n[review]\napproval = true\nmax_held = 2\n" + rehearsal(job_seconds=2)
    first, second, *_ = held(channel.start(settings + show_table(tmp_path, "kitchen", KITCHEN)).run(10))
    channel.command("review", "--release", second)
    assert aired(channel.kill().start().run(10)) == set()
    channel.command("review", "--release", first)
    assert [item["clip"] for item in channel.run(8).as_run() if item["kind"] == "fresh"] == [first, second]
