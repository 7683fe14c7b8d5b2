"""The slate, draining, skipping and removing, and the records of them."""

import csv
import io

import pytest
from click.testing import CliRunner

from streamd.cli import main, options
from tests.support.channel import STUCK, rehearsal
from tests.support.media import write_clip

LONG_CLIPS = "[buffer]\ntarget_seconds = 25\n" + rehearsal(frames=243)
FORMULA = "=cmd|' /C calc'!A0"


@pytest.fixture
def airing(channel):
    """The status, once a fresh clip is on air with another behind it."""
    return channel.start(LONG_CLIPS).wait(lambda s: s["on_air"]["kind"] == "fresh" and len(s["fresh"]) > 1)


@pytest.fixture
def held(channel, airing):
    """The status, once the operator's slate is on air."""
    channel.command("set", "--slate", "on")
    return channel.wait_for_kind("slate")


def test_viewers_are_told_that_the_slate_is_held(channel, held):
    assert channel.public()["coming"]["state"] == "held"


def test_a_held_slate_survives_a_kill_is_no_underrun_and_uses_up_no_footage(channel, held):
    status = channel.run(5).kill().start().run(1).status()
    assert (status["on_air"]["kind"], status["underruns"], status["fresh"][0]) == ("slate", 0, held["fresh"][0])


def test_the_channel_goes_back_on_air_when_the_slate_is_released(channel, held):
    channel.command("set", "--slate", "off")
    assert channel.run(1.1).status()["on_air"]["kind"] == "fresh"


def test_the_as_run_log_keeps_what_aired_before_a_held_slate_across_a_kill(channel, airing, held):
    aired = [(item["kind"], item["clip"]) for item in channel.kill().start().as_run()]
    assert ("fresh", airing["on_air"]["clip"]) in aired[: aired.index(("held", None))]


def test_status_finds_the_system_daemon_and_says_how_to_release_the_slate(channel, held, tmp_path, monkeypatch):
    monkeypatch.setattr(options, "SYSTEM_STATE_DIR", channel.state_dir)
    found = CliRunner().invoke(main, ["status"], env={"XDG_STATE_HOME": str(tmp_path / "empty")}).output
    assert found.startswith("HELD: The slate is on air.\n  Cause  An operator asked for it.\n  Next   To go back")


def test_a_command_says_when_no_daemon_answers(channel):
    assert "no streamd answers" in channel.start(STUCK).stop().command("status", "--admin-port", 1, exit_code=1)


@pytest.mark.parametrize(
    ("words", "fix"), [(["set", "--remove", ""], "is empty"), (["plan", "--days", "nan"], "not a number")]
)
def test_a_command_refuses_an_argument_that_cannot_be_meant(channel, words, fix):
    assert fix in channel.command(*words, exit_code=2)


def test_a_drained_generator_stays_drained_across_a_kill(channel, airing):
    channel.command("set", "--drain", "rehearsal")
    assert channel.run(2).kill().start().run(1).status()["generators"][0]["state"] == "drained"


def test_a_resumed_generator_takes_jobs_again(channel):
    channel.start(rehearsal()).command("set", "--drain", "rehearsal")
    before = channel.run(2).status()["generators"][0]["clips"]
    channel.command("set", "--resume", "rehearsal")
    assert channel.run(2).status()["generators"][0]["clips"] > before


def test_actions_are_recorded_with_the_way_that_they_came_and_survive_a_kill(channel):
    channel.start(STUCK).admin("PATCH", "/api/settings", {"buffer": {"target_seconds": 15}})
    channel.command("set", "viewers=false", "music=1812")
    channel.command("set", "--drain", "rehearsal", "--slate", "on")
    actions = channel.kill().start().command("status", "--actions", "--json")["actions"]
    by_command = [("command line", name) for name in ("set", "set", "slate", "drain")]
    assert [(action["via"], action["action"]) for action in reversed(actions)] == [("API", "set"), *by_command]


def test_actions_are_logged(channel):
    channel.start(STUCK).command("set", "--slate", "off")
    assert "operator (command line): slate off" in channel.log


def test_a_skipped_clip_gives_way_to_the_next_and_becomes_a_rerun(channel, airing):
    channel.command("set", "--skip")
    status = channel.run(1.1).status()
    assert (status["on_air"]["clip"], status["underruns"]) == (airing["fresh"][1]["clip"], 0)
    listed = {clip["id"]: clip["kind"] for clip in channel.command("status", "--clips", "--json")["clips"]}
    assert listed[airing["on_air"]["clip"]] == "rerun"


def test_a_skip_that_names_another_clip_is_refused(channel, airing):
    channel.admin("POST", "/api/skip?clip=another", expect=409)
    assert channel.run(1.1).status()["on_air"]["clip"] == airing["on_air"]["clip"]


@pytest.mark.parametrize("skip_first", [False, True], ids=["on air", "a rerun"])
def test_a_removed_clip_leaves_the_air_and_the_disk_for_good(channel, airing, skip_first):
    removed = airing["on_air"]["clip"]
    channel.command("set", *["--skip"] * skip_first, "--remove", removed)
    assert channel.run(1.1).status()["on_air"]["clip"] != removed
    assert not (channel.state_dir / "clips" / f"{removed}.mp4").exists()
    assert removed not in channel.stop().start().clips()


def test_removing_a_requested_clip_tells_its_sender(channel, airing):
    channel.wait_for_prompt(asked := channel.ask("A fox"), "airing")
    channel.command("set", "--remove", channel.status()["on_air"]["clip"])
    assert channel.prompt(asked)["reason"] == "the operator removed its clip"


def test_removed_filler_is_not_taken_again_after_a_restart(channel, clips):
    write_clip(clips / "ident.mp4", range(24))
    (ident,) = channel.start(f'[buffer]\nfiller_dir = "{clips}"\n' + STUCK).wait_for(channel.clips)
    channel.command("set", "--remove", ident)
    write_clip(clips / "later.mp4", range(24))
    assert [clip["title"] for clip in channel.stop().start().run(5).clips().values()] == ["later"]


def exported(channel):
    return list(csv.DictReader(io.StringIO(channel.command("status", "--as-run-csv"))))


def test_a_formula_in_a_prompt_is_exported_as_text(channel, airing):
    channel.wait_for_prompt(asked := channel.ask(FORMULA), "airing")
    assert [row["title"] for row in exported(channel) if row["prompt"] == asked] == [f"'{FORMULA}"]


def test_the_as_run_log_accounts_for_all_airtime(channel, airing):
    channel.command("set", "--skip")
    channel.wait_for_prompt(channel.ask("A fox"), "airing")
    aired = sum(channel.status()["aired_seconds"].values())
    assert sum(float(row["seconds"]) for row in exported(channel)) == pytest.approx(aired, abs=0.01)
