"""The pictures that a clip is reviewed by."""

import io
from itertools import pairwise

import av
import numpy as np
import pytest
from PIL import Image

from streamd.media.footage import MediaFile
from streamd.prepare.samples import take_samples
from streamd.store.clipfile import ClipWriter
from tests.support.media import FORMAT, RECIPE, InMemory, ffmpeg, number_of, numbered_frame, prepared, write_clip


def numbers(source, every_seconds=1):
    return [number_of(np.asarray(Image.open(io.BytesIO(jpeg)))) for jpeg in take_samples(source, RECIPE, every_seconds)]


def with_b_frames(tmp_path, frames, count):
    plain = write_clip(tmp_path / "plain.mp4", range(frames))
    ffmpeg("-i", plain, "-x264-params", f"bframes={count}:b-adapt=0:scenecut=0", tmp_path / "b.mp4")
    return MediaFile(tmp_path / "b.mp4")


def stored(tmp_path, source):
    with ClipWriter(tmp_path / "stored.mp4", FORMAT) as writer:
        for gop in prepared(source):
            writer.write(gop)
    return tmp_path / "stored.mp4"


@pytest.mark.slow
@pytest.mark.parametrize("frames", [24, 107, 124, 362])
@pytest.mark.parametrize("kind", ["file", "memory", "stored"])
def test_they_run_from_the_first_frame_to_the_last_about_a_second_apart(tmp_path, kind, frames):
    source = with_b_frames(tmp_path, frames, 3) if kind == "file" else InMemory([*map(numbered_frame, range(frames))])
    found = numbers(stored(tmp_path, source) if kind == "stored" else source)
    assert (found[0], found[-1], len(found) <= frames / 24 + 2) == (0, frames - 1, True)
    assert max(later - earlier for earlier, later in pairwise(found)) <= (28 if kind == "file" else 24)


def test_footage_that_is_nearly_all_b_frames_is_refused_and_not_sampled_thinly(tmp_path):
    with pytest.raises(ValueError, match="too few"):
        numbers(with_b_frames(tmp_path, 124, 16))


@pytest.mark.slow
def test_the_pictures_of_a_real_h3_clip_are_those_that_a_full_decode_gives(sample_clips):
    with av.open(path := sample_clips / "h3-i2va-quiet.mp4") as container:
        exact = [
            frame.reformat(512, 293, "rgb24", interpolation="AREA").to_ndarray() for frame in container.decode(video=0)
        ]
    samples = [np.asarray(Image.open(io.BytesIO(jpeg)), np.int16) for jpeg in take_samples(MediaFile(path), RECIPE, 1)]
    errors = [min(np.abs(sample - frame)[::4, ::4].mean() for frame in exact) for sample in samples]
    assert (len(samples), max(errors) < 4) == (9, True), errors
