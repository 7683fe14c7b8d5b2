"""Looking at a folder, with a clock that the test moves."""

import errno
import logging
import os
import time

import pytest

from streamd.generators.folder import watch
from streamd.generators.folder.patterns import Patterns
from streamd.generators.folder.scan import Selection
from streamd.system.clock import Clock
from tests.support.media import write_animation


class Folder:
    def __init__(self, path, *names, age=60, include=(), exclude=()):
        self.path, self._now, began = path, 0, time.time() + age
        self.add(*names)
        selection = Selection(watch.VIDEO_SUFFIXES, Patterns(include), Patterns(exclude))
        clock = Clock(lambda: self._now, lambda: began + self._now)
        self.watcher = watch._Watcher(path, path / "state", clock, selection)

    def add(self, *names):
        for name in names:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).touch()

    def look(self, after=0):
        self._now += after
        return self.watcher.look()

    def settled(self, after=0):
        return sorted(str(file.path.relative_to(self.path)) for file in self.look(after).settled)


def test_files_that_are_old_enough_are_taken_at_the_first_look_and_later_ones_at_their_second(tmp_path):
    folder = Folder(tmp_path, "a.mp4")
    assert (folder.settled(), folder.watcher.expecting) == (["a.mp4"], False)
    folder.add("b.mp4")
    assert (folder.settled(1), folder.watcher.expecting) == (["a.mp4"], True)
    assert folder.settled(1) == ["a.mp4", "b.mp4"]


def test_a_key_is_the_path_the_size_and_the_date(tmp_path):
    (path := tmp_path / os.fsdecode(b"caf\xe9.mp4")).write_bytes(b"123")
    os.utime(path, ns=(7, 7))
    assert Folder(tmp_path).look().present == {f"{tmp_path}/caf\ufffd.mp4|3|7"}


def test_a_video_that_may_yet_get_its_sound_waits_longer(tmp_path):
    folder = Folder(tmp_path, "a_00001.mp4", "b.mp4", age=0)
    assert [folder.settled(after) for after in (0, 4, 3)] == [[], ["b.mp4"], ["a_00001.mp4", "b.mp4"]]


NAMES = ["a.mp4", "a-audio.MP4", "drafts/b.mp4", "drafts/old/c.mp4", "takes/drafts/d.mp4"]


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("*-audio.mp4", [1]),
        ("drafts/*", [2, 3]),
        ("drafts", [2, 3, 4]),
        ("./drafts/old/", [3]),
        ("**/drafts/*.mp4", [2, 3, 4]),
        ("ta*.mp4", []),
        ("[bc].*", [2, 3]),
        ("", []),
    ],
)
def test_patterns_match_names_paths_and_whole_subfolders(tmp_path, pattern, matched):
    names = sorted(NAMES[index] for index in matched)
    assert Folder(tmp_path, *NAMES, include=[pattern]).settled() == names
    assert Folder(tmp_path, exclude=[pattern]).settled() == sorted({*NAMES} - {*names})


def test_patterns_that_leave_nothing_are_named(tmp_path):
    folder = Folder(tmp_path, "a.mp4", include=["*.mov"])
    assert folder.look().problem is None
    assert "include and exclude leave nothing" in folder.look(3).problem


def test_animations_are_taken_and_what_is_ignored_is_logged_once(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    for suffix in ("webp", "png"):
        write_animation(tmp_path / f"moving.{suffix}", [1, 2], 500)
        write_animation(tmp_path / f"still.{suffix}", [1], 500)
    (tmp_path / "link.mp4").symlink_to(tmp_path / "nowhere")
    folder = Folder(tmp_path, "notes.txt")
    assert folder.settled() == folder.settled(1) == ["moving.png", "moving.webp"]
    assert [caplog.text.count(words) for words in ("still .png", "still .webp", ".txt", "link.mp4")] == [1] * 4


def test_a_subfolder_that_cannot_be_read_is_named_and_not_taken_for_empty(tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):
        if str(path).endswith("share"):
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return real(path)

    folder = Folder(tmp_path, "a.mp4", "share/b.mp4")
    monkeypatch.setattr(os, "scandir", scandir)
    listing = folder.look()
    assert (len(listing.settled), listing.trustworthy) == (1, False)
    assert "share: Input/output error" in listing.problem


def test_past_the_limit_the_rest_is_not_seen_and_stills_do_not_count(tmp_path, monkeypatch):
    monkeypatch.setattr("streamd.generators.folder.scan.MAX_FILES", 3)
    folder = Folder(tmp_path, *(f"{number}.png" for number in range(9)), "a.mp4", "b.mp4", "c.mp4")
    assert (folder.settled(), folder.look().problem) == (["a.mp4", "b.mp4", "c.mp4"], None)
    folder.add("d.mp4")
    assert "move some away" in folder.look(1).problem
