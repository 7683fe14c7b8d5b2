"""In-between frames, and sound at the same pitch."""

import itertools
from dataclasses import replace
from itertools import islice, pairwise

import av
import numpy as np
import pytest
from PIL import Image

from streamd.prepare import motion
from streamd.prepare.frames import FrameConverter
from streamd.prepare.pipeline import prepare
from tests.support.channel import HEIGHT, WIDTH
from tests.support.media import FORMAT, RECIPE, InMemory, decode, pcm_of, pitch, rgb, tone

WIDE = 448


def texture(seed):
    coarse = np.random.default_rng(seed).integers(0, 255, (24, 64, 3), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize((1024, 256), Image.Resampling.BICUBIC))


def panned(pixels, seed=0):
    return FrameConverter().convert(np.ascontiguousarray(texture(seed)[:, pixels : pixels + WIDE]))


def luma(frame):
    return frame.to_ndarray()[: frame.height, 32:-32].astype(float)


def error(first, second):
    return np.abs(luma(first) - luma(second)).mean()


@pytest.mark.parametrize("phase", [0.25, 0.5, 0.75])
def test_an_in_between_frame_shows_the_motion_and_is_no_blend(phase):
    first, second, truth = panned(0), panned(16), panned(round(16 * phase))
    blend = np.abs((1 - phase) * luma(first) + phase * luma(second) - luma(truth)).mean()
    assert error(motion.FramePair(first, second, motion.optical_flow()).at(phase), truth) < blend / 4


def test_nothing_is_made_across_a_cut():
    before, after = panned(0, seed=1), panned(0, seed=2)
    pair = motion.FramePair(before, after, motion.optical_flow())
    assert (pair.at(0.4) is before, pair.at(0.6) is after) == (True, True)


def test_cuts_between_real_clips_are_found_and_their_motion_is_not_taken_for_one(sample_clips):
    pairs = []
    for path in sorted(sample_clips.glob("*.mp4")):
        with av.open(path) as container:
            pairs.append(list(islice(container.decode(video=0), 30, 32)))

    def is_made(first, second):
        made = motion.FramePair(first, second, motion.optical_flow()).at(0.5)
        return made is not first and made is not second

    assert not any(is_made(one[0], other[0]) for one, other in itertools.combinations(pairs, 2))
    assert sum(is_made(*pair) for pair in pairs) >= 3


def test_a_held_frame_is_repeated_as_it_is():
    first, second = panned(0), panned(0)
    assert motion.FramePair(first, second, motion.optical_flow()).at(0.3) is first


@pytest.mark.slow
@pytest.mark.parametrize("count", [25, 31, 41, 48])
def test_the_frames_move_evenly_whatever_the_stretch(count):
    made = list(motion.slowed((panned(8 * number) for number in range(24)), 24, count))
    places = [min(8 * number * 24 / count, 8 * 23) for number in range(count)]
    assert max(error(frame, panned(round(place))) for frame, place in zip(made, places, strict=True)) < 3


@pytest.mark.parametrize("stretch", [1.1, 1.72, 2])
def test_sound_keeps_its_pitch_and_each_beep_stays_with_its_flash(stretch):
    frames, beeps = np.zeros((120, HEIGHT, WIDTH, 3), np.uint8), tone(5) * 0
    for second in (1, 2, 4):
        frames[24 * second : 24 * second + 6] = 255
        beeps[:, 32_000 * second : 32_000 * second + 8000] = tone(0.25)
    gops = list(prepare(InMemory(frames, beeps), RECIPE, stretch=stretch))
    lit, samples = np.array([rgb(frame).mean() > 128 for frame in decode(gops)]), pcm_of(gops)[0]
    loud = np.abs(samples).reshape(-1, 250).max(axis=1) > 0.02
    flashes, starts = (np.flatnonzero(np.diff(on.astype(int)) == 1) + 1 for on in (lit, loud))
    assert (len(lit), len(samples), pitch(samples)) == (
        round(120 * stretch),
        2000 * len(lit),
        pytest.approx(1000, abs=5),
    )
    starts = starts[np.diff(starts, prepend=0) > 192 / 10]  # A sharp attack may be repeated a moment later.
    assert starts / 192 == pytest.approx(flashes / 24, abs=1.5 / 24)


@pytest.mark.parametrize("fps", [30, 60])
def test_a_channel_of_a_higher_frame_rate_moves_in_every_frame(fps):
    frames = np.stack([texture(0)[:HEIGHT, 6 * number : 6 * number + WIDTH] for number in range(24)])
    format = replace(FORMAT, fps=fps)
    made = list(decode(prepare(InMemory(frames), replace(RECIPE, format=format), stretch=2)))
    assert len(made) == 2 * fps
    assert min(error(earlier, later) for earlier, later in pairwise(made[:-6])) > 2
