"""SQLite on a thread of its own, so that a slow or full disk never reaches the event loop."""

import asyncio
import logging
import sqlite3
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from streamd.store.migrations import FORMAT_VERSION, MIGRATIONS
from streamd.system.clock import Clock

log = logging.getLogger(__name__)
T = TypeVar("T")

MOST_PENDING_WRITES = 10_000
RECOVERY_SECONDS = 6


class StateError(Exception):
    """The state directory cannot be used. The message gives the cause and the fix."""


class DatabaseFailed(Exception):
    """A read, or a write that was waited for, did not succeed. The message is SQLite's."""


class Database:
    def __init__(self, path: Path, clock: Clock) -> None:
        """Blocks. Opens the database, making or migrating it as needed."""
        self.problem: str | None = None
        self._clock = clock
        self._last_failed = float("-inf")
        self._pending = threading.Semaphore(MOST_PENDING_WRITES)
        try:
            self._connection = sqlite3.connect(path, check_same_thread=False)
            self._connection.row_factory = sqlite3.Row
            self._migrate(path)
        except sqlite3.Error as error:
            raise StateError(f"cannot open {path}: {error}; free space, or move it away to start afresh") from error
        self._thread = ThreadPoolExecutor(1, "database")

    async def transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Run `work` in one transaction, after every write asked for so far. Raises DatabaseFailed."""
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, self._transact, work)
        except sqlite3.Error as error:
            raise DatabaseFailed(str(error)) from error

    async def query(self, sql: str, *values: object) -> list[Any]:
        return await self.transact(lambda connection: connection.execute(sql, values).fetchall())

    def write(self, sql: str, *values: object) -> None:
        """Write in the background. A failure shows in `problem`: the channel must stay on air without its disk."""
        if self._pending.acquire(blocking=False):
            self._thread.submit(self._write, sql, values)
        else:
            self._report("the disk does not keep up")

    async def settled(self) -> bool:
        """Returns once every write so far has been tried: whether writes succeed."""
        await self.transact(lambda connection: None)
        return self.problem is None

    def close(self) -> None:
        """Blocks until the pending writes are done."""
        self._thread.shutdown()
        self._connection.close()

    def _migrate(self, path: Path) -> None:
        (version,) = self._connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise StateError(
                f"{path} has state format {version} and this streamd reads up to {FORMAT_VERSION}; "
                "upgrade streamd or use another --state-dir"
            )
        self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        for target, script in enumerate(MIGRATIONS[version:], version + 1):
            self._connection.executescript(f"BEGIN; {script}; PRAGMA user_version = {target}; COMMIT")

    def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with self._connection:
            return work(self._connection)

    def _write(self, sql: str, values: Sequence[object]) -> None:
        try:
            changed = self._transact(lambda connection: connection.execute(sql, values).rowcount)
            # On a full disk a write that needs no new page still succeeds, so one success proves little.
            if changed and self._clock.now() > self._last_failed + RECOVERY_SECONDS:
                self.problem = None
        except sqlite3.Error as error:
            self._report(str(error))
        finally:
            self._pending.release()

    def _report(self, problem: str) -> None:
        if self.problem is None:
            log.error("cannot write to the database: %s; the channel goes on, but a restart would forget", problem)
        self.problem, self._last_failed = problem, self._clock.now()
