"""A list of words that case, spacing and look-alike characters do not get past."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

SHORTEST_SUBSTRING = 6
"""A shorter Latin entry must stand as words of its own, or "ass" would block "grass"."""
# Digits and signs that stand in for letters. "i" and "l" are merged, because "1" and "I" can be either.
_STAND_INS = str.maketrans("0134578@$i|", "oleastbasll")
_ENDINGS = ("", "s", "es", "ed", "lng")


class BlockList:
    def __init__(self, entries: Iterable[str]) -> None:
        forms = {"".join(_words(variant)) for entry in entries for variant in (entry, entry.lower(), entry.upper())} - {
            ""
        }
        if forms:
            _skeleton("\N{CYRILLIC SMALL LETTER A}")  # Loads the table now, and not later on the event loop.
        self._anywhere = {form for form in forms if len(form) >= SHORTEST_SUBSTRING or not form.isascii()}
        self._lengths = {len(form) for form in self._anywhere}
        self._as_words = {form + ending for form in forms - self._anywhere for ending in _ENDINGS}

    def blocks(self, text: str) -> bool:
        if not (self._anywhere or self._as_words):
            return False
        # "!" is a letter in "k!ll" and not in "kill!".
        return any(self._found(_words(variant)) for variant in {text, text.lower(), text.replace("!", "l")})

    def _found(self, words: list[str]) -> bool:
        joined = "".join(words)
        if any(joined[at : at + length] in self._anywhere for length in self._lengths for at in range(len(joined))):
            return True
        for first in range(len(words)):
            run = ""
            for word in words[first : first + SHORTEST_SUBSTRING + 3]:
                if (run := run + word) in self._as_words:
                    return True
        return False


def _words(text: str) -> list[str]:
    return "".join(map(_skeleton, unicodedata.normalize("NFKD", text))).split()


@lru_cache(maxsize=8192)
def _skeleton(character: str) -> str:
    """The Latin letters that it looks like; nothing for an accent or an invisible one; a space for punctuation."""
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return ""
    if not character.isascii():
        # Imported here because its table of Unicode's confusables takes a moment to load.
        from confusable_homoglyphs.confusables import confusables_data

        alike = (glyph["c"] for glyph in confusables_data.get(character, ()))
        character = next((glyph for glyph in alike if glyph.isascii() and glyph.isalnum()), character)
    folded = character.casefold().translate(_STAND_INS)
    return folded if folded.isalnum() else " "
