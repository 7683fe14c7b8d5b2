"""Burnt-in captions."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamd.media import fonts
from streamd.media.caption import Caption
from streamd.media.lettering import set_lines
from streamd.media.subtitles import Cue
from streamd.prepare.pipeline import prepare
from tests.conftest import require
from tests.support.media import RECIPE, InMemory, decode, rgb


def rows_with_words(caption, index=0):
    """The spans of rows that it darkens in a grey picture of 448x256, and the picture."""
    grey = InMemory([np.full((256, 448, 3), 160, np.uint8)] * 12, fps=12)
    picture = replace(RECIPE.format.renditions[0], width=448, height=256)
    recipe = replace(RECIPE, format=replace(RECIPE.format, renditions=(picture,)))
    frame = rgb(list(decode(prepare(grey, recipe, caption=caption)))[index]).astype(int)
    edges = np.flatnonzero(np.diff((frame.max(axis=2) < 100).sum(axis=1) > 6, prepend=False, append=False))
    return edges.reshape(-1, 2).tolist(), frame


def test_a_caption_is_burnt_in_once_at_the_top_and_the_bottom():
    caption = Caption("AI-generated", "Type !prompt", "A long idea " * 30, "Kit", is_requested=True)
    rows, first = rows_with_words(caption)
    assert rows == [[8, 8 + 2 * 18], [248 - 3 * 18, 248]]
    assert np.abs(first[:, 444:] - 160).max() <= 8, "a long prompt is shortened"
    assert np.median(first[232:246, 20:400]) < 90 < 200 < first[232:246, 20:400].max()
    assert np.abs(first - rows_with_words(caption, 1)[1]).mean() < 1


def test_its_capitals_are_eight_points_high_on_a_phone():
    _, frame = rows_with_words(Caption("HHHH"))
    assert (frame.min(axis=2) > 200).any(axis=1).sum() * 390 / 448 >= 8


def test_a_subtitle_is_burnt_in_above_the_title_for_its_own_time():
    caption = Caption(title="Tea", subtitles=lambda seconds: (Cue(seconds / 2, seconds, "One lump?", "Pip"),))
    assert [rows_with_words(caption, index)[0] for index in (11, 12)] == [[[230, 248]], [[174, 192], [230, 248]]]


def test_lines_break_at_spaces_and_only_the_last_is_cut():
    lines, _ = set_lines("alpha beta gamma delta epsilon zeta", 24, 150, 2)
    assert (np.array_equal(lines[0], drawn("alpha beta")[0]), len(lines), lines[1].width <= 150) == (True, 2, True)


def drawn(text):
    (line,), left_out = set_lines(text, 24, 1000)
    return np.asarray(line), left_out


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
    next(prepare(InMemory([np.zeros((128, 224, 3), np.uint8)] * 12), RECIPE, caption=Caption("猫"), note=notes.append))
    assert "leaves out 猫" in notes[0]


@given(st.text(max_size=30), st.integers(30, 300))
@settings(max_examples=60)
def test_any_text_fits_its_width(text, width):
    assert all(line.width <= width for line in set_lines(text, 12, width, 2)[0])
