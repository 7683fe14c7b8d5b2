"""Makes text from strangers safe to show and compare."""

import unicodedata

_BLANK_LETTERS = str.maketrans("\u115f\u1160\u3164\uffa0\u2800", "     ")


def one_line(text: str, *, keep: str = "\u200c\u200d") -> str:
    """Without control or invisible characters, but for the two joiners that Persian and emoji are spelt with."""
    visible = (c for c in text if c.isspace() or c in keep or unicodedata.category(c) not in ("Cc", "Cf", "Cs", "Co"))
    return " ".join("".join(visible).translate(_BLANK_LETTERS).split()).strip(keep + " ")
