"""What is known of the pace and the last hour after a restart, and what viewers are told."""

import json

import pytest

from tests.support.channel import HEIGHT, STUCK, WIDTH, generator, rehearsal
from tests.support.client import fetch

SLOW = "[buffer]\nexpected_fresh_share = 0.25\n[prompts]\ncooldown_seconds = 0\n"


def test_the_pace_and_the_last_hour_are_as_they_were(channel):
    before = channel.start(SLOW + rehearsal(job_seconds=18)).run(120).status()
    after = channel.kill().start().status()
    assert (after["supply"], after["fresh_share"]) == pytest.approx((before["supply"], before["fresh_share"]), rel=0.05)


def test_the_pace_of_other_settings_is_not_used(channel):
    channel.start(rehearsal(job_seconds=1)).run(10).stop()
    assert channel.start(rehearsal(job_seconds=18)).stop().start().status()["supply"] is None


def test_a_job_that_goes_on_through_a_kill_airs_at_its_first_estimate(channel, omni):
    omni.seconds = 30
    prompt = channel.start(SLOW + omni.table).run(100).ask("An otter")
    due = channel.time.clock.now() + channel.prompt(prompt)["eta_seconds"]
    channel.wait_for_prompt(prompt, "generating")
    again = channel.run(15).kill().start().run(1).prompt(prompt)["eta_seconds"] + channel.time.clock.now()
    channel.wait_for_prompt(prompt, "airing")
    assert (again, channel.time.clock.now()) == pytest.approx((due, due), abs=3)


def test_a_waiting_prompt_goes_before_any_ambient_job(channel):
    channel.start(SLOW + rehearsal(job_seconds=18)).run(60)
    prompts = [channel.ask(text) for text in ("One", "Two")]
    channel.wait_for_prompt(prompts[0], "ready", "airing")
    assert channel.kill().start().run(1).prompt(prompts[1])["state"] == "generating"


@pytest.mark.parametrize(("has_aired", "seconds"), [(True, 60), (False, 100)])
def test_a_start_with_the_generator_down_pages_in_a_minute_unless_the_channel_is_new(channel, has_aired, seconds):
    if has_aired:
        channel.start("[buffer]\ntarget_seconds = 1\n" + rehearsal()).run(5).command("set", "--drain", "rehearsal")
        channel.run(15).stop()
    nobody = generator("vllm-omni", url="http://127.0.0.1:9", width=WIDTH, height=HEIGHT)
    status = channel.start("[alerts]\nfirst_clip_seconds = 100\n" + nobody).wait(lambda status: status["incident"], 120)
    assert status["uptime_seconds"] == pytest.approx(seconds, abs=3)


def test_viewers_are_told_when_the_generator_is_drained(channel):
    channel.start(rehearsal()).run(3).command("set", "--drain", "rehearsal")
    prompt = channel.run(45).prompt(channel.ask("An otter"))
    assert (prompt["eta_seconds"], prompt["delay"], channel.run(1).public()["coming"]["state"]) == (
        None,
        "paused",
        "paused",
    )


def test_the_sender_gets_the_time_to_air(channel):
    prompt = channel.start(rehearsal(job_seconds=2)).ask("An otter")
    assert 2 < channel.wait_for_prompt(prompt, "airing")["to_air_seconds"] < 8


def test_the_whole_queue_can_be_listed(channel):
    channel.start("[prompts]\ncooldown_seconds = 0\n" + STUCK).run(1)
    asked = [channel.ask(f"Wish {number}") for number in range(30)]
    assert [prompt["id"] for prompt in json.loads(fetch(f"{channel.url}/api/prompts")[2])["queue"]] == asked


def test_a_queue_that_is_full_of_held_prompts_does_not_ask_for_votes(channel):
    channel.start("[prompts]\ncooldown_seconds = 0\napproval = true\nqueue_limit = 1\n" + STUCK).ask("One")
    assert channel.post("/api/prompts", {"text": "Two"})[1]["error"] == "the queue is full; try again later"
