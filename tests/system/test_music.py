"""The music bed on a running channel."""

import time

import av
import numpy as np

from streamd.generators.folder.watch import SETTLE_SECONDS
from tests.support.channel import SMALL, STUCK, Channel
from tests.support.hls import Recorder
from tests.support.media import drop_in, write_track
from tests.support.waiting import wait_for


def recorded_sound(recorder):
    with av.open(str(recorder.path)) as container:
        return np.hstack([frame.to_ndarray()[0] for frame in container.decode(audio=0)])


def test_the_bed_is_unbroken_under_the_slate_and_clips_and_bad_tracks_are_named_and_skipped(tmp_path, clips):
    (music := tmp_path / "music").mkdir()
    write_track(music / "1.mp3", 6, 3000)
    (music / "2 broken.mp3").write_text("<html>")
    newest = write_track(music / "3.flac", 6, 5000, volume=0.1)
    # A track that is still settling at the first look would join only after the bed had filled without it.
    wait_for(lambda: time.time() - newest.stat().st_ctime > SETTLE_SECONDS)
    with Channel(tmp_path, SMALL + '[sound]\nmusic_dir = "music"\n', "--clips", clips) as channel:
        channel.wait(lambda status: status["music"]["ahead_seconds"] > 15)
        channel.wait_while_airing(2)
        with Recorder(channel, tmp_path / "air.mp4") as recorder:
            drop_in(clips, "a.mp4", range(48))
            newest.unlink()
            (worker,) = channel.children("music.worker")
            worker.kill()
            status = channel.wait(lambda status: status["aired_seconds"]["rerun"] > 6)
            wait_for(lambda: "3.flac went away" in channel.log, describe=lambda: channel.log)
    recorder.check_unbroken()
    sound = recorded_sound(recorder)[-10 * 48_000 :]
    spectra = np.abs(np.fft.rfft(sound.reshape(-1, 4800))) / 2400
    bed = np.hypot(spectra[:, 300], spectra[:, 500])
    assert (bed.min() > 0.5 * bed.max(), spectra[:, 500].max() > 0.8 * spectra[:, 300].max()) == (True, True)
    assert (spectra[:, 44].max() > 0.1, np.abs(sound).max() < 1) == (True, True)
    assert "2 broken.mp3 (it is damaged" in status["problems"][0]


def test_a_music_folder_that_is_empty_is_reported_and_plays_once_it_has_a_track(tmp_path, clips):
    with Channel(tmp_path, SMALL + f'[sound]\nmusic_dir = "{clips}"\n' + STUCK) as channel:
        assert "holds no MP3" in channel.wait(lambda status: status["problems"])["problems"][0]
        write_track(clips / "a.ogg", 3, 440)
        assert channel.wait(lambda status: status["music"]["ahead_seconds"] > 5)["problems"] == []


def test_a_track_is_blamed_for_its_decoders_death_only_the_second_time_running(tmp_path, clips):
    write_track(clips / "mix.ogg", 90, 440)
    with Channel(tmp_path, SMALL + f'[sound]\nmusic_dir = "{clips}"\n' + STUCK) as channel:
        channel.wait(lambda status: status["music"]["ahead_seconds"] > 19)
        (first,) = channel.children("music.worker")
        first.kill()
        (second,) = wait_for(lambda: [each for each in channel.children("music.worker") if each != first])
        status = channel.status()
        assert (status["music"]["tracks"], status["problems"]) == (1, [])
        second.kill()
        assert "mix.ogg (the decoder crashed)" in channel.wait(lambda status: status["problems"])["problems"][0]
