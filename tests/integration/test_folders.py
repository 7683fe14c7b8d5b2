"""Folders as people have them."""

import errno
import os

import pytest
from PIL import Image

from tests.support.channel import generator
from tests.support.media import drop_in, write_animation


def fresh_titles(channel):
    return [item["title"] for item in channel.public()["programme"] if item["kind"] == "fresh"]


def test_a_video_that_gets_a_copy_with_sound_airs_once_with_sound(channel, clips):
    channel.start(generator("folder", path=clips)).run(1)
    drop_in(clips, "a_00001.mp4", range(24))
    drop_in(clips, "a_00001-audio.mp4", range(1, 25))
    drop_in(clips, "b_00001.mp4", range(2, 26))
    channel.run(8)
    assert fresh_titles(channel) == ["a 00001-audio", "b 00001"]
    assert channel.stop().start().run(8).status()["generators"][0]["clips"] == 0


def test_the_silent_video_airs_if_its_copy_is_refused(channel, clips):
    drop_in(clips, "a_00001.mp4", range(24))
    (clips / "a_00001-audio.mp4").touch()
    channel.start(generator("folder", path=clips))
    assert channel.wait_for(lambda: fresh_titles(channel)) == ["a 00001"]
    assert "a_00001-audio.mp4: it is not a video" in channel.log


def test_filler_gives_way_to_its_copy_with_sound(channel, clips, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    drop_in(clips, "a_00001.mp4", range(24))
    channel.start(f'[buffer]\nfiller_dir = "{clips}"\n' + generator("folder", path=empty))
    channel.wait_for_kind("rerun")
    drop_in(clips, "a_00001-audio.mp4", range(24))
    titles = [item["title"] for item in channel.run(20).public()["programme"]]
    assert set(titles[-5:]) == {"a 00001-audio"}


def test_only_what_is_included_and_not_excluded_airs(channel, clips):
    (clips / "drafts").mkdir()
    for number, name in enumerate(["one-final.mp4", "two.mp4", "four-final.mp4"]):
        drop_in(clips, name, range(number, number + 24))
    drop_in(clips / "drafts", "three-final.mp4", range(24))
    channel.start(generator("folder", path=clips) + 'include = ["*-final.mp4"]\nexclude = ["drafts/*"]\n').run(8)
    assert fresh_titles(channel) == ["one-final", "four-final"]


def test_a_folder_with_only_other_types_says_so_until_a_video_comes(channel, clips):
    Image.new("RGB", (64, 64)).save(clips / "a.png")
    Image.new("RGB", (64, 64)).save(clips / "a.webp")
    (clips / "a.avif").touch()
    (problem,) = channel.start(generator("folder", path=clips)).wait(lambda status: status["problems"])["problems"]
    assert all(words in problem for words in ("holds only", ".avif", "still .png", "still .webp"))
    write_animation(clips / "b.png", [1, 2], 500)
    status = channel.wait_for_kind("fresh")
    assert (status["problems"], status["preparing"]["unreadable_clips"]) == ([], 0)


@pytest.mark.parametrize("role", ["folder", "filler"])
@pytest.mark.parametrize("code", [errno.EIO, errno.ESTALE])
@pytest.mark.sampled(2)
def test_a_file_that_cannot_be_read_for_a_while_airs_afterwards(channel, clips, tmp_path, monkeypatch, role, code):
    def failing(*arguments):
        raise OSError(code, os.strerror(code))

    (empty := tmp_path / "empty").mkdir()
    drop_in(clips, "a.mp4", range(24))
    filler = f'[buffer]\nfiller_dir = "{clips}"\n' + generator("folder", path=empty)
    with monkeypatch.context() as patch:
        patch.setattr(os, "pread", failing)
        problems = channel.start(generator("folder", path=clips) if role == "folder" else filler).run(40).status()
    assert f"a.mp4 waits, since it cannot be read: {os.strerror(code)}" in " ".join(problems["problems"])
    channel.wait(lambda status: status["on_air"]["kind"] != "slate" and not status["problems"])
