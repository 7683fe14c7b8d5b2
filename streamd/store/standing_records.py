"""Takedowns, holds, pins and bans as they are stored: in the database, and again in a file that outlives it.

Each record has a key, a revision and a JSON value. Where the two differ, the higher revision holds. All of this blocks.
"""

import contextlib
import json
import os
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from streamd.core.clips import Clip
from streamd.core.values.ban import Ban
from streamd.core.values.entry import TAKEDOWNS, AbuseReport, BlockReason, ClipState, Entry, Hold, Standing

GUESSED = -1
"""The revision of what is known of a clip when it is first recorded. Any other record wins over it."""


class Record(NamedTuple):
    revision: int
    value: str | None
    """In the file, None cancels the key's earlier lines."""


@dataclass(frozen=True)
class _Kept:
    """Part of the state format."""

    blocks: tuple[BlockReason, ...] = ()
    hold: Hold | None = None
    flags: tuple[str, ...] = ()
    pinned: bool = False
    reports: tuple[AbuseReport, ...] = ()
    dismissed: tuple[str, ...] = ()
    sender: str | None = None
    author: str | None = None


_KEPT = TypeAdapter(_Kept)
BANS = TypeAdapter(tuple[Ban, ...])
_LINE = TypeAdapter(tuple[str, int, str | None])


def key_of(clip_id: str) -> str:
    return f"clip {clip_id}"


def standing_as_json(clip: Clip, standing: Standing) -> str:
    blocks = tuple(reason for reason in TAKEDOWNS if reason in standing.blocks)
    rest = standing.hold, standing.flags, standing.pinned, standing.reports, standing.dismissed
    return _KEPT.dump_json(_Kept(blocks, *rest, clip.sender, clip.author), exclude_defaults=True).decode()


def with_standing(entry: Entry, record: Record | None) -> Entry:
    """Without a record that can be read, a viewer's clip is withheld."""
    kept, clip = _Kept((BlockReason.OPERATOR,) if entry.clip.from_viewer else ()), entry.clip
    with contextlib.suppress(ValueError):
        kept = _KEPT.validate_json(record.value) if record and record.value else kept
    if (kept.sender or kept.author) and not (clip.sender or clip.author):
        clip = replace(clip, sender=kept.sender, author=kept.author)
    state = kept.hold.state if kept.hold else ClipState.AIRED if entry.finished else ClipState.FRESH
    rest = kept.hold, kept.flags, kept.pinned, kept.reports, kept.dismissed
    standing = Standing(state, frozenset(kept.blocks), *rest)
    return Entry(clip, entry.next_gop, None, standing, entry.plays, entry.aired_order, entry.likers)


def record_from_row(row: Sequence[Any]) -> Record:
    """Raises ValueError. Bans are checked here, since a start must not go on without them."""
    key, revision, value = _LINE.validate_python(tuple(row))
    if key == "bans":
        BANS.validate_json(value or "")
    return Record(revision, value)


def read_table(connection: sqlite3.Connection) -> dict[str, Record]:
    return {row[0]: record_from_row(row) for row in connection.execute("SELECT key, revision, value FROM standing")}


def read_file(path: Path) -> dict[str, Record]:
    """A line that a crash has cut short is passed over. Raises OSError."""
    records: dict[str, Record] = {}
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        for line in filter(bytes.strip, file):
            with contextlib.suppress(ValueError):
                row = _LINE.validate_json(line)
                records[row[0]] = record_from_row(row)
    return {key: record for key, record in records.items() if record.value is not None}


def merged(first: Mapping[str, Record], second: Mapping[str, Record]) -> dict[str, Record]:
    """At the same revision, the first holds."""
    later = {key: record for key, record in second.items() if key not in first or record.revision > first[key].revision}
    return {**first, **later}


def append_to_file(path: Path, records: Mapping[str, Record]) -> None:
    with open(path, "a", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write("".join(f"\n{json.dumps([key, *record])}" for key, record in records.items()))
        file.flush()
        os.fsync(file.fileno())


def replace_file(path: Path, records: Mapping[str, Record]) -> None:
    (partial := path.with_suffix(".part")).unlink(missing_ok=True)
    append_to_file(partial, records)
    partial.rename(path)
