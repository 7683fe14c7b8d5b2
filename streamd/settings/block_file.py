"""Reads the entries of the block list. Each step takes a whole batch of lines, since there may be half a million."""

import logging
import re
from pathlib import Path

from streamd.settings.list_file import not_text, read_list
from streamd.system.files import UnreadableText

log = logging.getLogger(__name__)

MAX_ENTRY_CHARACTERS = 200
"""The work of checking a prompt grows with the longest entry."""
_COLUMNS = ("word", "words", "term", "phrase", "entry", "text")
_BATCH_CHARACTERS = 50_000
"""One call into C holds the GIL until it returns, and this much takes a few milliseconds."""

_OTHER_LINE_ENDS = "\v\f\x85\u2028\u2029"
_SEPARATORS = ",;\t\uff0c\uff1b\u3001\u060c"
# Each pattern begins with a fixed character, which makes the search many times faster.
_COMMENT = re.compile(r"#(?:(?<!\S#)|(?=\s)).*|//(?<!\S//).*")
_NOTE = re.compile(r" \((?<=\w \()[^()\n]+\) *$", re.MULTILINE)
_EMOJI = "\u2600-\u27bf\ufe0f\U0001f000-\U0001faff"
_BETWEEN_EMOJI = re.compile(f" (?<=[{_EMOJI}] ) *(?=[{_EMOJI}])")
_BAR = re.compile(r"\|(?:(?<=[^\W\d]{3}\|)(?=[^\W\d]{3})|(?<= \|)(?= ))")
_BULLET = re.compile(r"\n *+(?:[-*\u2022]|\d{1,6}[.)]) +")
_PATTERN = re.compile(r"\\[bwsdBWSD](?![a-z]{0,2}\\/)|\.[*+]|\(\?|\[(?<=\w\[)\S+\]|/(?<![^\n]/).+/[gimu]+(?!.)")
_DOUBTS = (
    (
        re.compile(r" [-:=\u2013\u2014] |(?: [^ \n]+){4}|/(?<=\w{3}/)\w{3}"),
        "is read as one phrase; part entries with commas, and put # before a note",
    ),
    (re.compile(r"\*(?<=\w\*)\w"), "has a star inside, which stands for no letter; list the word itself too"),
)
_QUOTES = "\"'\u201c\u201d\u2018\u2019"


def read_blocked(path: Path | None) -> list[str]:
    """Blocks. Words and phrases, each perhaps with a `*` at either end."""
    if path is None:
        return []
    content = read_list(path, _COLUMNS)
    if not isinstance(content, str):
        texts = [item for item in content if isinstance(item, str)]
        if len(texts) < len(content):
            raise not_text(path, next(n for n, item in enumerate(content, 1) if not isinstance(item, str)), _COLUMNS)
        content = "\n".join(texts).replace("#", "\N{FULLWIDTH NUMBER SIGN}")  # Here it starts no comment.
    entries: list[str] = []
    start, doubts = 0, dict[str, str]()
    while start < len(content):
        end = content.find("\n", start + _BATCH_CHARACTERS) + 1 or len(content)
        entries += (batch := _entries(path, content[start:end]))
        doubts = _doubts_about("\n".join(batch)) | doubts
        start = end
    for doubt, entry in doubts.items():
        log.warning('%s: "%s" %s', path, entry, doubt)
    return entries


def _entries(path: Path, text: str) -> list[str]:
    for line_end in _OTHER_LINE_ENDS:
        text = text.replace(line_end, "\n")
    if "#" in text or "//" in text:
        text = _COMMENT.sub("", text)
    if any(sign in text for sign in "\\.([/"):
        _refuse_patterns(path, text)
    if " " in text:
        text = _BETWEEN_EMOJI.sub("\n", _NOTE.sub("", _BULLET.sub("\n", "\n" + text)))
    if "|" in text:
        text = _BAR.sub("\n", text)
    for separator in _SEPARATORS:
        text = text.replace(separator, "\n")
    entries = list(filter(None, map(str.strip, text.split("\n"))))
    if any(quote in text for quote in _QUOTES):
        entries = list(filter(None, (entry.strip(_QUOTES + " ") for entry in entries)))
    if max(map(len, entries), default=0) > MAX_ENTRY_CHARACTERS:
        longest = max(entries, key=len)
        raise UnreadableText(
            f'{path} has an entry of over {MAX_ENTRY_CHARACTERS} characters, "{longest[:40]}..."; '
            "part its words with commas, or put each on a line"
        )
    return entries


def _doubts_about(entries: str) -> dict[str, str]:
    """For each way in which an entry may block less than was meant, the first such entry."""
    return {doubt: _line_at(found) for pattern, doubt in _DOUBTS if (found := pattern.search(entries))}


def _line_at(found: re.Match[str]) -> str:
    text = found.string
    return text[text.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0].strip()[:60]


def _refuse_patterns(path: Path, text: str) -> None:
    """Taken for a word, a regular expression would block nothing."""
    if found := _PATTERN.search(text):
        raise UnreadableText(
            f'{path} has a regular expression, "{_line_at(found)}"; write the plain word, or *word* to match inside '
            "others"
        )
