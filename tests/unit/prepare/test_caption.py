"""Burnt-in captions."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamd.media import fonts
from streamd.media.lettering import set_line
from streamd.prepare.pipeline import prepare
from tests.conftest import require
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


def drawn(text):
    line = set_line(text, 24, 1000)
    return np.asarray(line.image), line.left_out


@pytest.mark.parametrize(("one", "other"), [("猫が", "犬の"), ("किसी", "नदीं"), ("🦊", "🦄"), ("가나", "다라")])
def test_other_scripts_are_drawn_with_the_systems_fonts(one, other):
    require(subprocess.run(["sh", "-c", f"fc-list :charset={ord(one[0]):x} | grep -q ."]).returncode == 0, "more fonts")
    (first, left_out), (second, _) = drawn(one), drawn(other)
    assert (left_out, first[..., 3].max() > 200) == ("", True)
    assert not np.array_equal(first, second), "boxes would be alike"


def test_an_emoji_of_several_parts_is_one_picture_in_colour():
    require(fonts.other_font_for("🦊"), "an emoji font")
    (astronaut, _), (woman, _) = drawn("👩\u200d🚀"), drawn("👩")
    assert (astronaut.shape, np.ptp(astronaut[..., :3], axis=2).max() > 100) == (woman.shape, True)


def test_a_joiner_shapes_persian_and_is_not_drawn():
    apart, together = drawn("\u0645\u06cc\u200c\u0631\u0648\u0645"), drawn("\u0645\u06cc\u0631\u0648\u0645")
    assert (apart[1], np.array_equal(apart[0], together[0])) == ("", False)


def test_right_to_left_words_keep_their_order_around_an_emoji():
    require(fonts.other_font_for("🦊"), "an emoji font")
    first, last = "\u05d0", "\u05e9\u05dc\u05d5\u05dd"
    alone = drawn(last)[0]
    assert np.array_equal(drawn(f"{first} 🦊 {last}")[0][:, : alone.shape[1] - 2], alone[:, :-2])


def test_what_no_font_has_is_left_out_and_noted(monkeypatch):
    monkeypatch.setattr("streamd.media.lettering.other_font_for", lambda cluster: None)
    image, left_out = drawn("A 猫 fox · किसी 🦊")
    assert (np.array_equal(image, drawn("A fox")[0]), left_out) == (True, "猫किसी🦊")
    notes = []
    next(prepare(InMemory([np.zeros((128, 224, 3), np.uint8)] * 12), RECIPE, caption="猫", note=notes.append))
    assert "leaves out 猫" in notes[0]


@given(st.text(max_size=30), st.integers(30, 300))
@settings(max_examples=60)
def test_any_text_fits_its_width(text, width):
    assert set_line(text, 12, width).image.width <= width
