"""Twitch's chat, against a scripted stand-in."""

import pytest

from tests.support.channel import STUCK, rehearsal
from tests.support.chat import Twitch


@pytest.fixture
def twitch(virtual_time):
    twitch = virtual_time.run(Twitch().start())
    yield twitch
    virtual_time.run(twitch.stop())


@pytest.fixture
def say(channel, twitch):
    def say(*lines):
        channel.wait(lambda status: status["chat"][0]["state"] == "connected")
        channel.time.run(twitch.send(*lines))
        return channel.run(0.1)

    return say


def prompts(channel):
    """Open or ended, by text."""
    answer = channel.admin("GET", "/api/prompts?ended=200")
    return {prompt["text"]: prompt for prompt in answer["prompts"] + answer["ended"]}


def state(channel):
    return channel.status()["chat"][0]


def test_the_command_sends_a_prompt_however_a_client_wraps_it(channel, twitch, say):
    channel.start(twitch.table("#SlowLakes") + STUCK)
    say(
        twitch.message(1, "!prompt A lake: at dawn", r"An\sotter"),
        twitch.message(2, "\x01ACTION !PROMPT 猫がいる\x01"),
        twitch.message(3, "@someone !prompt A reply \U000e0000", reply_parent_msg_id="x"),
        twitch.message(4, "!prompts are fun"),
        twitch.message(5, "use !prompt A hill"),
        twitch.message(6, "!prompt From elsewhere", source_room_id=8),
        twitch.message(7, "!prompt From here", source_room_id=7),
        b"\xff\xfe nonsense",
        "@only-tags",
        "",
    )
    found = prompts(channel)
    assert set(found) == {"A lake: at dawn", "猫がいる", "A reply", "From here"}
    assert (found["A lake: at dawn"]["author"], found["A reply"]["source"]) == ("An otter", "twitch/slowlakes")
    assert not any(line.startswith("PRIVMSG") for line in twitch.heard)


def test_the_cooldown_and_a_ban_go_by_the_id_and_not_the_name(channel, twitch, say):
    channel.start(twitch.table() + STUCK)
    say(
        twitch.message(1, "!prompt One", "a"),
        twitch.message(1, "!prompt Two", "b"),
        twitch.message(2, "!prompt Three", "a"),
    )
    assert (set(prompts(channel)), "every 20 s" in state(channel)["last_refusal"]) == ({"One", "Three"}, True)
    channel.command("prompt", "--ban", prompts(channel)["One"]["id"])
    channel.run(21)
    assert "Four" not in prompts(say(twitch.message(1, "!prompt Four", "c")))


@pytest.mark.parametrize(
    ("vote", "tags", "meant"),
    [
        ("!vote", {}, "C"),
        ("!vote 1", {}, "B"),
        ("!vote #2", {}, "C"),
        ("!vote @USER2", {}, "B"),
        ("@user2 !vote", {"reply_parent_msg_id": "m2"}, "B"),
    ],
)
def test_a_vote_names_a_prompt_and_counts_once_for_each_user(channel, twitch, say, vote, tags, meant):
    channel.start(twitch.table() + "[buffer]\ntarget_seconds = 1\n" + STUCK).command("set", "--drain", "rehearsal")
    say(twitch.message(1, "hello"), twitch.message(2, "!prompt B"), twitch.message(3, "!prompt C"))
    say(
        twitch.message(9, vote, **tags),
        *(twitch.message(8, wrong) for wrong in ("!vote 0", "!vote 99", "!vote ²", "!vote x")),
    )
    say(twitch.message(9, f"!vote user{2 if meant == 'B' else 3}", "renamed"))
    assert {text: prompt["votes"] for text, prompt in prompts(channel).items()} == {"B": 1, "C": 1} | {meant: 2}


def test_a_message_that_is_deleted_at_once_is_withdrawn(channel, twitch, say):
    channel.start(twitch.table() + STUCK)
    found = prompts(say(twitch.message(1, "!prompt Vile"), twitch.deletion("m1"), twitch.deletion("unknown")))["Vile"]
    assert (found["state"], channel.prompt(found["id"])["text"]) == ("rejected", None)


def test_deleting_a_message_that_only_joined_a_prompt_leaves_the_prompt(channel, twitch, say):
    channel.start(twitch.table() + STUCK)
    say(twitch.message(1, "!prompt A lake"), twitch.message(2, "!prompt a lake"), twitch.deletion("m2"))
    assert prompts(channel)["A lake"]["state"] == "queued"


@pytest.mark.parametrize(
    "removal", [lambda twitch: twitch.deletion("m1"), lambda twitch: twitch.ban(1), lambda twitch: twitch.ban(1, 600)]
)
def test_a_deletion_or_a_ban_withholds_the_clip_also_across_kills(channel, twitch, say, removal):
    channel.start(twitch.table() + rehearsal())
    say(twitch.message(1, "!prompt Vile"), twitch.message(2, "!prompt Fine"))
    channel.wait_for_prompt(prompts(channel)["Fine"]["id"], "aired")
    channel.kill().start()
    say(removal(twitch))
    found = prompts(channel.kill().start())
    assert (found["Vile"]["withheld"], found["Fine"]["withheld"]) == (True, False)
    assert "chat twitch/slowlakes: withdraw" in channel.command("status", "--actions")


def test_a_timeout_leaves_older_clips_alone_and_a_ban_does_not(channel, twitch, say, monkeypatch):
    monkeypatch.setattr("streamd.prompts.chat.room.TIMEOUT_REACH_SECONDS", 10)
    channel.start(twitch.table() + rehearsal())
    say(twitch.message(1, "!prompt Old")).run(15)
    assert [prompts(say(line))["Old"]["withheld"] for line in (twitch.ban(1, 1), twitch.ban(1))] == [False, True]


def test_clearing_the_chat_withdraws_its_open_prompts_and_no_others(channel, twitch, say):
    channel.start(twitch.table() + STUCK).ask("From the page")
    found = prompts(say(twitch.message(1, "!prompt From chat"), "@room-id=7 :tmi.twitch.tv CLEARCHAT #slowlakes"))
    assert (found["From chat"]["state"], found["From the page"]["state"] != "rejected") == ("rejected", True)


def test_any_message_wakes_an_idle_channel(channel, twitch, say):
    assert (
        channel.start(twitch.table() + "[buffer]\nidle_after_seconds = 10\n" + rehearsal())
        .run(40)
        .status()["idle"]["active"]
    )
    assert not say(twitch.message(1, "hello")).status()["idle"]["active"]


def test_it_answers_pings_and_obeys_reconnect_without_taking_a_message_twice(channel, twitch, say):
    channel.start(twitch.table() + "[prompts]\ncooldown_seconds = 0\n" + STUCK)
    say("PING :tmi.twitch.tv", line := twitch.message(1, "!prompt A lake"), ":tmi.twitch.tv RECONNECT")
    assert (state(channel)["problem"], "PONG :tmi.twitch.tv" in twitch.heard) == (None, True)
    assert (say(line).metrics()["chat_messages_total:twitch/slowlakes:dropped"], twitch.connections) == (1, 2)


def test_a_quiet_chat_stays_connected_and_a_dead_connection_is_replaced(channel, twitch):
    assert (state(channel.start(twitch.table() + STUCK).run(40))["state"], twitch.connections) == ("connected", 1)
    twitch.answers_pings = False
    assert (state(channel.run(35))["state"], twitch.connections) == ("connected", 2)


def test_an_outage_is_named_and_alerted_on_and_heals_by_itself(channel, twitch, say):
    channel.start(twitch.table() + rehearsal())
    say()
    channel.time.run(twitch.stop())
    status = channel.run(40).status()
    assert ("cannot be reached" in status["problems"][0], status["on_air"]["kind"]) == (True, "fresh")
    assert (status["alerts"]["open"][0]["subject"], channel.metrics()["chat_state:twitch/slowlakes:down"]) == (
        "chat twitch/slowlakes",
        1,
    )
    channel.time.run(twitch.start(twitch.port))
    channel.wait(lambda status: not status["problems"], 70)
    assert "Back" in prompts(say(twitch.message(1, "!prompt Back")))


def test_a_misspelt_channel_is_named(channel, twitch):
    assert (
        "#slowlkaes does not answer; check channel"
        in state(channel.start(twitch.table("slowlkaes") + STUCK).run(16))["problem"]
    )


def test_an_endless_line_costs_only_the_connection(channel, twitch, say):
    channel.start(twitch.table() + STUCK)
    say(b"x" * 40_000)
    assert "Next" in prompts(say(twitch.message(1, "!prompt Next")))


def test_a_flood_of_commands_is_thinned_and_a_deletion_in_it_still_counts(channel, twitch, say):
    channel.start(twitch.table() + STUCK)
    say(*(twitch.message(n, f"!prompt Idea {n}") for n in range(1000)), twitch.deletion("m1")).run(1)
    assert (state(channel)["messages"]["dropped"] >= 790, prompts(channel)["Idea 0"]["state"]) == (True, "rejected")


def test_a_like_goes_once_to_the_clip_that_the_platform_is_showing(channel, twitch, say):
    first = channel.start(twitch.table() + rehearsal()).wait_for_kind("fresh")["on_air"]["clip"]
    channel.wait(lambda status: status["on_air"]["clip"] != first)
    say(twitch.message(1, "!like"), twitch.message(1, "!like"), twitch.message(2, "!LIKE this"))
    assert {clip: each["likes"] for clip, each in channel.clips().items() if each["likes"]} == {first: 2}
