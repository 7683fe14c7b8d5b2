"""Finds listed words in a text through spacing, digits and look-alike letters, and leaves ordinary words alone.

An entry is found where one or more whole words of the text blur to the same letters as it does. That alone would find
"heroin" in "a hero in red" and "twinkie" in "stars twinkle". So text that is spelt as ordinary English hides nothing,
and is blocked only if it is the entry itself.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from streamd.prompts.english import ordinary_words, stems
from streamd.prompts.spelling import Piece, blurred, letters_of, look_alikes, readings, spelt_out

SHORTEST_INSIDE = 6
"""An entry this long is also found in words that are run together. A shorter one would turn up there by chance."""
_BATCH = 5000
"""Entries in each call into C, which holds the GIL until it returns."""
_LONGEST_ENDING = 4
_LONGEST_AFFIX = 10
_STARRED = re.compile(r"(\*?)([^*](?:.*[^*])?)(\*?)")
_SPACES = re.compile(" {2,}")
_CONTINUES_A_LETTER = re.compile("[\u3099\u309a\u1160-\u11ff]")


class BlockList:
    """Building one blocks, unless it is empty. Once built it never changes, so any thread may ask it."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._spellings: set[str] = set()
        """Each entry's letters."""
        self._phrases: set[str] = set()
        """Those of several words, with their spaces."""
        self._blurred: set[str] = set()
        self._lengths: set[int] = set()
        self._numbers: set[str] = set()
        self._starred: set[str] = set()
        """Blurred, with a space at the end that has no star."""
        self._starred_lengths: set[int] = set()
        self._literals: set[str] = set()
        """Entries such as "f***" and "(((", which are nothing without their punctuation."""
        self._literal_lengths: set[int] = set()
        self._ordinary: frozenset[str] = frozenset()
        entries = iter(entries)
        while batch := list(islice(entries, _BATCH)):
            self._ordinary = ordinary_words()
            look_alikes()  # Loaded now, and not later on the event loop.
            self._add(batch)
        self._longest = max(self._lengths | set(map(len, self._numbers)), default=0) + _LONGEST_ENDING

    def _add(self, entries: list[str]) -> None:
        written = "\n".join(entries)
        if written.count("\n") >= len(entries):
            written = "\n".join(entry.replace("\n", " ") for entry in entries)
        letters = letters_of(written)
        bare = letters.replace(" ", "").split("\n")
        if min(map(len, bare)) < 2 or any(map(str.isdigit, bare)):
            lines = zip(entries, bare, letters.split("\n"), strict=True)
            words = [(entry, line) for entry, joined, line in lines if not self._set_apart(entry, joined)]
            entries, letters = [entry for entry, _ in words], "\n".join(line for _, line in words)
        spelt = spelt_out(letters)
        if " " in spelt:
            spelt = _SPACES.sub(" ", spelt).replace(" \n", "\n").replace("\n ", "\n").strip(" ")
            self._phrases.update([line for line in spelt.split("\n") if " " in line])
        if "*" in written:
            self._add_starred(entries, blurred(spelt).split("\n"))
        spelt = spelt.replace(" ", "")
        self._spellings.update(spelt.split())
        forms = blurred(spelt).split()
        self._blurred.update(forms)
        self._lengths.update(map(len, forms))

    def _set_apart(self, entry: str, letters: str) -> bool:
        """Takes an entry that is no word. As a word, "88" would block "BB", and "a**" every "a"."""
        if letters.isdigit():
            self._numbers.add(letters)
        elif len(letters) < 2 and letters.isascii() and not entry.isalnum():
            if literal := _folded(entry).strip():
                self._literals.add(literal)
                self._literal_lengths.add(len(literal))
        else:
            return False
        return True

    def _add_starred(self, entries: Sequence[str], forms: Sequence[str]) -> None:
        starred = [
            ("" if stars[1] else " ") + form + ("" if stars[3] else " ")
            for entry, form in zip(entries, forms, strict=False)
            if "*" in (entry[0], entry[-1]) and (stars := _STARRED.fullmatch(entry))
        ]
        starred += [form[0] + form[1:-1].replace(" ", "") + form[-1] for form in starred if " " in form[1:-1]]
        self._starred.update(starred)
        self._starred_lengths.update(map(len, starred))

    def blocks(self, text: str) -> bool:
        if self._literals and self._has_literal(_folded(text)):
            return True
        if not (self._blurred or self._numbers):
            return False
        return any(
            self._has_whole_words(pieces) or self._has_run_together(pieces) or self._has_starred(pieces)
            for pieces in readings(text)
        )

    def _has_literal(self, text: str) -> bool:
        return any(
            not (at and text[at - 1 : at + 1].isalnum())
            for at, _ in _places(text, self._literals, self._literal_lengths)
        )

    def _has_whole_words(self, pieces: Sequence[Piece]) -> bool:
        spelt = [spelt_out(piece.letters) for piece in pieces]
        for first in range(len(pieces)):
            run, digits = "", ""
            for last in range(first, len(pieces)):
                run, digits = run + spelt[last], digits + pieces[last].letters
                if len(run) > self._longest:
                    break
                if digits in self._numbers:
                    return True
                forms = stems(run)
                if not self._blurred.isdisjoint(map(blurred, forms)) and not self._is_innocent(
                    pieces[first : last + 1]
                ):
                    return True
        return False

    def _is_innocent(self, run: Sequence[Piece]) -> bool:
        """Whether it is ordinary English that only resembles an entry."""
        if not all(piece.spaced or piece.clitic for piece in run[1:]):
            return False
        words = [piece.letters for piece in run]
        if not all(self._is_ordinary(piece) for piece in run):
            return False
        if len(words) == 1:
            return words[0].isdigit() or not self._is_listed(words[0])
        start = spelt_out(" ".join(words[:-1]))
        return not any(f"{start} {stem}" in self._phrases for stem in stems(spelt_out(words[-1])))

    def _is_ordinary(self, piece: Piece) -> bool:
        """A lone digit is not, since it is too likely to stand for a letter."""
        return piece.clitic or piece.letters in self._ordinary or (piece.letters.isdigit() and len(piece.letters) > 1)

    def _is_listed(self, word: str) -> bool:
        return not self._spellings.isdisjoint(stems(word))

    def _has_run_together(self, pieces: Sequence[Piece]) -> bool:
        for word in "".join(piece.letters if piece.joined else f" {piece.letters}" for piece in pieces).split():
            if len(word) <= SHORTEST_INSIDE or word in self._ordinary or word.isdigit() or _is_kana_or_hangul(word):
                continue
            lengths = [length for length in self._lengths if SHORTEST_INSIDE <= length < len(word)]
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
        parted = "".join(piece.letters if piece.joined else f" {piece.letters}" for piece in pieces)
        closed = "".join(f" {piece.letters}" if piece.spaced or piece.clitic else piece.letters for piece in pieces)
        for text in {f" {parted.strip()} ", f" {closed.strip()} "}:
            for start, end in _places(blurred(spelt_out(text)), self._starred, self._starred_lengths):
                around = text[text.rfind(" ", 0, start + 1) : text.find(" ", end - 1)].split()
                is_ordinary = all(word in self._ordinary or word.isdigit() for word in around)
                if not is_ordinary or text[start:end].replace(" ", "") in self._spellings:
                    return True
        return False


def _places(text: str, forms: set[str], lengths: Iterable[int]) -> Iterator[tuple[int, int]]:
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
