"""YouTube's chat, against a scripted stand-in."""

import contextlib
import shutil
import sqlite3
from datetime import UTC, datetime
from itertools import pairwise
from types import SimpleNamespace

import pytest

from streamd.prompts.chat.quota import Quotas
from streamd.prompts.chat.removals import Removals
from streamd.prompts.chat.state import ChatState
from streamd.prompts.chat.youtube import YouTubeReader
from streamd.settings.chat import YouTubeSettings
from streamd.store.meta import read_meta
from tests.support.channel import STUCK, rehearsal
from tests.support.chat import VIDEO, YOUTUBE_CHANNEL, YOUTUBE_KEY, YouTube
from tests.support.paths import FIXTURES

DAY = 86_400


@pytest.fixture
def youtube(virtual_time, tmp_path):
    youtube = YouTube(virtual_time.clock.date)
    youtube.url = virtual_time.serve(youtube.app()) + "/youtube/v3"
    (tmp_path / "key").write_text(YOUTUBE_KEY)
    keys = f'url = "{youtube.url}"\nvideo = "https://youtu.be/{VIDEO}"\napi_key_file = "key"\ndaily_units = 1000000\n'
    youtube.table = f'[[chat]]\nkind = "youtube"\n{keys}'
    return youtube


@pytest.fixture
def read(virtual_time, youtube):
    """Starts a reader alone, so that days pass quickly."""

    def read(**keys):
        keys = {"kind": "youtube", "url": youtube.url, "api_key_env": "KEY"} | (keys or {"video": VIDEO})
        reader = SimpleNamespace(state=ChatState("youtube"), heard=[])

        async def hear(event):
            reader.heard.append(event.text)

        clock = virtual_time.clock
        quotas, removals = Quotas(clock, lambda event: None, {}), Removals(lambda event: None, [])
        run = YouTubeReader(YouTubeSettings(**keys), YOUTUBE_KEY, quotas, removals, reader.state, hear, clock).run
        virtual_time.loop.call_soon_threadsafe(lambda: setattr(reader, "task", virtual_time.loop.create_task(run())))
        virtual_time.advance(1)
        return reader

    return read


def prompts(channel):
    answer = channel.run(4).admin("GET", "/api/prompts?ended=200")
    return {prompt["text"]: (prompt["state"], prompt["votes"]) for prompt in answer["prompts"] + answer["ended"]}


def test_history_is_skipped_also_after_a_restart_and_new_messages_prompt_and_vote(channel, youtube):
    youtube.say("a", "!prompt History")
    channel.start(youtube.table + STUCK).run(1).command("set", "--drain", "rehearsal")
    youtube.add("superChatEvent", {"superChatDetails": {}})
    youtube.items.append(["not", "an", "item"])
    for user, text in [("b", "!prompt A lake"), ("b", "!prompt Too soon"), ("c", "!vote @b"), ("c", "!vote")]:
        youtube.say(user, text)
    assert prompts(channel) == prompts(channel.kill().start()) == {"A lake": ("queued", 2)}


def test_a_super_chats_comment_is_a_message_like_any_other(channel, youtube):
    channel.start(youtube.table + STUCK).run(1).command("set", "--drain", "rehearsal")
    for user, details in [("a", {"userComment": "!prompt A lake"}), ("b", {}), ("c", {"userComment": "!vote @a"})]:
        youtube.add("superChatEvent", {"superChatDetails": details}, {"channelId": user, "displayName": f"@{user}"})
    assert prompts(channel) == {"A lake": ("queued", 2)}


def test_a_ban_and_a_deletion_withdraw_prompts(channel, youtube):
    channel.start(youtube.table + STUCK).run(1)
    ids = [youtube.say(user, f"!prompt Of {user}") for user in "abc"]
    youtube.ban("a")
    youtube.add("messageDeletedEvent", {"messageDeletedDetails": {"deletedMessageId": ids[1]}})
    assert [text for text, (state, _) in prompts(channel).items() if state != "rejected"] == ["Of c"]


def test_what_was_spent_survives_a_kill(channel, youtube):
    channel.start(youtube.table + STUCK).run(10).kill().start().run(1)
    assert channel.status()["chat"][0]["units_left"] == 1_000_000 - sum(youtube.units.values())


def test_a_wrong_key_is_named_and_no_key_reaches_the_log_or_the_status(channel, youtube, tmp_path):
    (tmp_path / "key").write_text("a-wrong-key")
    said = f"{channel.start(youtube.table + STUCK).run(5).command('status')} {channel.log}"
    assert ("check the API key" in said, "a-wrong-key" in said, YOUTUBE_KEY in said) == (True, False, False)


@pytest.mark.parametrize(("cost", "usual_seconds"), [(5, 44), (10, 87)])
@pytest.mark.sampled(1)
def test_a_busy_chat_is_read_all_day_within_the_quota(virtual_time, youtube, read, cost, usual_seconds):
    youtube.units_per_call = cost
    reader = read(channel=YOUTUBE_CHANNEL, units_per_call=cost)
    for number in range(count := int(1.6 * DAY / 60)):
        youtube.say("a", str(number))
        virtual_time.advance(60)
    virtual_time.advance(200)
    gaps = [later - earlier for (_, earlier), (_, later) in pairwise(youtube.calls)]
    assert (youtube.refused_for_quota, len(reader.heard), max(gaps) < 1.1 * usual_seconds) == (0, count, True)
    assert list(youtube.units.values())[1] > 9800


def test_it_never_asks_sooner_than_youtube_says(virtual_time, youtube, read):
    youtube.polling_ms = 7000
    read(video=VIDEO, daily_units=10**8)
    virtual_time.advance(60)
    assert min(later - earlier for (_, earlier), (_, later) in pairwise(youtube.calls[1:])) >= 6.999


def test_a_quota_that_runs_out_early_is_waited_for_and_the_gap_is_history(virtual_time, youtube, read):
    youtube.daily_units = 50
    reader = read()
    virtual_time.advance(3600)
    assert (reader.state.connection, youtube.refused_for_quota) == ("out_of_quota", 1)
    youtube.say("a", "Stale")
    youtube.daily_units = 10_000
    virtual_time.advance(DAY * 0.6)
    youtube.say("a", "New")
    virtual_time.advance(120)
    assert (reader.state.connection, reader.state.problem, reader.heard) == ("connected", None, ["New"])


def test_a_passing_error_loses_no_message(virtual_time, youtube, read):
    reader = read()
    youtube.errors += [(500, "backendError"), (403, "rateLimitExceeded")]
    youtube.say("a", "Meanwhile")
    virtual_time.wait_for(lambda: reader.state.connection == "down", step=5)
    virtual_time.advance(200)
    assert (reader.state.connection, reader.heard) == ("connected", ["Meanwhile"])


def test_it_follows_a_channel_to_its_next_broadcast_with_few_searches(virtual_time, youtube, read):
    reader = read(channel=YOUTUBE_CHANNEL)
    youtube.is_live = False
    virtual_time.advance(DAY)
    assert (reader.state.connection, sum(route == "search" for route, _ in youtube.calls) <= 32) == (
        "no_broadcast",
        True,
    )
    youtube.is_live, youtube.broadcast = True, 2
    virtual_time.advance(3601)
    youtube.say("a", "Hello")
    virtual_time.advance(120)
    assert reader.heard == ["Hello"]


def test_a_ban_while_streamd_was_away_counts_and_an_old_timeout_does_not(channel, youtube):
    channel.start(youtube.table + STUCK).run(1).command("set", "--drain", "rehearsal")
    youtube.ban("b", "temporary")
    for user in "ab":
        youtube.say(user, f"!prompt Of {user}")
    assert prompts(channel).keys() == {"Of a", "Of b"}
    channel.kill()
    youtube.ban("a")
    assert prompts(channel.start()) == {"Of a": ("rejected", 1), "Of b": ("queued", 1)}


@pytest.mark.parametrize("removal", ["ban", "deletion"])
def test_a_restart_does_not_withhold_again_what_the_operator_has_put_back(channel, youtube, removal):
    def withheld():
        return [clip["id"] for clip in channel.admin("GET", "/api/clips?kind=withheld")["clips"]]

    channel.start(youtube.table + rehearsal()).run(1)
    message = youtube.say("a", "!prompt A lake")
    channel.wait_for(lambda: prompts(channel).get("A lake") == ("aired", 1))
    if removal == "ban":
        youtube.ban("a")
    else:
        youtube.add("messageDeletedEvent", {"messageDeletedDetails": {"deletedMessageId": message}})
    channel.command("set", "--reinstate", *channel.wait_for(withheld))
    status = channel.kill().start().run(5).status()
    assert (status["chat"][0]["state"], withheld()) == ("connected", [])


def test_format_3_keeps_the_removals_that_were_carried_out(channel, youtube):
    path = shutil.copytree(FIXTURES / "format-3", channel.state_dir) / "streamd.db"
    youtube.say("a", "Hello")
    youtube.ban("b")
    channel.start(youtube.table + STUCK).run(5).kill()
    with contextlib.closing(sqlite3.connect(path)) as database:
        assert read_meta(database)["chat_removals"] == ["LCC.0", "LCC.1"]


def test_a_like_that_is_read_late_goes_to_the_clip_that_was_on_screen(channel, youtube):
    first = channel.start(youtube.table + rehearsal()).wait_for_kind("fresh")["on_air"]["clip"]
    written = datetime.fromtimestamp(channel.run(6).time.clock.date(), UTC).isoformat()
    channel.run(20)
    details = {"publishedAt": written, "textMessageDetails": {"messageText": "!like"}}
    youtube.add("textMessageEvent", details, {"channelId": "one"})
    assert channel.wait_for(lambda: [clip for clip, each in channel.clips().items() if each["likes"]]) == [first]
