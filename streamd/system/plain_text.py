"""Makes text from strangers safe to show and compare."""

import re
import unicodedata

JOINERS = "\u200c\u200d\u180e"
"""Invisible, but part of the spelling of Persian, the Indic scripts, Mongolian and emoji."""
_BLANK_LETTERS = str.maketrans("\u115f\u1160\u3164\uffa0\u2800", "     ")
# Tag characters can hide any text, so only the three flags that are spelt with them keep theirs.
_TAGGED_FLAG = re.compile(
    "({})".format(
        "|".join(
            "\N{WAVING BLACK FLAG}" + "".join(chr(0xE0000 + ord(letter)) for letter in region) + "\N{CANCEL TAG}"
            for region in ("gbeng", "gbsct", "gbwls")
        )
    )
)
_VIRAMA = 9
"""Unicode's combining class for it. In Malayalam and Marathi a word may end in a virama and a joiner."""


def one_line(text: str) -> str:
    """Without control or invisible characters, but for those that words and emoji are spelt with."""
    if not text.isprintable():
        parts = _TAGGED_FLAG.split(text)
        parts[::2] = map(_visible, parts[::2])
        text = "".join(parts)
    line = " ".join(text.translate(_BLANK_LETTERS).split()).lstrip(JOINERS + " ")
    bare = line.rstrip(JOINERS + " ")
    return line[: len(bare) + 1].rstrip() if bare and unicodedata.combining(bare[-1]) == _VIRAMA else bare


def _visible(text: str) -> str:
    hidden = ("Cc", "Cf", "Cs", "Co")
    return "".join(c for c in text if c.isspace() or c in JOINERS or unicodedata.category(c) not in hidden)
