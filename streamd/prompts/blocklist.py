"""Finds listed words in a text through spacing, digits and look-alike letters, and leaves ordinary words alone.

An entry is found where one or more whole words of the text blur to the same letters as it does. That alone would find
"heroin" in "a hero in red" and "twinkie" in "stars twinkle". So text that is spelt as ordinary English hides nothing,
and is blocked only if it is the entry itself.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse, islice

from streamd.prompts.english import ENDINGS, ordinary_words, stems
from streamd.prompts.hashed_set import HashedSet
from streamd.prompts.spelling import Piece, blurred, letters_of, look_alikes, readings, spelt_out

SHORTEST_INSIDE = 6
"""An entry this long is also found in words that are run together. A shorter one would turn up there by chance."""
_BATCH = 5000
"""Entries in each call into C, which holds the GIL until it returns."""
_LONGEST_ENDING = 4
_LONGEST_AFFIX = 10
_OPENING = 12
_BLURRED_ENDINGS = tuple(map(blurred, ENDINGS))
_NO_WORD = re.compile(r"\n(?:\d*+|[!-~])\n")
_QUANTITY = re.compile(r"(?:a )?(?:\d{2,}(?: [a-z]{1,2})?|\d s)")
"""Such as "455", "4.5 s" and "a 5 s"."""
_TWICE_OR_MORE, _THRICE_OR_MORE = re.compile(r"(.)\1+"), re.compile(r"(.)\1\1+")
_LATIN_WORD = re.compile("[A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u1e00-\u1eff]+")
_CONTINUES_A_LETTER = re.compile("[\u3099\u309a\u1160-\u11ff]")


class BlockList:
    """Building one blocks, unless it is empty. Once built it never changes, so any thread may ask it."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._spellings = HashedSet()
        """Each entry's letters."""
        self._phrases = HashedSet()
        """Those of several words, with their spaces."""
        self._blurred = HashedSet()
        self._openings = HashedSet()
        """How the long ones begin, so that the search for one ends early."""
        self._numbers = HashedSet()
        self._starred = HashedSet()
        """Blurred, with a space at the end that has no star."""
        self._literals = HashedSet()
        """Entries such as "f***" and "(((", which are nothing without their punctuation."""
        self._ordinary: frozenset[str] = frozenset()
        self._plain_words = HashedSet()
        self._accented: dict[str, set[str]] = {}
        """The spellings that are listed with diacritics, by the word without them."""
        entries, digest = iter(entries), hashlib.sha256()
        while batch := list(islice(entries, _BATCH)):
            digest.update(("\n".join(batch) + "\n").encode(errors="replace"))
            self._note_diacritics(batch)
            self._ordinary = ordinary_words()
            look_alikes()  # Loaded now, and not later on the event loop.
            # Apart, because one other character in a text takes all of it off Python's fast paths for ASCII.
            self._add(list(filter(str.isascii, batch)))
            self._add(list(filterfalse(str.isascii, batch)))
        self.digest = digest.hexdigest()[:16]
        for texts in vars(self).values():
            if isinstance(texts, HashedSet):
                texts.seal()

    def __bool__(self) -> bool:
        return bool(self._blurred or self._numbers or self._literals)

    def _note_diacritics(self, entries: list[str]) -> None:
        self._plain_words.update(" ".join(filter(str.isascii, entries)).lower().split())
        for word in _LATIN_WORD.findall(_folded(" ".join(filterfalse(str.isascii, entries)))):
            if not word.isascii():
                self._accented.setdefault(letters_of(word), set()).add(word)

    def _unless_another_word(self, found: re.Match[str]) -> str:
        """In Vietnamese, other diacritics make another word. Such a word is replaced by one that no list has."""
        word = found[0].casefold()
        listed = None if word.isascii() else self._accented.get(bare := letters_of(word))
        return "qxq" if listed and word not in listed and bare not in self._plain_words else found[0]

    def _add(self, entries: list[str]) -> None:
        written = "\n".join(entries)
        if written.count("\n") >= len(entries):
            written = "\n".join(entry.replace("\n", " ") for entry in entries)
        letters = letters_of(written)
        if _NO_WORD.search(f"\n{letters.replace(' ', '')}\n"):
            entries, letters = self._set_apart(entries, letters)
        spelt = spelt_out(letters)
        if " " in spelt:
            while "  " in spelt:
                spelt = spelt.replace("  ", " ")
            spelt = spelt.replace(" \n", "\n").replace("\n ", "\n").strip(" ")
            self._phrases.update([line for line in spelt.split("\n") if " " in line])
        if "*" in written:
            self._add_starred(entries, blurred(spelt).split("\n"))
        spelt = spelt.replace(" ", "")
        self._spellings.update(spelt.split())
        self._blurred.update(forms := blurred(spelt).split())
        if max(self._blurred.lengths, default=0) > _OPENING:
            self._openings.update([form[:_OPENING] for form in forms if len(form) > _OPENING])

    def _set_apart(self, entries: list[str], letters: str) -> tuple[list[str], str]:
        """Takes the entries that are no words, and returns the rest. As words, "88" would block "BB" and "a**" "a"."""
        words, lines, numbers, literals = [], [], [], []
        for entry, line, bare in zip(entries, letters.split("\n"), letters.replace(" ", "").split("\n"), strict=False):
            if bare.isdigit():
                numbers.append(bare)
            elif not bare or (len(bare) == 1 and bare.isascii() and not entry.isalnum()):
                literals.append(_folded(entry).strip())
            else:
                words.append(entry)
                lines.append(line)
        self._numbers.update(numbers)
        self._literals.update(list(filter(None, literals)))
        return words, "\n".join(lines)

    def _add_starred(self, entries: Sequence[str], forms: Sequence[str]) -> None:
        # Two stars together stand for letters that were left out, as in "fu**".
        starred = [
            f"{'' if entry[0] == '*' else ' '}{form}{'' if entry[-1] == '*' else ' '}"
            for entry, form in zip(entries, forms, strict=False)
            if (entry[0] == "*" or entry[-1] == "*") and "**" not in entry
        ]
        self._starred.update(starred)
        self._starred.update(
            [form[0] + form[1:-1].replace(" ", "") + form[-1] for form in starred if " " in form[1:-1]]
        )

    def blocks(self, text: str) -> bool:
        if self._literals and self._has_literal(_folded(text)):
            return True
        if not (self._blurred or self._numbers):
            return False
        if self._accented:
            text = _LATIN_WORD.sub(self._unless_another_word, unicodedata.normalize("NFC", text))
        return any(
            self._has_whole_words(pieces)
            or self._has_number(pieces)
            or self._has_drawn_out(pieces)
            or self._has_run_together(pieces)
            or self._has_starred(pieces)
            for pieces in readings(text)
        )

    def _has_literal(self, text: str) -> bool:
        return any(
            not (at and text[at - 1 : at + 1].isalnum())
            for at, _ in _places(text, self._literals, self._literals.lengths)
        )

    def _has_number(self, pieces: Sequence[Piece]) -> bool:
        longest = max(self._numbers.lengths, default=0)
        for first in range(len(pieces)):
            digits = ""
            for piece in pieces[first : first + longest]:
                if not piece.letters.isdigit():
                    break
                if (digits := digits + piece.letters) in self._numbers:
                    return True
        return False

    def _has_whole_words(self, pieces: Sequence[Piece]) -> bool:
        spelt = [spelt_out(piece.letters) for piece in pieces]
        forms = list(map(blurred, spelt))
        longest = max(self._blurred.lengths, default=0) + _LONGEST_ENDING
        for first in range(len(pieces)):
            run = ""
            for last in range(first, len(pieces)):
                run += forms[last]
                if len(run) > _OPENING + _LONGEST_ENDING and (
                    len(run) > longest or run[:_OPENING] not in self._openings
                ):
                    break
                found = run in self._blurred or (
                    run.endswith(_BLURRED_ENDINGS)
                    and any(blurred(stem) in self._blurred for stem in stems("".join(spelt[first : last + 1])))
                )
                if found and not self._is_innocent(pieces[first : last + 1]):
                    return True
        return False

    def _is_innocent(self, run: Sequence[Piece]) -> bool:
        """Whether it is ordinary English that only resembles an entry."""
        if _QUANTITY.fullmatch(_closed_up(run)):
            return True
        if not all(piece.spaced or piece.clitic for piece in run[1:]):
            return False
        words = [piece.letters for piece in run]
        if not all(self._is_ordinary(piece) for piece in run):
            return False
        if len(words) == 1:
            return not self._is_listed(words[0])
        start = spelt_out(" ".join(words[:-1]))
        return not any(f"{start} {stem}" in self._phrases for stem in stems(spelt_out(words[-1])))

    def _is_ordinary(self, piece: Piece) -> bool:
        """A lone digit is not, since it is too likely to stand for a letter."""
        is_number = piece.letters.isdigit() and len(piece.letters) > 1
        return piece.clitic or piece.prefix or is_number or piece.letters in self._ordinary

    def _is_listed(self, word: str) -> bool:
        return any(stem in self._spellings for stem in stems(word))

    def _has_drawn_out(self, pieces: Sequence[Piece]) -> bool:
        """As in "goooore" and "killl"."""
        for word in (piece.letters for piece in pieces):
            if word.isalpha() and word.isascii() and word not in self._ordinary and _TWICE_OR_MORE.search(word):
                forms = _TWICE_OR_MORE.sub(r"\1", word), *(_THRICE_OR_MORE.sub(to, word) for to in (r"\1", r"\1\1"))
                if any(map(self._is_listed, forms)):
                    return True
        return False

    def _has_run_together(self, pieces: Sequence[Piece]) -> bool:
        for word in _parted(pieces).split():
            if len(word) <= SHORTEST_INSIDE or word in self._ordinary or word.isdigit() or _is_kana_or_hangul(word):
                continue
            lengths = [length for length in self._blurred.lengths if SHORTEST_INSIDE <= length < len(word)]
            for start, end in _places(blurred(spelt_out(word)), self._blurred, lengths):
                if all(map(self._is_listed, self._ordinary_words_around(word, start, end))):
                    return True
        return False

    def _ordinary_words_around(self, text: str, start: int, end: int) -> Iterator[str]:
        """As "heroine" is around the "heroin" in "superheroine"."""
        for first in range(max(start - _LONGEST_AFFIX, 0), start + 1):
            for last in range(end, min(end + _LONGEST_AFFIX, len(text)) + 1):
                if text[first:last] in self._ordinary:
                    yield text[first:last]

    def _has_starred(self, pieces: Sequence[Piece]) -> bool:
        if not self._starred:
            return False
        # Punctuation may end a word, as in "neo-nazis", or break one up, as in "neona.zis".
        for text in {f" {_parted(pieces)} ", f" {_closed_up(pieces)} "}:
            for start, end in _places(blurred(spelt_out(text)), self._starred, self._starred.lengths):
                around = text[text.rfind(" ", 0, start + 1) : text.find(" ", end - 1)].split()
                is_ordinary = all(word in self._ordinary or word.isdigit() for word in around)
                if not is_ordinary or text[start:end].replace(" ", "") in self._spellings:
                    return True
        return False


def _parted(pieces: Sequence[Piece]) -> str:
    """With a space wherever a word ends."""
    return "".join(piece.letters if piece.joined else f" {piece.letters}" for piece in pieces).lstrip()


def _closed_up(pieces: Sequence[Piece]) -> str:
    """With no space for punctuation."""
    return "".join(f" {piece.letters}" if piece.spaced or piece.clitic else piece.letters for piece in pieces).lstrip()


def _places(text: str, forms: HashedSet, lengths: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Where any of the forms stands in the text."""
    for length in lengths:
        for start in range(len(text) - length + 1):
            if text[start : start + length] in forms and not _CONTINUES_A_LETTER.match(text, start + length):
                yield start, start + length


def _is_kana_or_hangul(word: str) -> bool:
    """These take several code points for a syllable, so six of them are no rare sequence."""
    return unicodedata.east_asian_width(word[0]) == "W"


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
