"""Decoding and levelling tracks, joining them, and laying them under the clips."""

import numpy as np
import pytest

from streamd.playout.music.messages import as_bytes
from streamd.playout.music.mixer import CEILING, Mixer, MusicPiece, eased
from streamd.playout.music.worker import CrossFader, levelled
from streamd.prepare.errors import BadFootage
from streamd.prepare.sound import loudness, to_pcm
from tests.support.media import FORMAT, ffmpeg, pitch, tone, write_track

RATE = 48_000


def played(*paths):
    fader = CrossFader()
    return np.hstack([piece for path in paths for piece in fader.play(levelled(path, -24))])


def envelope(samples):
    return np.sqrt(np.square(samples[0, : samples.shape[1] // 2400 * 2400]).reshape(-1, 2400).mean(axis=1))


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["mp3", "flac", "ogg", "wav", "m4a"])
@pytest.mark.parametrize(("volume", "rate", "channels"), [(4, 44_100, 2), (0.2, 22_050, 1)])
def test_every_kind_of_track_comes_out_at_one_loudness_and_its_own_pitch(tmp_path, suffix, volume, rate, channels):
    samples = played(write_track(tmp_path / f"a.{suffix}", 4, 440, volume, rate, channels))
    assert (loudness(samples), pitch(samples[0])) == (pytest.approx(-24, abs=0.5), pytest.approx(440, abs=1))


@pytest.mark.parametrize(
    ("suffix", "change"),
    [
        ("aac", bytes),
        ("webm", bytes),
        ("ogg", lambda data: data * 2),
        ("wav", lambda data: b"ID3\3\0\0\0\0\1\0" + b"TIT2\0\0\0\5\0\0\0Song".ljust(128, b"\0") + data),
    ],
)
def test_a_track_plays_whatever_its_name_says_and_chained_or_tagged(tmp_path, suffix, change):
    ffmpeg("-i", write_track(tmp_path / "tone.wav", 3, 440), tmp_path / f"real.{suffix}")
    (tmp_path / "a.mp3").write_bytes(change((tmp_path / f"real.{suffix}").read_bytes()))
    samples = played(tmp_path / "a.mp3")[0]
    assert (pitch(samples), len(samples) > RATE * (4 if suffix == "ogg" else 2)) == (pytest.approx(440, abs=1), True)


def test_a_track_with_cover_art_plays(tmp_path):
    art = ["-f", "lavfi", "-i", "color=red:64x64:d=0.04", "-map", 0, "-map", 1, "-disposition:v", "attached_pic"]
    ffmpeg("-i", write_track(tmp_path / "a.wav", 3, 440), *art, tmp_path / "a.mp3")
    assert pitch(played(tmp_path / "a.mp3")[0]) == pytest.approx(440, abs=1)


@pytest.mark.slow
@pytest.mark.parametrize("lengths", [(9, 9), (9, 1.2, 9), (2, 2, 2)])
def test_tracks_join_with_no_gap_and_no_jump_in_level(tmp_path, lengths):
    levels = envelope(
        played(*(write_track(tmp_path / f"{n}.flac", length, 440 + 200 * n) for n, length in enumerate(lengths)))
    )
    assert 0.8 * np.median(levels) < levels.min() < levels.max() < 1.2 * np.median(levels)


def test_the_silence_around_a_track_leaves_no_hole(tmp_path):
    ffmpeg("-i", write_track(tmp_path / "a.wav", 9, 440), "-af", "adelay=3000:all=1,apad=pad_dur=4", tmp_path / "b.wav")
    levels = envelope(played(tmp_path / "b.wav", write_track(tmp_path / "c.wav", 9, 640)))
    assert levels.min() > 0.6 * np.median(levels)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_text("<html>"), "damaged, or not MP3"),
        (lambda path: path.write_text("#EXTM3U\n#EXTINF:5,\nhttp://127.0.0.1:9/a.mp3\n"), "damaged, or not MP3"),
        (lambda path: path.touch(), "damaged, or not MP3"),
        (lambda path: None, "No such file"),
        (lambda path: write_track(path, 3, 440, volume=0), "silent"),
        (lambda path: write_track(path, 0.6, 440), "shorter than a second"),
    ],
)
def test_a_track_that_cannot_be_played_says_why(tmp_path, make, cause):
    make(tmp_path / "a.mp3")
    with pytest.raises(BadFootage, match=cause):
        played(tmp_path / "a.mp3")


def sine(hertz, amplitude):
    return tone(1, RATE, hertz, amplitude)


def mixed(owns, bed, mixer=None, *, is_last=False):
    mixer, piece = mixer or Mixer(FORMAT, -18), MusicPiece(as_bytes(bed), is_last)
    return [mixer.mix(np.frombuffer(to_pcm(own), np.int16).reshape(-1, 2), piece)[:, 0] / 32767 for own in owns]


def amplitude(samples, hertz):
    return 2 * np.abs(np.fft.rfft(samples))[hertz] / len(samples)


def test_the_music_is_not_ducked_under_steady_ambience_or_the_slate():
    for own in (sine(1000, 0.12), sine(1000, 0)):
        assert amplitude(mixed([own] * 4, sine(200, 0.06))[-1], 200) == pytest.approx(0.06, rel=0.02)


def test_the_music_ducks_under_loud_sound_and_comes_back():
    quiet, loud = sine(1000, 0.05), sine(1000, 0.4)
    seconds = mixed([quiet] * 4 + [loud] + [quiet] * 4, sine(200, 0.06))
    assert amplitude(seconds[4], 200) < 0.06 / 3
    assert (amplitude(seconds[4], 1000), amplitude(seconds[-1], 200)) == pytest.approx((0.4, 0.06), rel=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_the_sum_cannot_clip(seed):
    random = np.random.default_rng(seed)
    spikes = [np.where(random.random((2, RATE)) < 1e-4, 0.79, 0) * (second > 2) for second in range(8)]
    assert np.abs(mixed(spikes, np.full((2, RATE), 0.79 + seed))).max() <= CEILING / 32767 + 1e-4


def test_the_music_fades_in_and_fades_out_before_it_runs_dry():
    mixer, silence, bed = Mixer(FORMAT, -18), np.zeros((2, RATE)), np.full((2, RATE), 0.1)
    (first, *_), (last,) = mixed([silence] * 3, bed, mixer), mixed([silence], bed, mixer, is_last=True)
    assert (first[0], last[0] > 0.09, last[-1]) == (0, True, pytest.approx(0, abs=0.001))


def test_a_scenes_sound_eases_in_and_out():
    steady = to_pcm(np.full((2, RATE), 0.5))
    samples = np.frombuffer(eased(steady, ease_in=True, ease_out=True), np.int16)[::2] / 32767
    assert (samples[0], samples[RATE // 2], samples[-1]) == pytest.approx((0, 0.5, 0), abs=0.001)
    assert np.abs(np.diff(samples)).max() < 0.001
    assert eased(steady, ease_in=False, ease_out=False) == steady
