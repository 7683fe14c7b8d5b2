"""Copies what can be read of a damaged database into a new one. Everything here blocks."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from streamd.store import faults
from streamd.store.charges import SELECT_CHARGES, charge_from_row
from streamd.store.clip_records import SELECT_CLIPS, clip_from_row
from streamd.store.meta import meta_from_rows
from streamd.store.migrations import migrate
from streamd.store.open_jobs import job_from_row
from streamd.store.prompts import prompt_from_row
from streamd.store.standing_records import record_from_row
from streamd.system.clock import Clock

MOST_ROWS_AT_ONCE = 1024
HIGHEST_ROWID = 2**40


def salvage(source: sqlite3.Connection, version: int, target: sqlite3.Connection) -> set[str]:
    """`target` is empty, and ends in the present format. Returns the names of the tables that have lost rows."""
    source.execute("PRAGMA writable_schema = ON")  # Or SQLite would read nothing of a file that is cut short.
    migrate(target, version)
    incomplete = set()
    for (name,) in target.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        if not name.startswith("sqlite_"):
            columns = [column["name"] for column in target.execute(f"PRAGMA table_info({name})")]
            table = _Table(source, name, columns)
            insert = f"INSERT OR IGNORE INTO {name} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
            target.executemany(insert, (row[1:] for row in table.rows()))
            incomplete |= set() if table.whole else {name}
    if version and target.execute("UPDATE prompts SET voters = '[]' WHERE NOT json_valid(voters)").rowcount:
        incomplete.add("prompts")
    migrate(target)
    return incomplete | _drop_invalid_rows(target)


class _Table:
    def __init__(self, source: sqlite3.Connection, name: str, columns: list[str]) -> None:
        self.whole = True
        self._source = source
        self._select = f"SELECT rowid, {', '.join(columns)} FROM {name}"

    def rows(self) -> Iterator[Any]:
        """In order. Past a damaged page it feels its way on, in steps that grow by a tenth."""
        last, skipped, count = 0, 0, MOST_ROWS_AT_ONCE
        while skipped < HIGHEST_ROWID:
            rows = self._read("> ? ORDER BY rowid", last + skipped, count)
            if rows is None or (rows and rows[-1][0] <= last + skipped):
                self.whole = False
                skipped, count = skipped + 1 + skipped // 10 if count == 1 else 0, 1
                continue
            yield from self._stepped_over(last, last + skipped)
            yield from rows
            if not rows:
                return
            last, skipped, count = rows[-1][0], 0, min(2 * count, MOST_ROWS_AT_ONCE)

    def _stepped_over(self, above: int, up_to: int) -> Iterator[Any]:
        """Read backwards, as far as the damage."""
        found = []
        while (rows := self._read("<= ? ORDER BY rowid DESC", up_to, 1)) and above < rows[0][0] <= up_to:
            found.append(rows[0])
            up_to = rows[0][0] - 1
        yield from reversed(found)

    def _read(self, condition: str, rowid: int, count: int) -> list[Any] | None:
        try:
            return self._source.execute(f"{self._select} WHERE rowid {condition} LIMIT ?", [rowid, count]).fetchall()
        except faults.UNREADABLE as error:
            if faults.passing_fault(error):
                raise
            return None


def _drop_invalid_rows(connection: sqlite3.Connection) -> set[str]:
    """Those that a start would fail on."""
    readers: dict[str, tuple[str, Callable[[Any], object]]] = {
        "clips": (SELECT_CLIPS, clip_from_row),
        "prompts": ("SELECT * FROM prompts", partial(prompt_from_row, clock=Clock())),
        "open_jobs": ("SELECT * FROM open_jobs", job_from_row),
        "charges": (SELECT_CHARGES, partial(charge_from_row, clock=Clock())),
        "standing": ("SELECT key, revision, value FROM standing", record_from_row),
        "meta": ("SELECT key, value FROM meta", lambda row: meta_from_rows([row])),
    }
    changed = set()
    for table, (select, parse) in readers.items():
        for row in connection.execute(select).fetchall():
            with contextlib.suppress(*faults.UNREADABLE):
                parse(row)
                continue
            connection.execute(f"DELETE FROM {table} WHERE {row.keys()[0]} IS ?", [row[0]])
            changed.add(table)
    return changed
