"""What a start finds of the last run: the buffer, the formats of each release, and clip files without a record."""

import contextlib
import json
import shutil
import sqlite3

import pytest

from streamd.store.migrations import FORMAT_VERSION
from tests.support.channel import STUCK, fresh_seconds, generator, rehearsal
from tests.support.hls import playlist_of
from tests.support.media import drop_in
from tests.support.paths import FIXTURES
from tests.support.shows import KITCHEN, show_table

FORMATS = range(1, FORMAT_VERSION + 1)
FOR_FIXTURES = "[prompts]\napproval = true\n" + rehearsal(name="gpu", hang_rate=1)


def files(channel):
    return {path.stem for path in (channel.state_dir / "clips").iterdir()}


def from_fixture(channel, version):
    shutil.copytree(FIXTURES / f"format-{version}", channel.state_dir)
    return files(channel)


@pytest.mark.parametrize("version", FORMATS)
def test_each_format_keeps_its_clips_and_how_far_they_had_aired(channel, version):
    stored = from_fixture(channel, version)
    channel.start(FOR_FIXTURES).command("set", "--slate", "off")
    status = channel.run(10).status()
    assert (channel.clips().keys(), status["fresh"], fresh_seconds(status)) == (stored, [], 4)


@pytest.mark.parametrize("version", FORMATS)
def test_each_format_keeps_its_prompts(channel, version):
    from_fixture(channel, version)
    (held,) = channel.start(FOR_FIXTURES).admin("GET", "/api/prompts")["prompts"]
    assert (held["state"], held["text"], held["author"]) == ("held", "Un café à 東京", "viewer-1")


@pytest.mark.parametrize("version", FORMATS)
def test_each_format_keeps_its_sequence_numbers_rising(channel, version):
    from_fixture(channel, version)
    assert playlist_of(channel.start(FOR_FIXTURES)).media_sequence >= 1000


def test_format_2_keeps_the_operators_changes(channel):
    from_fixture(channel, 2)
    status = channel.start(FOR_FIXTURES).status()
    assert (status["target_seconds"], status["slate_held"], status["generators"][0]["drained"]) == (7, True, True)


@pytest.mark.parametrize(("words", "kept"), [("prompt --bans", "spam"), ("status --as-run", "A lighthouse in a storm")])
def test_format_2_keeps_its_bans_and_its_as_run_log(channel, words, kept):
    from_fixture(channel, 2)
    assert kept in channel.start(FOR_FIXTURES).command(*words.split())


@pytest.fixture
def folder(channel, clips):
    """A channel that is a second into the later of two files, of 1 s and 6 s."""
    drop_in(clips, "a.mp4", range(24))
    drop_in(clips, "b.mp4", range(24, 168))
    channel.start(generator("folder", path=clips)).wait(lambda status: fresh_seconds(status) == 2)
    return channel


def test_the_clip_on_air_resumes_with_no_slate_before_it(folder):
    status = folder.kill().start().wait_for_kind("rerun")
    assert (fresh_seconds(status), status["aired_seconds"]["slate"], status["on_air"]["title"]) == (5, 0, "a")


def test_a_clip_that_was_cut_within_a_gop_resumes_from_that_gop(folder):
    lead = folder.status()["lead_seconds"]
    folder.command("set", "--slate", "on")
    assert folder.run(2).status()["lead_seconds"] == lead + 1
    assert folder.kill().start().status()["lead_seconds"] == lead + 1


def test_no_file_is_taken_twice(folder):
    assert folder.kill().start().run(5).status()["generators"][0]["clips"] == 0


def test_the_playlist_goes_on_after_a_discontinuity(folder):
    before, after = playlist_of(folder), playlist_of(folder.kill().start())
    assert after.media_sequence > before.media_sequence + len(before.segments)
    assert after.discontinuity_sequence > (before.discontinuity_sequence or 0)


def test_rehearsal_clips_are_kept_off_a_real_channel(channel, clips):
    channel.start(rehearsal()).wait(lambda status: status["lead_seconds"] > 10)
    status = channel.stop().start(generator("folder", path=clips)).status()
    assert (status["on_air"]["kind"], status["lead_seconds"]) == ("slate", 0)


def test_rehearsal_clips_count_toward_a_real_channels_budget_and_are_evicted_first(channel, clips):
    rehearsed = channel.start(rehearsal()).run(10).clips().keys()
    drop_in(clips, "a.mp4", range(24))
    status = channel.stop().start(generator("folder", path=clips)).wait_for_kind("rerun")
    assert (status["reruns"]["shelved_rehearsal_clips"], rehearsed <= files(channel)) == (len(rehearsed), True)
    (real,) = channel.clips().keys() - rehearsed
    real_megabytes = (channel.state_dir / "clips" / f"{real}.mp4").stat().st_size / 1e6
    channel.command("set", f"buffer.rerun_megabytes={real_megabytes * 1.1}")
    channel.command("state", "trim", "--yes")
    assert files(channel.run(1)) == {real}


def test_what_the_automatic_target_has_learnt_survives_a_kill(channel):
    channel.start("[buffer]\ntarget_seconds = 12\n" + rehearsal(job_seconds=3)).wait(lambda s: s["lead_seconds"] > 12)
    channel.run(12).kill()
    with contextlib.closing(sqlite3.connect(channel.state_dir / "streamd.db")) as database, database:
        assert database.execute("UPDATE meta SET value = '[40, 0]' WHERE key = 'dips'").rowcount == 1
    assert channel.start().status()["auto_target"]["seconds"] == 61


def test_clip_files_are_taken_back_in_as_reruns_when_the_database_is_empty(channel):
    stored = from_fixture(channel, 2)
    (channel.state_dir / "streamd.db").write_bytes(b"")
    channel.start(STUCK).wait_for(lambda: channel.clips().keys() == stored)
    assert "no record of 4 clip files" in channel.log
    assert (fresh_seconds(channel.wait_for_kind("rerun")), files(channel)) == (0, stored)


def test_clip_files_that_are_newer_than_a_backup_are_taken_back_in_once(channel, clips, tmp_path):
    drop_in(clips, "a.mp4", range(24))
    channel.start(generator("folder", path=clips)).wait_for_kind("rerun")
    backup = shutil.copy(channel.stop().state_dir / "streamd.db", tmp_path)
    drop_in(clips, "b.mp4", range(24, 61))
    channel.start().wait_for(lambda: len(channel.clips()) == 2)
    (clips / "b.mp4").unlink()
    shutil.copy(backup, channel.stop().state_dir)
    found = sorted((clip["title"], clip["seconds"]) for clip in channel.start().clips().values())
    assert found == [("a", 1), ("b", 1.542)]
    assert (len(channel.stop().start().clips()), "no record" in channel.log) == (2, False)


def test_a_clip_that_was_written_but_not_recorded_airs_for_its_prompt_and_is_not_made_again(channel):
    channel.start("[buffer]\ntarget_seconds = 1\n" + rehearsal()).command("set", "--slate", "on")
    channel.wait_for_prompt(asked := channel.ask("A fox"), "ready")
    channel.run(1).kill()
    with contextlib.closing(sqlite3.connect(channel.state_dir / "streamd.db")) as database, database:
        made = "FROM clips WHERE prompt_id NOT NULL"
        job = f"SELECT id, 0, generator, 0, title, prompt_id {made}"
        database.execute(f"INSERT INTO open_jobs (id, time, generator, seed, text, prompt) {job}")
        database.execute(f"DELETE {made}")
    channel.start(STUCK).command("set", "--slate", "off")
    channel.wait_for_prompt(asked, "airing")
    assert {"title": "A fox", "rehearsal": True}.items() <= channel.status()["on_air"].items()


def test_a_file_without_a_record_that_is_no_clip_is_set_aside(channel):
    channel.start(STUCK).stop()
    (channel.state_dir / "clips" / f"{'a' * 16}.mp4").write_text("<html>")
    assert channel.start().clips() == {}
    assert (channel.state_dir / "damaged" / f"{'a' * 16}.mp4").read_text() == "<html>"


def test_a_chain_of_format_2_becomes_one_scene(channel):
    first, second, third, other = sorted(from_fixture(channel, 2))
    with contextlib.closing(sqlite3.connect(channel.state_dir / "streamd.db")) as database, database:
        database.executemany("UPDATE clips SET follows = ? WHERE id = ?", [(first, second), (second, third)])
    channel.start(FOR_FIXTURES).run(2)
    assert [channel.clips()[clip]["scene"] for clip in (first, second, third, other)] == [first, first, first, other]


@pytest.mark.parametrize("version", FORMATS)
def test_a_channel_of_any_format_that_has_aired_does_not_wait_to_open(channel, version):
    from_fixture(channel, version)
    assert channel.start("[buffer]\nopen_after_seconds = 900\n" + FOR_FIXTURES).status()["opening"] is None


def test_format_3_keeps_its_pin_its_stretch_and_its_learnt_supply(channel):
    from_fixture(channel, 3)
    status = channel.start('[buffer]\nexpected_fresh_share = "auto"\n' + FOR_FIXTURES).run(2).status()
    assert (status["expected_fresh_share"], status["reruns"]["pinned"]) == (0.25, 1)
    assert sorted(clip["stretch"] for clip in channel.clips().values()) == [1] * 11 + [1.5]


def test_format_3_keeps_a_flagged_clip_apart_and_a_viewers_report(channel):
    from_fixture(channel, 3)
    listed = " ".join(channel.start(FOR_FIXTURES).command("review").split())
    assert "flagged for violence 1.0 s A weasel sent by user7" in listed
    assert "a viewer says: It is not a heron" in listed


def test_format_3_keeps_a_shows_scenes_and_their_subtitles_and_goes_on_with_the_open_one(channel, tmp_path):
    from_fixture(channel, 3)
    channel.start(show_table(tmp_path, "kitchen", KITCHEN) + STUCK).command("set", "--slate", "off")
    footage = channel.run(5).status()["shows"]["footage"]["kitchen"]
    assert (footage["rerun_seconds"], footage["scenes_being_made"]) == (7, 1)
    channel.wait_for(lambda: '"text": "Please."' in json.dumps(channel.public()["programme"]))


def test_format_3_keeps_which_chat_a_prompt_came_from(channel):
    from_fixture(channel, 3)
    ended = channel.start(FOR_FIXTURES).admin("GET", "/api/prompts?ended=2")["ended"]
    assert [prompt["source"] for prompt in ended] == ["twitch/slowlakes"] * 2


@pytest.mark.parametrize("version", FORMATS[:-1])
def test_a_database_is_copied_before_it_is_migrated(channel, version, caplog):
    from_fixture(channel, version)
    channel.start(FOR_FIXTURES)
    with contextlib.closing(sqlite3.connect(channel.state_dir / f"format-{version}.db")) as copy:
        assert copy.execute("SELECT user_version, count(*) > 3 FROM clips, pragma_user_version").fetchone() == (
            version,
            1,
        )
    assert f"from state format {version} to {FORMAT_VERSION}" in caplog.text


@pytest.mark.parametrize("has_database", [True, False])
def test_format_4_keeps_its_takedown_its_pin_and_its_ban_with_or_without_its_database(channel, has_database):
    from_fixture(channel, 4)
    if not has_database:
        (channel.state_dir / "streamd.db").write_bytes(b"")
    clips = channel.start(FOR_FIXTURES).clips().values()
    assert [clip["title"] for clip in clips if clip["withheld"]] == ["A withheld import"]
    assert (sum(clip["pinned"] for clip in clips), "a troll" in channel.command("prompt", "--bans")) == (1, True)


def test_after_a_quick_restart_the_first_playlist_has_six_short_segments(channel):
    playlist = playlist_of(channel.start(rehearsal()).run(5).stop().start())
    assert [segment.duration for segment in playlist.segments[:6]] == [0.5] * 6
