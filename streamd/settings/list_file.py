"""The forms that a list comes in: lines of text, JSON, JSON Lines, or a spreadsheet's export with a header."""

import csv
import json
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from streamd.system.files import UnreadableText, read_text

log = logging.getLogger(__name__)

Record = dict[str, object]

_FIRST_LINE = re.compile(r"^[^\S\n]*+(?!//)(?=[^#\s])", re.MULTILINE)
_FENCE = re.compile(r"^ *```\w* *$", re.MULTILINE)
"""A chat model puts its answer between two."""
# "[Shot 1] A fox" and "{red|blue} kites" are prompts.
_JSON = re.compile(r"""\[\s*+["'{\[\]]|\{\s*+["'}]""")
_SPACE = re.compile(r"\s*")
_DOCUMENT = re.compile(r"\{\\rtf|%PDF-|<\?xml|<!doctype|<html", re.IGNORECASE)
_SETTINGS_FORMATS = (".yaml", ".yml", ".toml")
_TABLE_FORMATS = (".csv", ".tsv")
_MOST_TITLE_ROWS = 10


def read_list(path: Path, columns: Sequence[str]) -> str | list[str | Record]:
    """Blocks. The text of a file of plain lines, or else its items.

    An item that has one of the `columns` is given as that text. Any other is given whole, with its keys in lower case.
    """
    text = read_text(path)
    if "```" in text:
        text = _FENCE.sub("", text)
    if not (first := _FIRST_LINE.search(text)):
        return ""
    if _DOCUMENT.match(text, first.end()):
        raise UnreadableText(f"{path} is a formatted document; save it as plain text, with one entry on each line")
    if _JSON.match(text, first.end()) or path.suffix.lower() in (".json", ".jsonl"):
        items = _json_items(path, text, first.end())
    elif path.suffix.lower() in _SETTINGS_FORMATS:
        raise UnreadableText(f"{path} is {path.suffix[1:].upper()}; give a .txt file with one entry on each line")
    elif (
        path.suffix.lower() in _TABLE_FORMATS and (rows := _table_rows(path, text[first.end() :], columns)) is not None
    ):
        items = rows
    else:
        return text
    return [_unwrapped(path, number, item, columns) for number, item in enumerate(items, 1)]


def _json_items(path: Path, text: str, start: int) -> Sequence[object]:
    try:
        items = list(_json_values(text, start))
    except json.JSONDecodeError as error:
        cause = f"{path}, line {error.lineno}, is not valid JSON ({error.msg.removesuffix(' at')})"
        raise UnreadableText(f"{cause}; correct it, or write plain text with one entry on each line") from error
    except RecursionError as error:
        raise UnreadableText(f"{path} nests its JSON too deeply; give one list of texts") from error
    match items:
        case [list(inner)]:
            return inner
        case [dict(wrapper)] if len(lists := [value for value in wrapper.values() if isinstance(value, list)]) == 1:
            return lists[0] if len(wrapper) == 1 else items
    return items


def _json_values(text: str, at: int) -> Iterator[object]:
    decoder = json.JSONDecoder(strict=False)
    while at < len(text):
        value, end = decoder.raw_decode(text, at)
        yield value
        at = end + len(space[0]) if (space := _SPACE.match(text, end)) else end


def _table_rows(path: Path, text: str, columns: Sequence[str]) -> list[Record] | None:
    """None without a header that names one of the columns."""
    lines = text.splitlines(keepends=True)
    for skipped, header in enumerate(lines[:_MOST_TITLE_ROWS]):
        delimiter = max(",;\t", key=header.count)
        cells = [name.strip().strip('"').lower() for name in header.split(delimiter)]
        # Further down, a lone "text" is more likely an entry than a header.
        if any(name in columns for name in cells) and (len(cells) > 1 or not skipped):
            if skipped:
                log.warning("%s has %d rows above its header, which are left out", path, skipped)
            reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
            break
    else:
        log.warning('%s has no column named "%s", so it is read as plain lines', path, columns[0])
        return None
    try:
        names, rows = next(reader), [row for row in reader if any(row)]
    except csv.Error as error:
        raise UnreadableText(f"{path} cannot be read as a table: {error}; check its quotes") from error
    if len(names) == 1:
        return [{names[0]: delimiter.join(row)} for row in rows]
    if too_long := next((row for row in rows if any(row[len(names) :])), None):
        raise UnreadableText(
            f'{path} has more cells than its header in the row "{too_long[0][:40]}"; put quotes around text that '
            f"holds a {delimiter!r}"
        )
    return [dict(zip(names, row, strict=False)) for row in rows]


def _unwrapped(path: Path, number: int, item: object, columns: Sequence[str]) -> str | Record:
    if isinstance(item, dict):
        record = {key.strip().lower(): value for key, value in item.items()}
        item = next((record[column] for column in columns if column in record), record)
    if isinstance(item, str | dict):
        return item
    raise not_text(path, number, columns)


def not_text(path: Path, number: int, columns: Sequence[str]) -> UnreadableText:
    return UnreadableText(
        f'{path}, item {number}, is not text; give a list of texts, or of objects with "{columns[0]}"'
    )
