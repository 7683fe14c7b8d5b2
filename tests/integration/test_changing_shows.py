"""Shows that a reload adds, and shows that take long to read."""

import pytest

from streamd.settings.loading import BadSettings
from tests.support.shows import KITCHEN, NIGHT, show_table

MANY_SCENES = '[[scenes]]\nclips = [{ action = "' + "Pip waits. " * 200 + '" }]\n'


def shows_aired(channel):
    return {clip["show"] for clip in channel.clips().values() if clip["plays"]}


@pytest.mark.parametrize("is_the_first", [False, True])
def test_a_reload_adds_a_show(channel, omni, tmp_path, is_the_first):
    before = "" if is_the_first else show_table(tmp_path, "night", NIGHT, "sun 03:00-03:01")
    channel.start(before + omni.table).run(10).reload(before + show_table(tmp_path, "kitchen", KITCHEN) + omni.table)
    channel.wait_for(lambda: "kitchen" in shows_aired(channel))
    assert bool(channel.status()["settings"]["awaiting_restart"]) is is_the_first


def test_a_show_that_comes_back_gets_its_stored_clips_again(channel, omni, tmp_path):
    night, kitchen = show_table(tmp_path, "night", NIGHT), show_table(tmp_path, "kitchen", KITCHEN, "sun 03:00-03:01")
    channel.start(night + kitchen + omni.table).command("set", "--show", "kitchen")
    before = channel.run(70).command("set", "--slate", "on") and channel.status()["shows"]["footage"]["kitchen"]
    channel.stop().start(night + omni.table).command("set", "--drain", "vllm-omni")
    after = channel.reload(night + kitchen + omni.table).status()["shows"]["footage"]["kitchen"]
    assert after["rerun_seconds"] == before["rerun_seconds"] > 0
    assert after["fresh_seconds"] >= before["fresh_seconds"] > 0


def test_long_shows_are_read_after_the_channel_is_on_air(channel, omni, tmp_path):
    channel.start(show_table(tmp_path, "kitchen", KITCHEN + 120 * MANY_SCENES) + omni.table)
    channel.wait_for(lambda: shows_aired(channel))
    assert "jobs start after that" in channel.log
    assert "an orange cat" in omni.prompts[0]


def test_a_mistake_in_a_long_show_still_ends_the_start(channel, omni, tmp_path):
    with pytest.raises(BadSettings, match="not in the cast"):
        text = KITCHEN.replace('speaker = "Pip"', 'speaker = "Pop"') + 120 * MANY_SCENES
        channel.start(show_table(tmp_path, "kitchen", text) + omni.table).run(1)
    with pytest.raises(BadSettings):
        channel.stop()
    assert omni.prompts == []
