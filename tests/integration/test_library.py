"""No start and no setting costs footage, and a takedown outlives the database and the file's name."""

import os

import pytest

from tests.support.channel import BEHIND_A_PROXY, STUCK, generator, rehearsal
from tests.support.library import lose_the_database, masters
from tests.support.media import drop_in

BRIEF = "[buffer]\ntarget_seconds = 1\n"


def reruns(channel):
    return [clip["id"] for clip in channel.admin("GET", "/api/clips?kind=rerun")["clips"]]


def copies(channel):
    return sorted((channel.state_dir / "copies").iterdir())


@pytest.fixture
def library(channel):
    """The masters of a stopped channel that has aired all its clips."""
    channel.start(BRIEF + rehearsal()).run(40).command("set", "--drain", "rehearsal")
    channel.run(15).command("set", "--resume", "rehearsal", "--slate", "off")
    return masters(channel.stop())


@pytest.mark.parametrize("how", ["a start", "a live change", "a reload"])
def test_a_lower_budget_deletes_nothing_until_it_is_confirmed(channel, library, how):
    lower = "[buffer]\nrerun_megabytes = 0.1\n" + STUCK
    channel.start(lower if how == "a start" else STUCK)
    channel.reload(lower) if how == "a reload" else channel.command("set", "rerun_megabytes=0.1")
    assert "streamd state trim would delete about" in channel.run(5).command("status")
    doomed = {clip["id"] for clip in channel.command("state", "trim", "--json")["clips"]}
    assert (masters(channel.run(2)), len(doomed) > 3) == (library, True)
    channel.command("state", "trim", "--yes")
    assert (masters(channel.run(2)).keys(), channel.status()["library"]["trim"]) == (library.keys() - doomed, None)
    assert (channel.metrics()["clips_evicted_total:reruns"], min(doomed) in channel.log) == (len(doomed), True)


def test_over_its_budget_the_library_replaces_its_oldest_scenes_and_restarts_do_not_wear_it(channel, library):
    before = reruns(channel.start(STUCK))
    for _ in range(4):
        after = reruns(channel.kill().start(BRIEF + "rerun_megabytes = 0\n" + rehearsal()).run(8))
    assert (len(after), before[0] in after, before[-1] in after) == (len(before), False, True)


def test_a_lower_budget_for_flagged_clips_deletes_none(channel):
    channel.start("[review]\napproval = true\n" + rehearsal()).run(3)
    channel.command("set", *(word for clip in channel.clips() for word in ("--withhold", clip)), "--drain", "rehearsal")
    before = masters(channel.run(2).stop())
    channel.start("[review]\napproval = true\nflagged_megabytes = 0\n" + STUCK).run(5)
    assert (masters(channel), channel.command("state", "trim", "--json")["by_budget"]["rejected"] > 2) == (before, True)


def test_withholding_most_of_a_full_library_deletes_none_of_it(channel, library):
    megabytes = sum(clip["bytes"] for clip in channel.start(STUCK).clips().values()) / 1e6
    withheld = reruns(channel.stop().start(f"{BRIEF}rerun_megabytes = {megabytes}\n{rehearsal()}"))[1:]
    channel.command("set", *(word for clip in withheld for word in ("--withhold", clip)))
    assert (set(withheld) <= masters(channel.run(70)).keys(), channel.status()["library"]["evicted"]["reruns"] > 0) == (
        True,
        True,
    )


@pytest.mark.parametrize(
    "change", ["fps = 25\n", 'caption = "notice"\n', "[[renditions]]\nheight = 64\nmax_kbps = 99\n"]
)
@pytest.mark.sampled(1)
def test_other_settings_air_copies_and_going_back_costs_nothing(channel, library, change):
    megabytes = sum(clip["bytes"] for clip in channel.start(STUCK).clips().values()) / 1e6
    full = f"[buffer]\nrerun_megabytes = {megabytes + 0.01}\n" + STUCK
    channel.stop().start(change + full)
    assert (channel.clips().keys(), ["copy"] in [clip["blocks"] for clip in channel.clips().values()]) == (
        library.keys(),
        True,
    )
    status = channel.run(10).status()
    assert (status["on_air"]["kind"], len(copies(channel)), bool(status["library"]["trim"])) == (
        "rerun",
        len(library),
        True,
    )
    assert channel.kill().start().status()["library"]["awaiting_copies"] == 0
    status = channel.stop().start(full).run(2).status()
    assert (masters(channel), copies(channel), status["aired_seconds"]["slate"]) == (library, [], 0)
    assert (channel.metrics()["clips_prepared_total:fast"], status["library"]["trim"]) == (0, None)


@pytest.mark.parametrize("harm", [os.unlink, lambda path: path.write_text("<html>")], ids=["deleted", "damaged"])
@pytest.mark.sampled(1)
def test_a_lost_copy_is_made_again_and_its_master_is_not_blamed(channel, library, harm):
    for path in copies(channel.start("fps = 25\n" + STUCK).run(10)):
        harm(path)
    status = channel.run(60).status()
    assert (masters(channel), status["on_air"]["kind"], status["problems"]) == (library, "rerun", [])


def test_pinned_filler_keeps_its_pin_through_other_settings(channel, clips):
    drop_in(clips, "advert.mp4", range(48))
    settings = f'[buffer]\nfiller_dir = "{clips}"\n' + STUCK
    (clip,) = channel.start(settings).wait_for(channel.clips)
    channel.command("set", "--pin", clip)
    assert channel.stop().start("fps = 25\n" + settings).wait_for_kind("rerun")["on_air"]["clip"] == clip
    assert channel.stop().start(STUCK).run(3).clips()[clip]["blocks"] == ["shelved"]
    assert [(each["id"], each["pinned"]) for each in channel.stop().start(settings).run(5).clips().values()] == [
        (clip, True)
    ]


@pytest.mark.parametrize("loss", ["repaired", "emptied", "older", "restored"])
@pytest.mark.sampled(2)
def test_takedowns_pins_and_bans_outlive_the_database(channel, tmp_path, loss):
    prompt = channel.start(BRIEF + BEHIND_A_PROXY + rehearsal()).run(15).ask("A weasel", client="192.0.2.1")
    channel.wait_for_prompt(prompt, "aired")
    channel.command("set", "--drain", "rehearsal")
    queued = channel.ask("A stoat", client="192.0.2.2")
    channel.run(9).command("state", "backup", tmp_path / "backup")
    withheld, pinned, removed, *_ = reruns(channel)
    channel.command("set", "--withhold", withheld, "--pin", pinned, "--remove", removed)
    channel.command("prompt", "--ban", prompt)
    channel.command("prompt", "--reject", queued)
    lose_the_database(channel.kill(), loss, tmp_path / "backup")
    clips = channel.start().run(40).clips()
    assert (clips[withheld]["blocks"], clips[pinned]["pinned"]) == (["operator"], True)
    assert [clip["blocks"] for clip in clips.values() if clip["prompt"]] == [["ban"]]
    assert (removed in reruns(channel), channel.post("/api/prompts", {"text": "More"}, client="192.0.2.1")[0]) == (
        False,
        403,
    )


def test_a_viewers_clip_of_unknown_standing_stays_off_air(channel):
    channel.wait_for_prompt(channel.start(BRIEF + rehearsal()).run(5).ask("A weasel"), "aired")
    (channel.stop().state_dir / "standing.jsonl").unlink()
    lose_the_database(channel, "repaired")
    assert [clip["title"] for clip in channel.start(STUCK).clips().values() if clip["withheld"]] == ["A weasel"]


def test_a_line_that_a_crash_cut_short_costs_no_other(channel, library):
    first, second, *_ = reruns(channel.start(STUCK))
    channel.command("set", "--withhold", first)
    with (channel.state_dir / "standing.jsonl").open("ab") as file:
        file.write(b'\n["clip \xff')
    channel.command("set", "--withhold", second)
    lose_the_database(channel.kill(), "emptied")
    assert {clip["id"] for clip in channel.start().clips().values() if clip["withheld"]} == {first, second}


@pytest.mark.parametrize("action", ["--withhold", "--remove"])
def test_a_takedown_follows_a_folders_file_through_a_new_name_and_a_lost_database(channel, clips, action):
    drop_in(clips, "a.mp4", range(24))
    channel.start(generator("folder", path=clips)).wait_for_kind("rerun")
    channel.command("set", action, *channel.clips())
    (clips / "a.mp4").rename(clips / "b.mp4")
    lose_the_database(channel.run(5).kill(), "emptied")
    (clips / "b.mp4").rename(clips / "c.mp4")
    status = channel.start().run(10).status()
    assert (status["aired_seconds"]["fresh"], status["aired_seconds"]["rerun"]) == (0, 0)
    channel.command("set", "--reinstate", list(channel.clips())[-1])
    assert {clip["withheld"] for clip in channel.kill().start().clips().values()} == {None}


def test_withheld_filler_is_withheld_again_when_its_folder_comes_back(channel, clips, tmp_path):
    drop_in(clips, "advert.mp4", range(48))
    channel.start(f'[buffer]\nfiller_dir = "{clips}"\n' + STUCK).wait_for(channel.clips)
    channel.command("set", "--withhold", *channel.clips())
    clips.rename(tmp_path / "away")
    assert channel.run(3).clips() == {}
    (tmp_path / "away").rename(clips)
    assert [clip["kind"] for clip in channel.run(10).clips().values()] == ["withheld"]


def test_every_flag_repeats_and_a_command_with_a_mistake_changes_nothing(channel, library):
    first, second, third, *_ = reruns(channel.start(STUCK))
    before = channel.clips().keys(), channel.admin("GET", "/api/actions")
    for words in ([second], ["--pin", "0" * 16], ["--drain", "nobody"], ["target_seconds=-1"], ["--show", "none"]):
        channel.command("set", "--remove", first, *words, exit_code=2 if words == [second] else 1)
    channel.command("review", "--delete", first, "--release", second, exit_code=1)
    assert (channel.clips().keys(), channel.admin("GET", "/api/actions")) == before
    channel.command("set", "--withhold", first, "--withhold", second, "--pin", second, "--pin", third)
    assert len(channel.command("status", "--clips", "--state", "withheld", "--json")["clips"]) == 2
    assert [line[:16] for line in channel.command("status", "--clips", "--pinned").splitlines()] == [second, third]


def test_the_flags_for_prompts_repeat_too(channel):
    prompts = [channel.start(STUCK).ask("A fox", operator=True), channel.ask("A hare", operator=True)]
    channel.command("prompt", "--reject", prompts[0], "--reject", "nothing", exit_code=1)
    assert channel.prompt(prompts[0])["state"] != "rejected"
    channel.command("prompt", "--reject", prompts[0], "--reject", prompts[1])
    assert [channel.prompt(prompt)["state"] for prompt in prompts] == ["rejected"] * 2
