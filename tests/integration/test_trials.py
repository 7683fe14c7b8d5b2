"""Clips that the operator asks to see first."""

import json

from tests.support.shows import KITCHEN, NIGHT, show_table


def waiting(channel):
    return channel.command("review", "--json")["clips"]


def test_a_trial_waits_unseen_through_a_crash_and_holds_nothing_up_until_it_is_released(channel, omni):
    channel.start(omni.table).run(20).command("prompt", "--hold", "A secret fox")
    while not waiting(channel):
        assert "secret" not in json.dumps(channel.run(0.5).public())
    channel.run(5).kill().start().run(60)
    ((clip,), status) = waiting(channel), channel.status()
    assert (clip["held"], clip["plays"], status["underruns"], status["alerts"]["open"]) == ("trial", 0, 0, [])
    assert "secret" not in json.dumps(channel.public())
    channel.command("review", "--release", clip["id"])
    channel.wait_for_prompt(clip["prompt"], "aired")


def test_a_viewers_prompt_does_not_join_a_trial(channel, omni):
    trial = channel.start(omni.table).command("prompt", "--hold", "A fox", "--json")["id"]
    theirs = channel.ask("A fox")
    assert theirs != trial
    channel.wait_for_prompt(theirs, "aired")


def test_a_scene_is_tried_with_its_own_cast_though_another_show_is_on(channel, omni, tmp_path):
    shows = show_table(tmp_path, "night", NIGHT) + show_table(tmp_path, "kitchen", KITCHEN, "sun 03:00-03:01")
    channel.start(shows + omni.table).command("prompt", "--scene", "TEA")
    clips = channel.wait_for(lambda: len(found := waiting(channel)) == 2 and found)
    assert [(clip["title"], clip["show"]) for clip in clips] == [(f"Tea ({n} of 2)", "kitchen") for n in (1, 2)]
    assert sum("an orange cat" in prompt and "One lump or two?" in prompt for prompt in omni.prompts) == 1
    assert 'such as "A lake.", "Tea"' in channel.command("prompt", "--scene", "Coffee", exit_code=1)
