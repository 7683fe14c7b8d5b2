"""What a generator's frames and sound must be like."""

import numpy as np
import pytest
from PIL import Image

from streamd import Video
from streamd.prepare.errors import BadFootage
from streamd.prepare.spool import spool
from tests.support.media import tone

CLIP = np.random.default_rng(0).random((24, 64, 96, 3), np.float32)
FADE_IN = np.linspace(0, 1, 24, dtype=np.float32)[:, None, None, None]


@pytest.mark.parametrize(
    ("video", "cause"),
    [
        (Video(CLIP * 2 - 1), r"range from -1 to 1, but floats must be in \[0, 1\]"),
        (Video(CLIP * 255), "to 255, .* divide them by 255"),
        (Video(list(CLIP * FADE_IN * 255)), "divide them by 255"),
        (Video((CLIP * 255).astype(np.float16).transpose(3, 0, 1, 2)), "divide them by 255"),
        (Video(CLIP, sound=tone(1) * 32767), "sound ranges from -6553 to 6553"),
        (Video(np.broadcast_to(np.uint8(0), (24, 64, 20_000, 3))), "20000x64"),
        (Video(np.broadcast_to(np.uint8(0), (7200, 4320, 7680, 3))), "more than 300 s of 4K"),
        (Video([np.zeros((96, 64), np.uint8)] * 24), "must be RGB"),
    ],
)
def test_frames_or_sound_that_would_air_wrongly_are_refused_before_anything_is_written(tmp_path, video, cause):
    with pytest.raises(BadFootage, match=cause):
        spool(video, tmp_path / "clip.yuv", 300)
    assert list(tmp_path.iterdir()) == []


def test_slight_overshoot_is_clamped(tmp_path):
    overshooting = CLIP * 1.3 - 0.15
    overshooting[0, 0, 0, 0] = 3
    given = spool(Video(overshooting), tmp_path / "a", 60).open().frames
    assert np.array_equal(given, spool(Video(overshooting.clip(0, 1)), tmp_path / "b", 60).open().frames)


@pytest.mark.parametrize(("mode", "colour", "luma"), [("L", 255, 235), ("RGBA", (255, 255, 255, 0), 16)])
def test_pil_images_of_any_mode_air_as_they_look(tmp_path, mode, colour, luma):
    frames = spool(Video([Image.new(mode, (64, 48), colour)] * 12), tmp_path / "a", 60).open().frames
    assert (frames.shape, frames[0][0, 0], frames[0][-1, 0]) == ((12, 72, 64), luma, 128)
