"""A list of words that case, spacing and look-alike characters do not get past."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from streamd.system.plain_text import one_line

SHORTEST_SUBSTRING = 6
"""A shorter Latin entry must stand as words of its own, or "ass" would block "grass"."""
_STAND_INS = str.maketrans("0134578@$|", "oleastbasl")
_STAND_INS_AT_AN_EDGE = re.compile(r"(?<![\w@$|])[\d@$|]+|[\d@$|]+(?![\w@$|])")
_BANG_IN_A_WORD = re.compile(r"(?<=\w)!(?=\w)")
_LATIN_NAME = re.compile(r"LATIN (?:\w+ )?LETTER (?:SMALL CAPITAL )?([A-Z])(?: WITH .*)?")
_ENDINGS = ("", "s", "es", "ed", "ing")


class BlockList:
    def __init__(self, entries: Iterable[str]) -> None:
        forms = {"".join(_words(case)) for entry in entries for case in _cases(entry)} - {""}
        if forms:
            _skeleton("\N{CYRILLIC SMALL LETTER A}")  # Loads the table now, and not later on the event loop.
        long = {form for form in forms if len(form) >= SHORTEST_SUBSTRING or not form.isascii()}
        self._anywhere = set(map(_blurred, long))
        self._lengths = set(map(len, long))
        self._as_words = {form + ending for form in forms - long for ending in _ENDINGS}
        self._as_blurred_words = set(map(_blurred, self._as_words))

    def blocks(self, text: str) -> bool:
        if not (self._anywhere or self._as_words):
            return False
        # A sign may be a letter, as in "k!ll" and "$ex", or only a sign, as in "kill!" and "@kill".
        text = _BANG_IN_A_WORD.sub("l", one_line(text))
        readings = {
            tuple(_words(case)) for form in (text, _STAND_INS_AT_AN_EDGE.sub(" ", text)) for case in _cases(form)
        }
        return any(map(self._found, readings))

    def _found(self, words: Sequence[str]) -> bool:
        joined = _blurred("".join(words))
        if any(joined[at : at + length] in self._anywhere for length in self._lengths for at in range(len(joined))):
            return True
        for first in range(len(words)):
            run = ""
            for count, word in enumerate(words[first : first + SHORTEST_SUBSTRING + 3], 1):
                run += word
                # Across real words, "i" stays "i": otherwise "an AI" would read as a blocked word.
                if run in self._as_words or (count in (1, len(run)) and _blurred(run) in self._as_blurred_words):
                    return True
        return False


def _cases(text: str) -> set[str]:
    """A letter may look Latin in only one of its cases."""
    return {text, text.lower(), text.upper()}


def _blurred(word: str) -> str:
    """The letters i and l as one, because 1 and I can stand for either."""
    return word.replace("i", "l")


def _words(text: str) -> list[str]:
    return "".join(map(_skeleton, unicodedata.normalize("NFKD", text))).split()


@lru_cache(maxsize=8192)
def _skeleton(character: str) -> str:
    """The Latin letters that it looks like; nothing for an accent or an invisible one; a space for punctuation."""
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return ""
    if latin := _LATIN_NAME.fullmatch(unicodedata.name(character, "")):
        character = latin[1]
    elif not character.isascii():
        # Imported here because its table of Unicode's confusables takes a moment to load.
        from confusable_homoglyphs.confusables import confusables_data

        alike = (glyph["c"] for glyph in confusables_data.get(character, ()))
        character = next((glyph for glyph in alike if glyph.isascii() and glyph.isalnum()), character)
    folded = character.casefold().translate(_STAND_INS)
    return folded if folded.isalnum() else " "
