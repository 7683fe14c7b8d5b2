"""Stored clips that cannot be read are kept. Only invalid data is damage."""

import contextlib

import pytest

from streamd.playout import readahead
from tests.support.channel import SMALL, STUCK, WIDTH, generator, rehearsal
from tests.support.media import drop_in

FAILS_WITH_EIO = "/proc/self/mem"
WIDER = SMALL.replace(str(WIDTH), "256")


@pytest.fixture
def stored(channel, clips):
    """The files of two reruns, "a" and "b", of a channel that has been stopped."""
    drop_in(clips, "a.mp4", range(24))
    drop_in(clips, "b.mp4", range(24, 48))
    channel.start(generator("folder", path=clips)).wait(lambda status: status["reruns"]["clips"] == 2)
    found = {clip["title"]: channel.state_dir / "clips" / f"{clip['id']}.mp4" for clip in channel.clips().values()}
    channel.stop()
    return found


@contextlib.contextmanager
def failing_reads(path):
    away = path.rename(path.parent.parent / path.name)
    path.symlink_to(FAILS_WITH_EIO)
    yield
    away.replace(path)


def reruns_over(channel, seconds):
    before = len(channel.as_run())
    return {item["title"] for item in channel.run(seconds).as_run()[before:]}


@pytest.fixture
def away(channel, tmp_path):
    """Where the clips folder of a channel with a full buffer has been moved to, once that shows on air."""
    channel.start(rehearsal(frames=362)).wait(
        lambda status: status["lead_seconds"] > 28 and not status["in_flight_seconds"]
    )
    channel.command("set", "--drain", "rehearsal")
    moved = (channel.state_dir / "clips").rename(tmp_path / "away")
    channel.wait_for_kind("slate")
    return moved


def test_while_their_folder_is_away_the_clips_are_kept_and_are_no_lead(channel, away):
    status = channel.run(3).status()
    assert (status["lead_seconds"], channel.metrics()["clips_damaged_total"]) == (0, 0)
    assert channel.clips().keys() == {path.stem for path in away.iterdir()} != set()


def test_the_status_says_why(channel, away):
    status = channel.status()
    assert "No such file or directory" in status["verdict"]["cause"]
    assert status["problems"][0].startswith("stored clips: cannot read clip")


def test_the_clips_air_in_their_order_once_the_folder_is_back(channel, away):
    order = [clip["clip"] for clip in channel.run(3).status()["fresh"]]
    before = len(channel.as_run())
    away.rename(channel.state_dir / "clips")
    status = channel.wait(lambda status: not status["fresh"])
    assert [item["clip"] for item in channel.as_run()[before:] if item["kind"] == "fresh"] == order
    assert status["problems"] == []


def test_a_clip_that_gives_io_errors_is_passed_and_airs_again_later(channel, stored):
    with failing_reads(stored["a"]):
        assert reruns_over(channel.start(), 4) == {"b"}
        assert "Input/output error" in channel.status()["problems"][0]
    assert reruns_over(channel, 4) == {"a", "b"}


def test_a_file_that_stays_missing_while_others_are_read_is_forgotten(channel, stored, monkeypatch):
    monkeypatch.setattr(readahead, "MISSING_SECONDS", 5)
    stored["a"].unlink()
    assert stored["a"].stem in channel.start(rehearsal(job_seconds=6)).run(4).clips()
    assert (stored["a"].stem in channel.run(6).clips(), channel.status()["problems"]) == (False, [])


def test_no_clip_is_forgotten_while_all_are_missing(channel, stored, monkeypatch, tmp_path):
    monkeypatch.setattr(readahead, "MISSING_SECONDS", 2)
    (channel.state_dir / "clips").rename(tmp_path / "away")
    assert len(channel.start().run(8).clips()) == 2


def test_new_clips_in_a_bare_mount_point_do_not_make_the_library_forgotten(channel, stored, monkeypatch, tmp_path):
    monkeypatch.setattr(readahead, "MISSING_SECONDS", 2)
    (folder := channel.state_dir / "clips").rename(tmp_path / "away")
    channel.start(rehearsal(job_seconds=6)).run(20).stop().start().run(20)
    assert {path.stem for path in stored.values()} < channel.clips().keys()
    folder.rename(tmp_path / "hidden")
    (tmp_path / "away").rename(folder)
    channel.command("set", "--drain", "rehearsal")
    assert {"a", "b"} <= reruns_over(channel.run(10), 30)


@pytest.mark.parametrize("picture", [SMALL, WIDER], ids=["as it is", "to be prepared again"])
def test_a_file_with_invalid_data_is_set_aside(channel, stored, picture):
    for path in stored.values():
        path.write_bytes(path.read_bytes()[:1000])
    channel.config.write_text(picture + STUCK)
    assert channel.start().run(1).status()["on_air"]["kind"] == "slate"
    assert channel.metrics()["clips_damaged_total"] == 2
    assert (channel.state_dir / "damaged" / stored["a"].name).exists()


def test_a_clip_that_is_to_be_prepared_again_waits_until_it_can_be_read(channel, stored):
    channel.config.write_text(WIDER + STUCK)
    with failing_reads(stored["a"]):
        assert reruns_over(channel.start().run(1), 4) == {"b"}
        assert "Input/output error" in channel.status()["problems"][0]
    assert (reruns_over(channel, 6), channel.status()["problems"]) == ({"a", "b"}, [])
