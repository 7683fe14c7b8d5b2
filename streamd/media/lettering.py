"""Sets lines of anybody's text, each script in a font that has it. What no font has is left out."""

import math
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from PIL import Image, ImageDraw, features

from streamd.media.fonts import SystemFont, font, in_usual_font, other_font_for

MOST_CHARACTERS = 200
_JOINER = "\u200d"
_SKIN_TONES, _FLAG_LETTERS = range(0x1F3FB, 0x1F400), range(0x1F1E6, 0x1F200)
# The scripts of India, Tibet and Myanmar, and Khmer. Without shaping, their vowels land in the wrong places.
_SHAPED_SCRIPTS = (range(0x900, 0xE00), range(0xF00, 0x10A0), range(0x1780, 0x1800))


Colour = tuple[int, int, int]


@dataclass(frozen=True)
class _Piece:
    text: str
    font: SystemFont | None = None
    right_to_left: bool = False


def set_lines(
    text: str, size: int, max_width: float, most: int = 1, colour: Colour = (255, 255, 255)
) -> tuple[list[Image.Image], str]:
    """Blocks. Each line as RGBA, with its text centred in its height, and what was left out for want of a font.

    What does not fit in `most` lines is cut with dots.
    """
    size, pieces, left_out = max(size, 6), list[_Piece](), ""
    for cluster in _clusters(" ".join(unicodedata.normalize("NFC", text).split())[:MOST_CHARACTERS]):
        if not (piece := _piece_for(cluster, pieces[-1].font if pieces else None)):
            left_out += cluster
        elif cluster != " " or (pieces and pieces[-1].text != " "):
            pieces.append(piece)
    while left_out and pieces and pieces[-1].text in " \N{MIDDLE DOT}":
        pieces.pop()
    lines: list[Image.Image] = []
    while pieces and len(lines) < most:
        line, pieces = _first_line(pieces, size, max_width, is_last=len(lines) == most - 1)
        lines.append(_image(_runs(line), size, colour))
    return lines, left_out


def _first_line(pieces: list[_Piece], size: int, width: float, *, is_last: bool) -> tuple[list[_Piece], list[_Piece]]:
    """And the rest. It breaks at a space, if there is one in its second half."""

    def is_too_wide(line: list[_Piece]) -> bool:
        return sum(_width(run, size) for run in _runs(line)) > width

    if not is_too_wide(pieces):
        return pieces, []
    dots = [_Piece("...")] if is_last else []
    end = max(1, bisect_left(range(len(pieces)), True, key=lambda count: is_too_wide(pieces[:count] + dots)) - 1)
    if is_last:
        return pieces[: end - (pieces[end - 1].text == " ")] + dots, []
    space = next((index for index in range(end, end // 2, -1) if pieces[index].text == " "), None)
    return (pieces[:space], pieces[space + 1 :]) if space else (pieces[:end], pieces[end:])


def _image(runs: list[_Piece], size: int, colour: Colour) -> Image.Image:
    image = Image.new("RGBA", (max(1, math.ceil(sum(_width(run, size) for run in runs))), 2 * size), (*colour, 0))
    left = 0.0
    for run in runs:
        image.alpha_composite(_drawn(run, size, colour), (round(left), 0))
        left += _width(run, size)
    return image


def _clusters(text: str) -> Iterator[str]:
    """A letter with its marks, or an emoji with its parts. Each must come from one font."""
    cluster = ""
    for character in text:
        category = unicodedata.category(character)
        is_flag = len(cluster) == 1 and ord(cluster) in _FLAG_LETTERS and ord(character) in _FLAG_LETTERS
        joined = is_flag or (cluster.endswith(_JOINER) and character != " ") or ord(character) in _SKIN_TONES
        if cluster and not (joined or category.startswith("M") or category == "Cf"):
            yield cluster
            cluster = ""
        cluster += character
    if cluster:
        yield cluster


def _piece_for(cluster: str, last_font: SystemFont | None) -> _Piece | None:
    right_to_left = unicodedata.bidirectional(cluster[0]) in ("R", "AL")
    needs_shaping = right_to_left or any(ord(cluster[0]) in script for script in _SHAPED_SCRIPTS)
    if not features.check_feature("raqm"):
        if needs_shaping:
            return None
        # Without shaping, a joiner or a selector would be drawn as a box.
        cluster = "".join(c for c in cluster if unicodedata.category(c) != "Cf" and c not in "\ufe0e\ufe0f") or " "
    if last_font and cluster[0].isalpha() and not cluster.isascii() and all(map(last_font.has, cluster)):
        return _Piece(cluster, last_font, right_to_left)  # Letters join only within one font.
    if in_usual_font(cluster):
        return _Piece(cluster, None, right_to_left)
    if other := other_font_for(cluster):
        return _Piece(cluster, other, right_to_left)
    return None


def _runs(pieces: list[_Piece]) -> list[_Piece]:
    """From left to right. Pillow orders the text in a run, and whatever lies between two such letters goes along."""
    marked, last = list(pieces), None
    for index, piece in enumerate(pieces):
        if piece.right_to_left:
            if last is not None:
                marked[last:index] = (replace(between, right_to_left=True) for between in pieces[last:index])
            last = index
        elif unicodedata.bidirectional(piece.text[0]) == "L":
            last = None
    runs: list[_Piece] = []
    for right_to_left, stretch in groupby(marked, lambda piece: piece.right_to_left):
        alike = groupby(stretch, lambda piece: piece.font)
        joined = [_Piece("".join(piece.text for piece in same), face, right_to_left) for face, same in alike]
        runs += reversed(joined) if right_to_left else joined
    return runs


def _direction(run: _Piece) -> dict[str, Any]:
    return {"direction": "rtl"} if run.right_to_left else {}


def _drawn_size(run: _Piece, size: int) -> int:
    return (run.font and run.font.fixed_size) or size


def _width(run: _Piece, size: int) -> float:
    return font(size, run.font).getlength(run.text, **_direction(run)) * size / _drawn_size(run, size)


def _drawn(run: _Piece, size: int, colour: Colour) -> Image.Image:
    """With room on the right for a glyph that overhangs."""
    own_size, shape = _drawn_size(run, size), (math.ceil(_width(run, size)) + size, 2 * size)
    image = Image.new("RGBA", (round(shape[0] * own_size / size), 2 * own_size), (*colour, 0))
    style = {"anchor": "ls", "embedded_color": bool(run.font and run.font.colour), **_direction(run)}
    ImageDraw.Draw(image).text((0, round(own_size * 1.35)), run.text, colour, font(size, run.font), **style)
    return image.resize(shape, Image.Resampling.LANCZOS)
