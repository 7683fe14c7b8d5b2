"""What only a prompt's sender can do, and likes."""

import json

import pytest

from tests.support.channel import STUCK, rehearsal
from tests.support.client import fetch

KEY, OTHER_KEY = "0123456789abcdef", "fedcba9876543210"
HOME, ELSEWHERE = "192.0.2.1", "192.0.2.2"


def call(channel, method, path, text=None, *, key=None, client=HOME):
    headers = {"X-Forwarded-For": client} | ({"Prompt-Key": key} if key else {})
    status, headers, body = fetch(channel.url + path, headers, text and json.dumps({"text": text}).encode(), method)
    return status, json.loads(body) if "json" in headers["Content-Type"] else body


def send(channel, text="A fox", **sender):
    status, prompt = call(channel, "POST", "/api/prompts", text, **sender)
    assert status == 202, prompt
    return f"/api/prompts/{prompt['id']}"


def wait_until_aired(channel, path):
    channel.wait_for_prompt(path.rpartition("/")[2], "aired")


@pytest.mark.parametrize(
    ("sender", "again", "strangers"),
    [
        ({"key": KEY}, {"key": KEY, "client": ELSEWHERE}, [{}, {"key": OTHER_KEY}]),
        ({}, {}, [{"client": ELSEWHERE}, {"key": KEY}]),
    ],
)
def test_its_sender_alone_can_watch_a_clip_again_until_it_is_taken_down(channel, sender, again, strangers):
    path = send(channel.start(rehearsal()), **sender)
    assert call(channel, "GET", path, **sender)[1]["clip_url"] is None
    wait_until_aired(channel, path)
    url = call(channel.kill().start(), "GET", path, **again)[1]["clip_url"]
    status, video = call(channel, "GET", url, **again)
    assert (status, video[4:8]) == (200, b"ftyp")
    for stranger in strangers:
        assert (call(channel, "GET", path, **stranger)[1]["clip_url"], call(channel, "GET", url, **stranger)[0]) == (
            None,
            403,
        )
    channel.command("prompt", "--reject", path.rpartition("/")[2])
    assert (call(channel, "GET", path, **sender)[1]["clip_url"], call(channel, "GET", url, **sender)[0]) == (None, 404)


@pytest.mark.parametrize("state", ["generating", "ready"])
def test_a_prompt_that_is_taken_back_never_airs(channel, state):
    channel.start(rehearsal(job_seconds=3)).admin("POST", "/api/slate", {"on": True})
    path = send(channel, key=KEY)
    channel.wait_for_prompt(prompt := path.rpartition("/")[2], state)
    assert [call(channel, "DELETE", path, key=key)[0] for key in (None, OTHER_KEY, KEY, KEY)] == [403, 403, 200, 200]
    channel.kill().start().admin("POST", "/api/slate", {"on": False})
    assert channel.run(30).prompt(prompt)["reason"] == "its sender took it back"
    assert prompt not in {item["prompt"] for item in channel.as_run()}
    assert state != "ready" or prompt not in {clip["prompt"] for clip in channel.clips().values()}


def test_one_that_has_aired_cannot_be_taken_back_and_its_reruns_name_it(channel):
    path = send(channel.start(rehearsal()))
    wait_until_aired(channel, path)
    assert call(channel, "DELETE", path)[0] == 409
    channel.command("set", "--drain", "rehearsal")
    channel.wait(lambda status: (status["on_air"]["kind"], status["on_air"]["title"]) == ("rerun", "A fox"), 600)
    item = channel.public()["programme"][-1]
    assert (item["prompt"], item["made_for"]) == (None, path.rpartition("/")[2])


def test_a_repeated_send_is_the_same_prompt_even_after_it_has_aired_and_a_restart(channel):
    path = send(channel.start(rehearsal()), key=KEY)
    assert send(channel, key=KEY) == send(channel) == path
    wait_until_aired(channel, path)
    assert send(channel.kill().start(), key=KEY, client=ELSEWHERE) == path
    assert [call(channel, "POST", "/api/prompts", "A hen", key=key)[0] for key in (KEY, "short")] == [409, 400]


def test_a_prompt_that_joins_another_is_told_so_and_cannot_take_it_back(channel):
    channel.start(STUCK).wait(lambda status: status["in_flight_seconds"])
    path, second = send(channel, key=KEY), {"key": OTHER_KEY, "client": ELSEWHERE}
    answers = [call(channel, "POST", "/api/prompts", "a fox!", **second)[1] for _ in range(2)]
    assert [(answer["yours"], answer["votes"]) for answer in answers] == [(False, 2)] * 2
    assert call(channel, "DELETE", path, **second)[0] == 403


def test_a_typo_costs_no_turn_but_only_once_in_a_cooldown(channel):
    channel.start(STUCK).wait(lambda status: status["in_flight_seconds"])
    for text in "A fxo", "A fxx":
        assert call(channel, "DELETE", send(channel, text))[0] == 200
    assert call(channel, "POST", "/api/prompts", "A fox")[0] == 429


def test_a_blocked_word_can_be_corrected_at_once_and_a_second_says_that_it_cost_the_turn(channel, tmp_path):
    (tmp_path / "words.txt").write_text("vile")
    channel.start('[prompts]\nblock_file = "words.txt"\n' + STUCK)
    assert call(channel, "POST", "/api/prompts", "A vile fox")[0] == 422
    send(channel)
    errors = [call(channel, "POST", "/api/prompts", "Vile", client=ELSEWHERE)[1]["error"] for _ in range(3)]
    assert (["used up your turn" in error for error in errors], "every 20 s" in errors[2]) == (
        [False, True, False],
        True,
    )


def test_each_viewer_likes_the_clip_on_screen_once_also_across_a_kill(channel):
    clip = channel.start(rehearsal()).wait_for_kind("fresh")["on_air"]["clip"]
    like = f"/api/clips/{clip}/votes"
    assert [call(channel, "POST", like, client=client)[0] for client in (HOME, HOME, ELSEWHERE)] == [200, 409, 200]
    assert channel.status()["on_air"]["likes"] == channel.run(0.25).public()["programme"][-1]["likes"] == 2
    unaired = next(each for each in channel.run(1).clips().values() if not each["plays"])
    assert call(channel, "POST", f"/api/clips/{unaired['id']}/votes")[0] == 404
    channel.kill().start().wait(lambda status: status["on_air"]["clip"] == clip)
    assert (call(channel, "POST", like)[0], channel.clips()[clip]["likes"]) == (409, 2)
    channel.command("set", "--withhold", clip)
    assert call(channel, "POST", like, client="192.0.2.3")[0] == 404


def test_a_clip_that_will_be_shared_says_so_and_one_that_never_will_does_not(channel):
    clip = channel.start("[audience]\nsharing = true\n" + rehearsal()).wait_for_kind("fresh")["on_air"]["clip"]
    assert fetch(f"{channel.url}/clips/{clip}")[1]["Retry-After"] == "1"
    channel.command("set", "--withhold", clip)
    assert fetch(f"{channel.url}/clips/{clip}")[1]["Retry-After"] is None
