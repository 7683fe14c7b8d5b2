"""A clip's row in the database."""

import dataclasses
import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamd.core.clips import Clip
from streamd.core.values.entry import Entry
from streamd.media.size import size_as_text, size_from_text
from streamd.store.backlog import Statement
from streamd.store.json_columns import cues_as_json, cues_from_json
from streamd.store.standing_records import GUESSED, key_of, standing_as_json

AT_THE_END = 1_000_000
"""The `next_gop` of a clip that has aired. A copy at another frame rate may have a GOP more or less than its master."""
_CLIP_COLUMNS = [field.name for field in dataclasses.fields(Clip) if field.name != "copy_bytes"]
_COLUMNS = ", ".join([*_CLIP_COLUMNS, "next_gop", "plays", "aired_order", "encoding", "source_key", "copy", "likers"])
SELECT_CLIPS = f"SELECT {_COLUMNS} FROM clips"


class Copy(NamedTuple):
    name: str
    frames: int
    fps: int
    size_bytes: int


@dataclass(frozen=True)
class StoredClip:
    entry: Entry
    """Of its master. The standing has a record of its own."""
    encoding: str
    """Equal for clips whose GOPs can be spliced."""
    source_key: str | None = None
    copy: Copy | None = None

    @property
    def clip(self) -> Clip:
        return self.entry.clip


def read_clips(connection: sqlite3.Connection) -> list[StoredClip]:
    """Blocks. Oldest first."""
    return list(map(clip_from_row, connection.execute(f"{SELECT_CLIPS} ORDER BY position")))


def clip_from_row(row: Any) -> StoredClip:
    """Of SELECT_CLIPS. Columns go by place, because a start reads tens of thousands of rows."""
    cues, content, marked, size, next_gop, plays, aired_order, encoding, source_key, copy, likers = row[-11:]
    fields: list[Any] = [*row[:6], bool(row[6]), bool(row[7]), *row[8:13], bool(row[13]), *row[14:-11]]
    fields += [cues_from_json(cues), content, None if marked is None else bool(marked), size_from_text(size)]
    clip = Clip(*fields)
    if min(clip.frames, clip.fps) < 1 or min(clip.size_bytes, next_gop, plays, aired_order) < 0:
        raise ValueError("a clip's record is invalid")
    entry = Entry(clip, next_gop, plays=plays, aired_order=aired_order, likers=bytes(likers or b""))
    return StoredClip(entry, encoding, source_key, Copy(*json.loads(copy)) if copy else None)


def insertion(stored: StoredClip) -> Iterator[Statement]:
    """Records the clip, its standing unless that is known, its source as taken and its job as done."""
    entry, clip = stored.entry, stored.clip
    texts = {"subtitles": cues_as_json(clip.subtitles), "generated_size": size_as_text(clip.generated_size)}
    values: list[object] = [texts.get(name, getattr(clip, name)) for name in _CLIP_COLUMNS]
    values += [AT_THE_END if entry.finished else entry.next_gop, entry.plays, entry.aired_order]
    values += [stored.encoding, stored.source_key, None, entry.likers]
    yield f"INSERT OR IGNORE INTO clips ({_COLUMNS}) VALUES ({', '.join('?' * len(values))})", values
    yield (
        "INSERT OR IGNORE INTO standing VALUES (?, ?, ?)",
        [key_of(clip.id), GUESSED, standing_as_json(clip, entry.standing)],
    )
    yield "DELETE FROM open_jobs WHERE id = ?", [clip.id]
    if stored.source_key and not clip.filler:
        yield "REPLACE INTO seen_files VALUES (?)", [stored.source_key]
