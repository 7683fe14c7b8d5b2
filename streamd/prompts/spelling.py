"""Reduces text to the letters that a reader sees in it, whatever their case, accents and script."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from streamd.system.plain_text import one_line

_SIGNS = "@$|!"
_STAND_INS = bytes.maketrans(b"023456789@$|!", b"ozeasgtbgas11")
_I_AND_L = bytes.maketrans(b"il", b"11")
_LATIN_NAME = re.compile(r"(?:NEGATIVE \w+ )?LATIN (?:\w+ )?LETTER (?:SMALL CAPITAL )?([A-Z])(?: WITH .*)?")
_KANJI_LIKE_KANA = dict(zip("力八口工二卜夕", "カハロエニトタ", strict=True))
_VOICING_MARKS = str.maketrans("\u309b\u309c", "\u3099\u309a")
# Marks that a word reads the same without: accents, Hebrew and Arabic vowels, variation selectors and skin tones.
# Any other mark, such as the one that turns "ha" into "ba" in Japanese, makes another word.
_ORNAMENT = re.compile(
    "[\u0300-\u036f\u0483-\u0489\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670"
    "\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f\U0001f3fb-\U0001f3ff\U000e0100-\U000e01ef]"
)
# Thai, Lao, Tibetan, Burmese, Khmer, hiragana and Han put no space between words, and Korean none before a particle.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u3005-\u3096\u3400-\u9fff\uac00-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff]"
)
_KATAKANA = re.compile("[\u30a1-\u30ff]")
_FLAG_LETTERS = range(0x1F1E6, 0x1F200)
_MOST_CHARACTERS_REMEMBERED = 50_000

# A character's kind is a letter, Katakana, Unspaced, a Digit, a sign that may Stand in for a letter, an Emoji or other
# symbol, half a Flag, a Mark, an Ornament, a space, or punctuation. A mark or ornament belongs to what it follows.
_PIECE = re.compile(r"L[LMO]*|K[KMO]*|D[DO]*|FF|[USEF][MO]*")
_CLITIC = re.compile(
    r"(?:(?<=\w['\u2019])(?:s|t|d|m|ll|re|ve)|(?<=\d)(?:s|st|nd|rd|th|d|k))\b|(?<=\b[a-z]\.)[a-z](?=\. )", re.IGNORECASE
)
_PREFIX = re.compile(r"(?<![\w-])[a-z]{1,2}-[a-z]{4}", re.IGNORECASE)


class Piece(NamedTuple):
    """A word, a number, a sign, an emoji, or one character of a script that has no spaces."""

    letters: str
    spaced: bool
    """White space comes before it."""
    joined: bool
    """It goes on with the word before it, as the 1 and the ll do in "k1ll"."""
    clitic: bool
    """It is an English ending that is no word by itself, as in "he'll", "1980s" and "U.S."."""
    prefix: bool
    """It is the short start of a hyphenated word, as in "re-enter" and "e-bike"."""


class _Table(dict[int, str]):
    """For `str.translate`. It fills as characters are met."""

    def __missing__(self, code: int) -> str:
        if len(self) >= _MOST_CHARACTERS_REMEMBERED:
            self.clear()
        self[code] = value = self._value(chr(code))
        return value

    def _value(self, character: str) -> str:
        raise NotImplementedError


class _Kinds(_Table):
    def _value(self, character: str) -> str:
        category = unicodedata.category(character)
        if category == "Cf" or _ORNAMENT.match(character):
            return "O"
        if category[0] == "M":
            return "M"
        if ord(character) in _FLAG_LETTERS:
            return "F"
        if category[0] == "L" or _LATIN_NAME.fullmatch(unicodedata.name(character, "")):
            return "K" if _KATAKANA.match(character) else "U" if _UNSPACED.match(character) else "L"
        if category[0] == "N":
            return "D"
        if character in _SIGNS:
            return "S"
        if category in ("So", "Cn"):  # An emoji that is newer than Python's tables is unassigned.
            return "E"
        return " " if character.isspace() else "."


class _Letters(_Table):
    """Both cases of a letter give the same result, so that a listed word is found in either."""

    def _value(self, character: str) -> str:
        if character == "\n":
            return character
        parts = unicodedata.normalize("NFKD", character.translate(_VOICING_MARKS))
        if "!" in parts and character != "!":
            return " "  # A wide or doubled exclamation mark is never meant as a letter.
        return "".join(map(self._letter, parts))

    def _letter(self, character: str) -> str:
        kind = _KINDS[ord(character)]
        if kind in "O .":
            return "" if kind == "O" else " "
        if character.isdecimal():
            return str(int(character))
        if character.isascii() or kind != "L":
            return _KANJI_LIKE_KANA.get(character, character.lower())
        return self._look(character)

    def _look(self, character: str) -> str:
        small = character.casefold()
        return _latin(small) or _latin(small.upper()) or small


class _Looks(_Letters):
    """Each character as it looks in its own case: a capital Greek nu is an N, and a small one a v."""

    def _look(self, character: str) -> str:
        return _latin(character) or super()._look(character)


_KINDS, _LETTERS, _LOOKS = _Kinds(), _Letters(), _Looks()
_FLAGS_AS_LETTERS = {code: ord("a") + number for number, code in enumerate(_FLAG_LETTERS)}
_BANG_AS_PUNCTUATION = re.compile(r"!(?:(?<![\w@$|]!)|(?![\w@$|]))")


@cache
def look_alikes() -> dict[str, str]:
    """Blocks, the first time. The Latin letter or digit that Unicode says each character can be taken for."""
    from confusable_homoglyphs.confusables import confusables_data

    return {
        character: glyph["c"].lower()
        for character, glyphs in confusables_data.items()
        for glyph in reversed(glyphs)
        if glyph["c"].isascii() and glyph["c"].isalnum()
    }


def _latin(character: str) -> str | None:
    if len(character) > 1:
        return character.lower() if character.isascii() else None
    named = _LATIN_NAME.fullmatch(unicodedata.name(character, ""))
    return named[1].lower() if named else look_alikes().get(character)


def letters_of(lines: str) -> str:
    """In lower case and without ornaments, with look-alikes as Latin letters and punctuation as spaces."""
    return _BANG_AS_PUNCTUATION.sub(" ", lines).translate(_LETTERS)


def spelt_out(letters: str) -> str:
    """With letters for the digits and signs that stand in for them. What may be an i or an l becomes a 1."""
    return letters.encode().translate(_STAND_INS).decode()


def blurred(letters: str) -> str:
    """With i and l as a 1 too, since each passes for the other."""
    return letters.encode().translate(_I_AND_L).decode()


def readings(text: str) -> set[tuple[Piece, ...]]:
    """The ways to read a text. Plain words have only one."""
    text = unicodedata.normalize("NFKC", one_line(text).translate(_VOICING_MARKS))
    text = _BANG_AS_PUNCTUATION.sub(".", text)
    forms = [(text, _LETTERS)] if text.isascii() else [(text, _LETTERS), (text.translate(_FLAGS_AS_LETTERS), _LOOKS)]
    found = set()
    for form, table in forms:
        kinds = form.translate(_KINDS)
        # Digits, signs and emoji may also be mere padding between the letters.
        for reading in {kinds, *(re.sub(padding, ".", kinds) for padding in ("[EF]", "[SEF]", "[DSEF]"))}:
            found.add(tuple(_pieces(form, reading, table)))
    return found


def _pieces(text: str, kinds: str, table: _Table) -> Iterator[Piece]:
    end, in_a_word = 0, False
    for piece in _PIECE.finditer(kinds):
        if not (letters := text[piece.start() : piece.end()].translate(table).replace(" ", "")):
            continue
        gap, is_of_a_word = text[end : piece.start()], piece[0][0] in "LDS"
        clitic = bool(_CLITIC.match(text, piece.start()))
        prefix = bool(_PREFIX.match(text, piece.start()))
        yield Piece(letters, " " in gap, in_a_word and is_of_a_word and not gap, clitic, prefix)
        end, in_a_word = piece.end(), is_of_a_word
