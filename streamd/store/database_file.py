"""Notices that the database has been deleted or damaged, which SQLite's cache would hide until the next start."""

import asyncio
import contextlib
import logging
import os
import sqlite3
from pathlib import Path

from streamd.store import faults
from streamd.store.layout import DAMAGED_FOLDER, RESCUE_FILE
from streamd.system.clock import Clock
from streamd.system.files import remove_files
from streamd.system.reports import Fault

log = logging.getLogger(__name__)

CHECK_SECONDS = 5
REST_FACTOR = 50
"""After a check it rests this many times as long as the check took, so that a large file costs little."""


def connect_read_only(path: Path) -> contextlib.closing[sqlite3.Connection]:
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
    connection.row_factory = sqlite3.Row
    return contextlib.closing(connection)


class DatabaseFile:
    def __init__(self, path: Path, clock: Clock) -> None:
        """Blocks."""
        self._path = path
        self._rescue = path.parent / DAMAGED_FOLDER / RESCUE_FILE
        self._clock = clock
        self._seen = path.stat()
        self._checked: os.stat_result | None = None
        self._missing = False
        self._damage: Fault | None = None

    @property
    def fault(self) -> Fault | None:
        return faults.MISSING if self._missing else self._damage

    def look(self, connection: sqlite3.Connection) -> None:
        """Blocks, briefly. Call it on the connection's thread."""
        try:
            found = self._path.stat()
        except FileNotFoundError:
            found = None
        except OSError:
            return
        was_missing, self._missing = self._missing, not (found and os.path.samestat(found, self._seen))
        if self._missing and not was_missing:
            log.error("%s", faults.MISSING)
            self.rescue_if_missing(connection)
        elif found and not self._missing:
            if was_missing:
                remove_files([self._rescue])
            if found.st_size < self._seen.st_size:
                self._set_damage(faults.damage("it has been cut short"))
            self._seen = found

    def rescue_if_missing(self, connection: sqlite3.Connection) -> None:
        """Blocks. The open connection is all that is left of the file, so a copy is made for the repair."""
        if self._missing:
            with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(self._rescue)) as copy:
                connection.backup(copy)

    async def watch(self) -> None:
        """Checks the whole file at the start, and again whenever it has changed."""
        while True:
            started, seen = self._clock.now(), self._seen
            unchanged = self._checked and self._checked.st_mtime_ns == seen.st_mtime_ns
            if not self._missing and (self._damage or not unchanged) and await asyncio.to_thread(self._check):
                self._checked = seen
            await asyncio.sleep(max(CHECK_SECONDS, REST_FACTOR * (self._clock.now() - started)))

    def _check(self) -> bool:
        """Blocks. Returns whether it could tell."""
        try:
            with connect_read_only(self._path) as connection:
                (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
        except faults.UNREADABLE as error:
            if faults.passing_fault(error):
                return False
            verdict = error
        self._set_damage(None if verdict == "ok" else faults.damage(str(verdict).splitlines()[-1]))
        return True

    def _set_damage(self, damage: Fault | None) -> None:
        if damage and not self._damage:
            log.error("%s", damage)
        self._damage = damage
