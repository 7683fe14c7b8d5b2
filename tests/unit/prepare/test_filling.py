"""A clip that was generated small fills the channel's picture."""

import av
import numpy as np
import pytest

from streamd.media.format import Format, Rendition
from streamd.prepare.picture import conform

FORMAT = Format(24, (Rendition(1344, 768, 4000),), "superfast", 23)


@pytest.mark.parametrize(
    ("size", "fill", "has_bars"), [((576, 320), True, False), ((576, 320), False, True), ((320, 320), True, True)]
)
@pytest.mark.parametrize("pixels", ["rgb24", "yuv420p"])
def test_only_one_of_nearly_the_channels_shape_is_cropped(size, fill, has_bars, pixels):
    white = av.VideoFrame.from_ndarray(np.full((size[1], size[0], 3), 255, np.uint8), format="rgb24")
    (frame,) = conform([white.reformat(format=pixels)], FORMAT, fill=fill)
    assert (frame.width, frame.height, frame.to_ndarray()[:768].min() < 200) == (1344, 768, has_bars)


@pytest.mark.parametrize("pixels", ["rgb24", "yuv420p"])
def test_its_colour_is_kept(pixels):
    red = av.VideoFrame.from_ndarray(np.full((320, 576, 3), (200, 40, 40), np.uint8), format="rgb24")
    plain, filled = (next(conform([red.reformat(format=pixels)], FORMAT, fill=fill)) for fill in (False, True))
    assert filled.to_ndarray(format="rgb24")[384, 672] == pytest.approx(
        plain.to_ndarray(format="rgb24")[384, 672], abs=2
    )
