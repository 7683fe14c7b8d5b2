"""Duds are told from pictures, however dark, still or grainy those are."""

import av
import numpy as np
import pytest
from PIL import Image

from streamd import Video
from streamd.prepare import duds
from streamd.prepare.spool import spool

SIZE = 672, 384
CLIPS = "h3-t2va.mp4", "h3-fl2va.mp4", "h3-ref2va.mp4", "h3-i2va-quiet.mp4"


def judged(frames, **options):
    """The verdict, and how many frames it took."""
    inspector, count = duds.Inspector(**options), 0
    for count, frame in enumerate(frames, 1):  # noqa: B007 - the last count is returned
        inspector.see(av.VideoFrame.from_ndarray(np.clip(frame, 0, 255).astype(np.uint8), format="gray"))
        if not inspector.verdict:
            break
    return inspector.verdict, count


def grey(path):
    with av.open(path) as container:
        for frame in container.decode(video=0):
            yield frame.reformat(*SIZE, "gray", threads=1).to_ndarray().astype(np.float32)


def grainy(frames, sigma):
    random = np.random.default_rng(1)
    return (frame + sigma * random.standard_normal(frame.shape, np.float32) for frame in frames)


def held_with_a_moth(frames):
    still = next(frames)
    for index in range(48):
        (frame := still.copy())[100:106, 200 + index : 206 + index] += 70 if still[100, 200] < 128 else -70
        yield frame


def blotches(cell, count=60):
    """As a VAE decodes noise: smooth within each cell, and within each four frames."""
    random, shape = np.random.default_rng(cell), (SIZE[1] // cell, SIZE[0] // cell)
    keys = [np.asarray(Image.fromarray(random.normal(128, 50, shape)).resize(SIZE)) for _ in range(count // 4 + 1)]
    return ((1 - n % 4 / 4) * keys[n // 4] + n % 4 / 4 * keys[n // 4 + 1] for n in range(count))


VARIANTS = {
    "as it is": (lambda frames: frames, 12),
    "at night": (lambda frames: (frame * 0.1 for frame in frames), 48),
    "fading from black": (lambda frames: (frame * np.clip((n - 24) / 24, 0, 1) for n, frame in enumerate(frames)), 36),
    "with heavy grain": (lambda frames: grainy(frames, 40), 24),
    "held, with one thing moving": (held_with_a_moth, 24),
}


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", CLIPS)
def test_real_clips_pass_by_their_first_frames(sample_clips, name, variant):
    change, most_frames = VARIANTS[variant]
    verdict, frames = judged(change(grey(sample_clips / name)))
    assert (verdict, frames <= most_frames) == (None, True), frames


@pytest.mark.parametrize("name", CLIPS)
def test_one_frame_throughout_is_frozen_unless_a_still_is_allowed(sample_clips, name):
    frames = [next(grey(sample_clips / name))] * 16
    assert (judged(grainy(frames, 2))[0], judged(frames, may_be_still=True)[0]) == (duds.FROZEN, None)


@pytest.mark.parametrize("level", [0, 128, 255])
def test_flat_frames_are_a_dud_even_where_a_still_is_allowed(level):
    assert judged(grainy([np.full(SIZE[::-1], level, np.float32)] * 8, 2), may_be_still=True)[0] == duds.FLAT


@pytest.mark.parametrize("cell", [1, 8, 16, 32])
def test_noise_is_a_dud_whether_white_or_blotchy(cell):
    assert judged(blotches(cell))[0] == duds.NOISE


def test_a_texture_that_fills_the_picture_passes_because_it_lasts():
    texture = next(blotches(8))
    assert judged(np.roll(texture, 3 * n, axis=1) for n in range(24))[0] is None


@pytest.mark.parametrize(
    ("pixel", "sample", "defect"), [(np.nan, 0, duds.NON_FINITE), (0.5, np.inf, duds.NON_FINITE_SOUND), (0.5, 0, None)]
)
def test_non_finite_floats_are_named(tmp_path, pixel, sample, defect):
    video = Video(np.full((24, 32, 32, 3), pixel, np.float32), sound=np.full(32_000, sample, np.float32))
    assert spool(video, tmp_path / "spooled", 10).open().defect == defect


def test_only_sound_that_is_both_loud_and_noise_is_a_dud():
    noise = np.random.default_rng(1).uniform(-1, 1, 48_000).astype(np.float32)
    square = np.sign(np.sin(np.arange(48_000, dtype=np.float32) / 17))
    assert [duds.is_full_scale_noise(each) for each in (noise, noise / 5, square, noise * 0)] == [
        True,
        False,
        False,
        False,
    ]
