import re
import subprocess
from collections import deque

import av
import numpy as np
import pytest

from streamd.playout.sound import Seams, SoundEncoder
from streamd.prepare import sound
from tests.support.media import InMemory, decode, ffmpeg, pcm_of, pitch, prepared, tone, write_clip

BLACK = np.zeros((128, 224, 3), np.uint8)


def measure(gops):
    """Loudness and true peak, by the system's ffmpeg."""
    command = [
        "ffmpeg",
        "-f",
        "s16le",
        "-ar",
        "48000",
        "-ac",
        "2",
        "-i",
        "-",
        "-af",
        "ebur128=peak=true",
        "-f",
        "null",
        "-",
    ]
    report = subprocess.run(command, input=b"".join(gop.pcm for gop in gops), capture_output=True).stderr.decode()
    return tuple(float(re.findall(rf"{name}: +(\S+)", report)[-1]) for name in ("I", "Peak"))


@pytest.mark.slow
def test_the_sample_clips_come_out_at_one_loudness(sample_clips):
    for path in sample_clips.glob("*.mp4"):
        loudness, peak = measure(prepared(path))
        assert loudness == pytest.approx(-18, abs=0.5), path
        assert peak < -1


def test_peaks_are_limited_without_moving_the_sound():
    quiet = tone(3, 48_000, amplitude=0.02)
    quiet[:, 48_000:48_048] *= 45
    gops = prepared(InMemory([BLACK] * 72, quiet, rate=48_000))
    assert measure(gops)[1] < -1
    assert 48_000 <= np.abs(pcm_of(gops)[0]).argmax() < 48_048


def test_near_silence_is_not_pumped_up():
    hiss = np.random.default_rng(0).normal(0, 0.0003, (2, 96_000)).astype(np.float32)
    assert pcm_of(prepared(InMemory([BLACK] * 48, hiss, rate=48_000))).std() == pytest.approx(0.0003, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (22_050, 1), (32_000, 2), (44_100, 2), (96_000, 6)])
def test_a_1_khz_tone_stays_1_khz(tmp_path, rate, channels):
    inputs = ["-f", "lavfi", "-i", "color=s=224x128:d=2:r=24", "-f", "lavfi", "-i", f"sine=1000:r={rate}:d=2"]
    ffmpeg(*inputs, "-ac", channels, tmp_path / "a.mp4")
    left, right = pcm_of(prepared(tmp_path / "a.mp4"))
    assert (len(left), pitch(left), pitch(right)) == (96_000, 1000, 1000)


@pytest.mark.parametrize(
    "shape", [lambda s: s[0], lambda s: s.T, lambda s: s[None], lambda s: (s * 32767).astype(np.int16)]
)
def test_a_generators_waveform_may_have_any_usual_shape(shape):
    assert pitch(pcm_of(prepared(InMemory([BLACK] * 24, shape(tone(1)))))[1]) == 1000


def test_a_clip_without_sound_has_silence_of_the_right_length(tmp_path):
    samples = pcm_of(prepared(write_clip(tmp_path / "a.mp4", range(124))))
    assert samples.shape == (2, 124 * 2000)
    assert not samples.any()


def flash_and_beep(path, surplus):
    frames, beep = [BLACK] * 124, np.zeros((2, round((124 / 24 + surplus) * 32_000)), np.float32)
    frames[120] = BLACK + 255
    beep[:, 160_000:161_000] = tone(1000 / 32_000)
    return prepared(write_clip(path, frames, beep))


@pytest.mark.parametrize("surplus", [-0.02, 0.00833, 0.02])
def test_sound_is_fitted_to_the_frames_and_stays_with_its_flash(tmp_path, surplus):
    gops = flash_and_beep(tmp_path / "a.mp4", surplus)
    samples = np.abs(pcm_of(gops)[0])
    assert len(samples) == 124 * 2000
    assert np.argmax([frame.to_ndarray()[0, 0] for frame in decode(gops)]) == 120
    assert np.argmax(samples > samples.max() / 2) == pytest.approx(120 * 2000, abs=48)


def test_sound_that_starts_late_in_its_file_starts_late_on_air(tmp_path):
    inputs = ["-f", "lavfi", "-i", "color=s=224x128:d=2:r=24", "-itsoffset", 1, "-f", "lavfi", "-i", "sine=d=1"]
    ffmpeg(*inputs, "-c:a", "pcm_s16le", tmp_path / "a.mkv")
    assert np.argmax(np.abs(pcm_of(prepared(tmp_path / "a.mkv"))[0]) > 0.01) == pytest.approx(48_000, abs=100)


def test_sound_that_ends_early_fades_out():
    samples = pcm_of(prepared(InMemory([BLACK] * 48, tone(1.0025, 48_000, hertz=100), rate=48_000)))[0]
    assert np.abs(np.diff(samples)).max() < 0.004 < 0.1 < samples.max()


def test_seams_do_not_click_and_a_clip_is_otherwise_untouched():
    high = sound.to_pcm(tone(1.0025, 48_000, hertz=100, amplitude=0.5))
    low = sound.to_pcm(-tone(1.0025, 48_000, hertz=100, amplitude=0.5)[:, ::-1])
    seams = Seams()
    joined = np.concatenate([seams.join(pcm, continues=False) for pcm in (high, low, high, bytes(len(high)))])
    assert np.abs(np.diff(joined[:, 0] / 32768)).max() < 0.02
    assert seams.join(low, continues=True).tobytes() == low


@pytest.mark.slow
@pytest.mark.parametrize("count", [200, pytest.param(3000, marks=pytest.mark.long)])
def test_after_many_clips_the_beep_is_still_on_its_flash(tmp_path, count):
    clips = [flash_and_beep(tmp_path / f"{n}.mp4", surplus) for n, surplus in enumerate((-0.02, 0.008, 0.02))]
    seams, encoder, frame, packets = Seams(), SoundEncoder("aac"), 240, deque(maxlen=200)
    for number in range(count):
        flash = frame + 120
        for index, gop in enumerate(clips[number % 3]):
            packets += encoder.encode(seams.join(gop.pcm, continues=index > 0), frame * 2000)
            frame += gop.frames
    assert [packet.pts for packet in packets] == list(range(packets[0].pts, packets[-1].pts + 1, 1024))
    decoder = av.CodecContext.create("aac", "r")
    decoder.extradata = bytes.fromhex("1190")  # AAC-LC, 48 kHz, stereo
    heard = np.abs(np.hstack([decoder.decode(av.Packet(packet.data))[0].to_ndarray()[0] for packet in packets]))
    assert packets[0].pts + np.argmax(heard > heard.max() / 2) == pytest.approx(flash * 2000, abs=200)
