"""Changing settings while the channel runs."""

import pytest

from tests.support.channel import STUCK, rehearsal

FILE = "[buffer]\ntarget_seconds = 6\n" + rehearsal()


@pytest.fixture
def changed(channel):
    channel.start(FILE).admin("PATCH", "/api/settings", {"buffer": {"target_seconds": 15}})
    return channel


def test_a_new_target_applies_at_once(changed):
    assert changed.run(3).status()["lead_seconds"] >= 14


def test_a_change_survives_a_kill_and_is_shown_beside_the_file(changed):
    status = changed.kill().start().command("status", "--json")
    assert status["target_seconds"] == 15
    assert status["settings"]["differences"] == [{"key": "buffer.target_seconds", "file": 6, "live": 15}]


def test_the_samples_of_the_lead_hold_the_target_in_force_and_survive_a_kill(changed):
    assert changed.run(6).kill().start().admin("GET", "/api/history")["samples"][0]["target"] == 15


def test_a_reset_hands_the_key_back_to_the_file_for_good(changed):
    changed.command("set", "--reset", "all")
    assert (changed.status()["target_seconds"], changed.kill().start().status()["target_seconds"]) == (6, 6)


def test_a_change_holds_when_another_key_of_the_file_is_reloaded(changed):
    status = changed.reload("[buffer]\ntarget_seconds = 6\nexpected_fresh_share = 0.5\n" + rehearsal()).status()
    assert (status["target_seconds"], status["expected_fresh_share"]) == (15, 0.5)


def test_set_prints_each_new_value_beside_the_files(channel):
    assert channel.start(STUCK).command("set", "viewers=false", "music=1812").splitlines() == [
        "prompts.viewers = false  (the file says true)",
        'prompts.music = "1812"  (the file says "N/A")',
    ]


def test_one_misspelt_key_gets_a_suggestion_and_changes_nothing(channel):
    assert "did you mean" in channel.start(STUCK).command("set", "approval=true", "buffer.target_secs=4", exit_code=1)
    assert channel.status()["settings"]["differences"] == []


def test_prompts_can_be_closed_to_viewers(channel):
    channel.start(STUCK).command("set", "viewers=false")
    assert channel.post("/api/prompts", {"text": "A fox"})[0] == 409


def test_a_new_style_reaches_the_next_job(channel, omni):
    channel.start(omni.table).command("set", "style=Claymation.")
    assert channel.wait_for(lambda: "[Shot 1] Claymation." in omni.prompts[-1])


def test_the_share_that_counts_as_low_follows_the_declared_one(channel):
    channel.start(STUCK).command("set", "expected_fresh_share=0.5")
    status = channel.status()
    assert status["least_fresh_share"] == status["least_supply"] == channel.metrics()["least_fresh_share"] == 0.45
