"""Backing up a running channel, and restoring it."""

import errno
import shutil

import pytest

from tests.support.channel import STUCK, rehearsal
from tests.support.library import masters


@pytest.fixture
def backup(channel, tmp_path):
    channel.start("[prompts]\napproval = true\n[buffer]\ntarget_seconds = 2\n" + rehearsal()).run(10)
    channel.command("state", "backup", tmp_path / "the backup")
    return tmp_path / "the backup"


@pytest.mark.parametrize("disk_is_lost", [True, False])
def test_a_restored_backup_has_the_clips_the_prompts_and_the_bans(channel, backup, disk_is_lost):
    channel.command("prompt", "--ban", asked := channel.ask("A fox"))
    assert "of which new: 0" in channel.command("state", "backup", backup)
    backed_up, later = masters(channel), masters(channel.run(10))
    assert "stop that first" in channel.command("state", "restore", backup, exit_code=1)
    channel.kill()
    if disk_is_lost:
        shutil.rmtree(channel.state_dir)
        channel.start(STUCK).stop()
    channel.command("state", "restore", backup)
    assert masters(channel) == (backed_up if disk_is_lost else later)
    assert channel.start(STUCK).clips().keys() == masters(channel).keys()
    assert (channel.prompt(asked)["state"], channel.post("/api/prompts", {"text": "More"})[0]) == ("rejected", 403)
    assert (channel.run(2).status()["problems"], "no record" in channel.log) == ([], False)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".part"}


@pytest.mark.parametrize("fault", ["a full disk", "clips away", "a damaged database", "a new channel"])
def test_a_backup_that_fails_leaves_the_good_one(channel, backup, monkeypatch, fault):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(backup)
    channel.run(10).command("set", "--remove", next(iter(masters(channel))))
    channel.stop()
    if fault == "a full disk":
        monkeypatch.setattr(shutil, "copy2", full)
    elif fault == "clips away":
        (channel.state_dir / "clips").rename(channel.state_dir / "away").with_name("clips").mkdir()
    elif fault == "a damaged database":
        (channel.state_dir / "streamd.db").write_bytes(b"")
    else:
        shutil.rmtree(channel.state_dir)
        channel.start().run(5)
    channel.command("state", "backup", backup, exit_code=1)
    assert contents(backup) == before


def test_a_later_backup_drops_what_the_channel_has_dropped(channel, backup):
    channel.command("set", "--remove", removed := next(iter(masters(channel))))
    channel.command("state", "backup", backup)
    assert {path.stem for path in (backup / "clips").iterdir()} == masters(channel).keys() - {removed}


def test_other_folders_are_refused(channel, backup, tmp_path):
    assert "not a backup" in channel.command("state", "backup", tmp_path, exit_code=1)
    assert "state directory" in channel.command("state", "backup", channel.state_dir / "in", exit_code=1)
    assert "no finished backup" in channel.stop().command("state", "restore", tmp_path, exit_code=1)
    shutil.rmtree(channel.state_dir)
    assert "another channel" in channel.start().run(5).stop().command("state", "restore", backup, exit_code=1)
