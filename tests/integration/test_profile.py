"""The H.264 profile: High for a new state directory, and whatever an existing one has until its operator says."""

import contextlib
import os
import shutil
import sqlite3

import pytest

from streamd.store.clipfile import describe
from streamd.store.migrations import FORMAT_VERSION
from tests.support.channel import STUCK, rehearsal
from tests.support.paths import FIXTURES

HIGH, BASELINE = '[prepare]\nprofile = "high"\n', '[prepare]\nprofile = "baseline"\n'
AS_THE_FIXTURES = "[webrtc]\nenabled = false\n[channel]\nwidth = 112\nheight = 64\n"
A_FEW_CLIPS = "[buffer]\ntarget_seconds = 1\n" + rehearsal()


def in_force(channel):
    return channel.status()["preparing"]["profile"]


def files(channel):
    return sorted((channel.state_dir / "clips").glob("*.mp4"))


def of_the_files(channel):
    return {describe(path).profile for path in files(channel)}


def test_a_new_state_directory_is_high(channel):
    channel.start(A_FEW_CLIPS).wait_for(channel.clips)
    assert (in_force(channel), of_the_files(channel)) == ("high", {"high"})


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_upgrade_keeps_baseline_and_encodes_nothing_again(channel, version):
    shutil.copytree(FIXTURES / f"format-{version}", channel.state_dir)
    before = [path.read_bytes() for path in files(channel)]
    channel.config.write_text(AS_THE_FIXTURES + STUCK)
    assert in_force(channel.start().run(3)) == "baseline"
    assert [path.read_bytes() for path in files(channel)] == before


def test_an_upgraded_channel_without_clips_keeps_baseline(channel):
    channel.start(STUCK).stop()
    with contextlib.closing(sqlite3.connect(channel.state_dir / "streamd.db")) as database, database:
        assert database.execute("DELETE FROM meta WHERE key = 'profile'").rowcount == 1
    assert in_force(channel.start()) == "baseline"


@pytest.mark.parametrize(("first", "profile"), [("", "high"), (BASELINE, "baseline")])
def test_the_profile_of_the_last_run_holds_while_none_is_set(channel, first, profile):
    assert in_force(channel.start(first + STUCK).kill().start(STUCK)) == profile


def test_setting_the_profile_makes_copies_in_it(channel):
    shutil.copytree(FIXTURES / "format-2", channel.state_dir)
    channel.config.write_text(AS_THE_FIXTURES + HIGH + STUCK)
    channel.start().wait(lambda status: not status["library"]["awaiting_copies"])
    copies = [describe(path).profile for path in (channel.state_dir / "copies").iterdir()]
    assert (in_force(channel), of_the_files(channel), copies) == ("high", {"baseline"}, ["high"] * 4)


@pytest.mark.parametrize(("first", "profile"), [("", "high"), (BASELINE, "baseline")])
def test_after_losing_the_database_the_newest_sound_clip_file_gives_the_profile(channel, first, profile):
    channel.start(first + A_FEW_CLIPS).wait_for(channel.clips)
    (channel.stop().state_dir / "streamd.db").write_bytes(b"")
    older = shutil.copy(min((FIXTURES / "format-2" / "clips").iterdir()), channel.state_dir / "clips")
    os.utime(older, (1e9, 1e9))
    (channel.state_dir / "clips" / f"{'a' * 16}.mp4").write_text("<html>")
    assert in_force(channel.start(STUCK)) == profile
