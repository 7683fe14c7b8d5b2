"""Taking things off air over HTTP and with the commands, and what a restart makes of it."""

import contextlib
import shutil
import sqlite3
import traceback

import pytest

from streamd.prompts.blocklist import BlockList
from tests.support.channel import BEHIND_A_PROXY, STUCK, rehearsal
from tests.support.media import drop_in
from tests.support.paths import FIXTURES

TROLL, BAD = "192.0.2.1", "A weasel"
SETTINGS = '[buffer]\ntarget_seconds = 1\n[prompts]\nblock_file = "blocked.txt"\n' + BEHIND_A_PROXY


@pytest.fixture
def blocked(tmp_path):
    (path := tmp_path / "blocked.txt").write_text("gore")
    return path


@pytest.fixture
def aired(channel, blocked):
    """A viewer's prompt whose clip is a rerun, on a channel that makes nothing more."""
    prompt = channel.start(SETTINGS + rehearsal()).ask(BAD, client=TROLL)
    channel.wait_for_prompt(prompt, "aired")
    channel.command("set", "--drain", "rehearsal")
    return prompt


def airs(channel, title=BAD):
    """In the next minute, from the GOP after the one that is committed."""
    since = channel.time.clock.date() + 1.3
    return title in {item["title"] for item in channel.run(60).admin("GET", f"/api/as-run?since={since}")["items"]}


def withheld(channel):
    return {clip["title"]: clip["withheld"] for clip in channel.admin("GET", "/api/clips?kind=withheld")["clips"]}


def test_rejecting_a_prompt_that_is_being_made_cancels_its_job_on_the_server(channel, omni):
    prompt = channel.start(omni.table).run(20).ask(BAD)
    channel.wait_for(lambda: any(BAD in sent for sent in omni.prompts))
    cancelled = len(omni.cancelled)
    assert "rejected" in channel.command("prompt", "--reject", prompt)
    assert (len(channel.run(1).kill().start().run(10).status()["generators"][0]["failures"]), withheld(channel)) == (
        0,
        {},
    )
    assert (len(omni.cancelled), sum(BAD in sent for sent in omni.prompts)) == (cancelled + 1, 1)


def test_cancelling_a_prompt_on_air_cuts_it_and_a_kill_does_not_bring_it_back(channel, blocked):
    prompt = channel.start(SETTINGS + rehearsal(frames=362)).ask(BAD)
    channel.wait_for_prompt(prompt, "airing")
    channel.run(2).command("prompt", "--cancel", prompt)
    assert channel.run(1.1).status()["on_air"]["title"] != BAD
    assert (airs(channel.kill().start()), withheld(channel)) == (False, {BAD: "operator"})


def test_an_ambient_job_can_be_stopped_by_its_id(channel, omni):
    (job,) = channel.start(omni.table).run(1).status()["generators"][0]["jobs"]
    assert job["id"] in channel.command("status")
    channel.command("set", "--remove", job["id"])
    assert (job["id"] in channel.run(10).clips(), len(omni.cancelled)) == (False, 1)


def test_a_fresh_clip_that_is_withheld_and_put_back_after_a_kill_is_still_fresh(channel):
    last = channel.start(rehearsal()).run(5).status()["fresh"][-1]["clip"]
    channel.command("set", "--withhold", last)
    assert "by an operator" in channel.kill().start().command("status", "--clips", "--search", last)
    channel.command("set", "--reinstate", last)
    assert channel.kill().start().clips()[last]["kind"] == "fresh"


def test_a_ban_withholds_the_senders_reruns_across_a_kill_until_it_is_lifted(channel, aired):
    ban = channel.command("prompt", "--ban", aired, "--json")
    assert (ban["text"], airs(channel), airs(channel.kill().start()), withheld(channel)) == (
        BAD,
        False,
        False,
        {BAD: "ban"},
    )
    channel.command("prompt", "--unban", ban["id"])
    assert (airs(channel), withheld(channel)) == (True, {})


def test_a_clip_that_a_ban_holds_is_not_put_back_and_the_answer_says_what_would_do_it(channel, aired):
    clip = channel.admin("GET", f"/api/prompts/{aired}")["clip"]
    channel.admin("POST", "/api/bans", {"clip": clip})
    assert "lift the ban" in channel.command("set", "--reinstate", clip, exit_code=1)


def test_a_word_that_is_blocked_later_withholds_the_rerun_until_it_is_allowed_again(channel, aired, blocked):
    blocked.write_text("weasel")
    channel.reload(SETTINGS + rehearsal()).wait_for(lambda: withheld(channel) == {BAD: "word"})
    assert not airs(channel.kill().start())
    blocked.write_text("gore")
    assert airs(channel.kill().start())


def test_a_block_list_is_applied_off_the_event_loop_and_only_once(channel, aired, blocked, monkeypatch):
    asked, on_the_loop, blocks = [], [], BlockList.blocks

    def spy(self, text):
        asked.append(text)
        # On the simulated clock, a thread's work is done inside this call.
        if not any(frame.name == "run_in_executor" for frame in traceback.extract_stack()):
            on_the_loop.append(text)
        return blocks(self, text)

    monkeypatch.setattr(BlockList, "blocks", spy)
    channel.stop().start().run(5).reload(SETTINGS + rehearsal()).run(5)
    assert asked == []
    blocked.write_text("weasel")
    channel.stop().start().run(5).ask("A heron", client=TROLL)
    assert ({BAD, "A heron"} <= set(asked), airs(channel)) == (True, False)
    assert on_the_loop == []


def test_a_blocked_word_leaves_the_operators_own_clips_alone(channel, blocked):
    prompt = channel.start(SETTINGS + rehearsal()).ask(BAD, operator=True)
    channel.wait_for_prompt(prompt, "aired")
    blocked.write_text("weasel")
    assert withheld(channel.kill().start()) == {}


def test_a_withheld_clip_can_be_deleted(channel, aired):
    clip = channel.command("prompt", "--reject", aired, "--json")["clip"]
    channel.command("set", "--remove", clip)
    assert (withheld(channel), (channel.state_dir / "clips" / f"{clip}.mp4").exists()) == ({}, False)


def test_a_rejected_prompt_is_listed_so_that_its_sender_can_be_banned(channel, blocked):
    prompt = channel.start(SETTINGS + STUCK).ask(BAD, client=TROLL)
    channel.command("prompt", "--reject", prompt)
    assert f"{prompt}  rejected  {BAD}" in channel.command("prompt", "--ended")
    channel.command("prompt", "--ban", prompt)
    assert BAD in channel.kill().start().command("prompt", "--bans")


def test_a_ban_of_format_2_withholds_that_senders_stored_clip(channel):
    path = shutil.copytree(FIXTURES / "format-2", channel.state_dir) / "streamd.db"
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE prompts SET operator = 0, sender = 'abc' WHERE id IN (SELECT prompt_id FROM clips)")
        database.execute(
            """REPLACE INTO meta VALUES ('bans', '[{"sender":"abc","author":null,"id":"old","date":0}]')"""
        )
    channel.start(STUCK).run(3)
    assert withheld(channel) == withheld(channel.kill().start()) == {"A lighthouse in a storm": "ban"}


def test_a_prompt_can_be_rejected_while_its_clip_waits_to_be_encoded_again(channel, blocked):
    channel.start(SETTINGS + rehearsal()).run(3).command("set", "--slate", "on")
    channel.wait_for_prompt(prompt := channel.ask(BAD), "ready")
    channel.run(1).stop().start("fps = 25\n" + SETTINGS + rehearsal())
    assert [clip["blocks"] for clip in channel.clips().values() if clip["title"] == BAD] == [["copy"]]
    channel.command("prompt", "--reject", prompt)
    channel.command("set", "--slate", "off")
    assert (airs(channel), withheld(channel)) == (False, {BAD: "operator"})


def test_withheld_filler_stays_withheld_when_the_picture_changes(channel, clips):
    drop_in(clips, "advert.mp4", range(48))
    settings = f'[buffer]\nfiller_dir = "{clips}"\n' + STUCK
    (clip,) = channel.start(settings).wait_for(channel.clips)
    channel.command("set", "--withhold", clip)
    channel.stop().start("fps = 25\n" + settings).run(20)
    assert [(each["id"], each["kind"]) for each in channel.clips().values()] == [(clip, "withheld")]


@pytest.mark.parametrize("lifted_after", [0, 20], ids=["during its job", "later"])
@pytest.mark.parametrize("state", ["generating", "ready"])
@pytest.mark.sampled(2)
def test_a_clip_that_a_ban_rejected_before_it_aired_stays_rejected(channel, blocked, state, lifted_after):
    channel.start(SETTINGS + rehearsal(job_seconds=3)).command("set", "--slate", "on")
    channel.wait_for_prompt(prompt := channel.ask(BAD, client=TROLL), state)
    ban = channel.command("prompt", "--ban", prompt, "--json")
    assert "Aired clips that return: 0" in channel.run(lifted_after).command("prompt", "--unban", ban["id"])
    channel.command("set", "--slate", "off")
    assert (airs(channel), channel.prompt(prompt)["state"]) == (False, "rejected")
    assert {clip["state"] for clip in channel.kill().start().clips().values() if clip["title"] == BAD} <= {"rejected"}


def test_lifting_a_ban_names_the_clips_that_return_and_lifts_no_other_block(channel, aired):
    ban = channel.command("prompt", "--ban", aired, "--json")
    assert BAD in channel.command("prompt", "--unban", ban["id"])
    ban = channel.command("prompt", "--ban", aired, "--json")
    channel.command("prompt", "--reject", aired)
    assert BAD not in channel.command("prompt", "--unban", ban["id"])
    assert (airs(channel), withheld(channel)) == (False, {BAD: "operator"})


def test_a_ban_stops_a_prompt_that_the_operator_has_typed_too(channel, blocked):
    channel.start(SETTINGS + rehearsal()).command("set", "--drain", "rehearsal")
    prompt = channel.ask(BAD, client=TROLL)
    assert channel.command("prompt", BAD, "--json")["id"] == prompt
    channel.command("prompt", "--ban", prompt)
    assert channel.prompt(prompt)["state"] == "rejected"


def test_releasing_a_banned_senders_clip_says_that_it_stays_off_air(channel, blocked):
    prompt = channel.start(SETTINGS + "[review]\napproval = true\n" + rehearsal()).ask(BAD, client=TROLL)
    clip = channel.wait_for(lambda: channel.admin("GET", f"/api/prompts/{prompt}")["clip"])
    channel.command("prompt", "--ban", prompt)
    assert "stays off air: its sender is banned" in channel.command("review", "--release", clip)
    assert withheld(channel) == {BAD: "ban"}
