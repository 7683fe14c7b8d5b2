"""The queue of requested prompts: getting in, votes, order, and a restart."""

import pytest

from tests.support.channel import BEHIND_A_PROXY, STUCK, generator
from tests.support.client import fetch


def viewer(number):
    return f"192.0.2.{number}"


@pytest.fixture
def queue(channel):
    """The ids of three queued prompts from viewers 0, 1 and 2, which fill the queue."""
    channel.start(BEHIND_A_PROXY + "[prompts]\nqueue_limit = 3\n" + STUCK).wait(lambda s: s["in_flight_seconds"])
    return [channel.ask(text, client=viewer(n)) for n, text in enumerate(["One", "Two", "Three"])]


def vote(channel, prompt, number):
    return channel.post(f"/api/prompts/{prompt}/votes", client=viewer(number))[0]


def test_a_full_queue_refuses_a_viewer_and_says_when_to_try_again(channel, queue):
    status, answer = channel.post("/api/prompts", {"text": "Four"}, client=viewer(9))
    assert (status, answer["retry_after"]) == (503, "30")


def test_a_duplicate_joins_the_first_as_a_vote(channel, queue):
    assert channel.ask("  three!", client=viewer(9)) == queue[2]
    assert channel.prompt(queue[2])["votes"] == 2


def test_the_cooldown_covers_a_whole_ipv6_household_and_a_forged_hop_does_not_escape_it(channel, queue):
    channel.ask("Three", client="2001:db8::1")
    status, answer = channel.run(5).post("/api/prompts", {"text": "Two"}, client=f"{viewer(9)}, 2001:db8::2")
    assert (status, answer["retry_after"]) == (429, "15")


def test_the_cooldown_ends(channel, queue):
    assert channel.run(20).ask("Two", client=viewer(0)) == queue[1]


def test_each_viewer_votes_once_and_the_sender_has_voted(channel, queue):
    assert [vote(channel, queue[1], number) for number in (1, 5, 5, 6)] == [409, 200, 409, 200]


def test_a_cancelled_prompt_gives_up_its_place(channel, queue):
    assert "cancelled" in channel.command("prompt", "--cancel", queue[0])
    assert channel.post("/api/prompts", {"text": "Five"}, client=viewer(9))[0] == 202


def test_a_prompt_that_has_ended_cannot_be_rejected(channel, queue):
    channel.command("prompt", "--cancel", queue[0])
    assert "the prompt is cancelled" in channel.command("prompt", "--reject", queue[0], exit_code=1)


def test_the_order_and_the_votes_survive_a_kill(channel, queue):
    first, second, third = queue
    for prompt, number in (second, 5), (second, 6), (third, 7):
        vote(channel, prompt, number)
    urgent = channel.command("prompt", "News", "flash").split()[0]
    listed = channel.kill().start().public()["prompts"]["queue"]
    assert [(prompt["id"], prompt["votes"]) for prompt in listed] == [(urgent, 1), (second, 3), (third, 2), (first, 1)]


def test_who_has_voted_survives_a_kill(channel, queue):
    vote(channel, queue[1], 5)
    assert vote(channel.kill().start(), queue[1], 5) == 409


def test_why_a_prompt_ended_survives_a_kill(channel, queue):
    channel.command("prompt", "--cancel", queue[0])
    assert channel.kill().start().prompt(queue[0])["reason"] == "the operator withdrew it"


def test_there_is_no_estimate_until_a_job_has_been_measured(channel, queue):
    assert {prompt["eta_seconds"] for prompt in channel.kill().start().public()["prompts"]["queue"]} == {None}


def test_queued_prompts_are_cancelled_when_the_channel_comes_back_without_a_generator(channel, queue, clips):
    channel.stop().start(generator("folder", path=clips))
    assert "takes no prompts" in channel.wait_for_prompt(queue[1], "cancelled")["reason"]


def test_a_forwarded_address_is_ignored_unless_a_trusted_proxy_sends_it(channel):
    channel.start("[http]\ntrusted_proxies = []\n" + STUCK)
    assert [channel.post("/api/prompts", {"text": str(n)}, client=viewer(n))[0] for n in (1, 2)] == [202, 429]


def test_another_sites_page_cannot_send_a_prompt(channel):
    assert (
        fetch(f"{channel.start(STUCK).url}/api/prompts", {"Sec-Fetch-Site": "cross-site"}, b'{"text": "x"}')[0] == 403
    )


def test_a_channel_of_files_tells_viewers_that_it_takes_no_prompts(channel, clips):
    status, answer = channel.start(generator("folder", path=clips)).post("/api/prompts", {"text": "A fox"})
    assert (status, answer["error"]) == (409, channel.public()["prompts"]["closed"])


def test_a_channel_of_files_tells_the_operator_too(channel, clips):
    assert "takes no prompts" in channel.start(generator("folder", path=clips)).command("prompt", "A fox", exit_code=1)
