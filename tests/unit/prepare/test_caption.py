"""Burnt-in captions."""

from dataclasses import replace

import numpy as np

from streamd.prepare.pipeline import prepare
from tests.support.media import RECIPE, InMemory, decode, rgb


def test_a_caption_is_burnt_in_once_and_only_in_its_corner():
    grey = InMemory([np.full((256, 448, 3), 160, np.uint8)] * 12, fps=12)
    recipe = replace(
        RECIPE, format=replace(RECIPE.format, renditions=(replace(RECIPE.format.renditions[0], width=448, height=256),))
    )
    first, repeated, *_ = (
        rgb(frame).astype(int) for frame in decode(prepare(grey, recipe, caption="AI-generated " * 30))
    )
    assert np.abs(first[:220] - 160).max() <= 3
    assert np.abs(first[:, 444:] - 160).max() <= 6, "a long caption is shortened"
    assert np.median(first[236:244, 20:400]) < 90 < 200 < first[236:244, 20:400].max()
    assert np.abs(first - repeated).mean() < 1
