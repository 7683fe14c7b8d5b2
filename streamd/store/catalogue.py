"""What a state directory holds, read from outside its daemon, which may be running. Everything here blocks."""

import contextlib
import sqlite3
from dataclasses import dataclass
from pathlib import Path

from streamd.core.values.entry import Entry
from streamd.store import faults, layout
from streamd.store.clip_records import read_clips
from streamd.store.database import StateError, refuse_a_later_format
from streamd.store.database_file import connect_read_only
from streamd.store.meta import Meta, read_meta
from streamd.store.migrations import format_of, migrate
from streamd.store.standing_records import key_of, merged, read_file, read_table, with_standing


@dataclass(frozen=True)
class Catalogue:
    entries: list[Entry]
    """Of the masters, oldest first. Their blocks are the takedowns that the last run knew of."""
    meta: Meta
    format: int


def read_catalogue(directory: Path) -> Catalogue:
    """Raises StateError."""
    if not (path := directory / layout.DATABASE_FILE).exists():
        raise StateError(f"{directory} has no streamd.db; run this in the channel's folder, or give --state-dir")
    try:
        with connect_read_only(path) as source, contextlib.closing(sqlite3.connect("")) as copy:
            refuse_a_later_format(path, version := format_of(source))
            source.backup(copy)
            migrate(copy)
            records = merged(read_table(copy), read_file(directory / layout.STANDING_FILE))
            entries = [with_standing(each.entry, records.get(key_of(each.clip.id))) for each in read_clips(copy)]
            return Catalogue(entries, read_meta(copy), version)
    except OSError as error:
        raise StateError(f"cannot read {directory}: {error.strerror}; check its permissions") from error
    except faults.UNREADABLE as error:
        raise StateError(f"cannot read {directory}: {faults.fault_of(error)}") from error
