"""SQLite on a thread of its own, so that a slow, full or locked disk never reaches the event loop.

A write that the disk refuses waits in the backlog, and is made when the disk is back.
"""

import asyncio
import contextlib
import logging
import sqlite3
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from streamd.store import faults
from streamd.store.backlog import Backlog, Statement, Write
from streamd.store.database_file import DatabaseFile
from streamd.store.migrations import FORMAT_VERSION, format_of, migrate
from streamd.system.clock import Clock
from streamd.system.reports import Fault

log = logging.getLogger(__name__)
T = TypeVar("T")

WRITES_AT_ONCE = 200
LOCK_SECONDS = 1
WRITE_TIMEOUT_SECONDS = 2
"""The longest that a request or a job waits for the disk."""
RETRY_SECONDS = 1
HUNG_SECONDS = 5
RECOVERY_SECONDS = 6


class StateError(Exception):
    """The state directory cannot be used. The message gives the cause and the fix."""


class DatabaseFailed(Exception):
    """A read, or a write that was waited for, did not succeed. The message gives the cause and the fix."""


def refuse_a_later_format(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise StateError(
            f"{path} has state format {version} and this streamd reads up to {FORMAT_VERSION}; "
            "upgrade streamd or use another --state-dir"
        )


def _keep_a_copy(connection: sqlite3.Connection, path: Path) -> None:
    """Of a database that is about to be migrated, since no earlier version can read it afterwards."""
    if 0 < (version := format_of(connection)) < FORMAT_VERSION:
        with contextlib.closing(sqlite3.connect(kept := path.with_name(f"format-{version}.db"))) as copy:
            connection.backup(copy)
        log.warning(
            "upgrading %s from state format %d to %d; the old one is kept as %s", path, version, FORMAT_VERSION, kept
        )


class Database:
    def __init__(self, path: Path, clock: Clock) -> None:
        """Blocks. Opens the database, making or migrating it as needed."""
        self.dropped_writes = 0
        self._clock = clock
        self._backlog = Backlog()
        self._flush_is_due = self._hung = self._failing = False
        self._fault: Fault | None = None
        self._last_failed = float("-inf")
        with contextlib.ExitStack() as unless_opened:
            try:
                self._connection = sqlite3.connect(path, LOCK_SECONDS, check_same_thread=False)
                unless_opened.callback(self._connection.close)
                self._connection.row_factory = sqlite3.Row
                refuse_a_later_format(path, format_of(self._connection))
                _keep_a_copy(self._connection, path)
                self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
                migrate(self._connection)
            except faults.UNREADABLE as error:
                raise StateError(f"cannot use {path.parent}: {faults.fault_of(error)}") from error
            self._file = DatabaseFile(path, clock)
            unless_opened.pop_all()
        self._thread = ThreadPoolExecutor(1, "database")

    @property
    def problem(self) -> Fault | None:
        return faults.HUNG if self._hung else self._file.fault or self._fault

    @property
    def pending_writes(self) -> int:
        return len(self._backlog)

    async def transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Run `work` in one transaction, after the backlog has been tried. Raises DatabaseFailed."""
        if self._hung:
            raise DatabaseFailed(str(faults.HUNG))
        try:
            return await self._on_thread(self._transact, work)
        except faults.UNREADABLE as error:
            raise DatabaseFailed(str(faults.fault_of(error))) from error

    async def transact_durably(self, work: Callable[[sqlite3.Connection], object]) -> None:
        """As `transact`, and it is on the disk itself, where the next start will find it."""

        def synchronously(connection: sqlite3.Connection) -> None:
            connection.execute("PRAGMA synchronous = FULL")
            try:
                with connection:
                    work(connection)
            finally:
                connection.execute("PRAGMA synchronous = NORMAL")
            self._file.look(connection)

        await self.transact(synchronously)
        if fault := self._file.fault:
            raise DatabaseFailed(str(fault))

    async def query(self, sql: str, *values: object) -> list[Any]:
        return await self.transact(lambda connection: connection.execute(sql, values).fetchall())

    def write(self, sql: str, *values: object, key: Hashable = None, expendable: bool = False) -> None:
        self.write_all([(sql, values)], key=key, expendable=expendable)

    def write_all(self, statements: Sequence[Statement], *, key: Hashable = None, expendable: bool = False) -> None:
        """Write in the background, and all or none. It makes needless any waiting write that has the same `key`.

        An `expendable` write is given up rather than let it hold up the others.
        """
        if not self._backlog.add(Write(statements, key or object(), expendable)):
            self._count_dropped("too many are waiting for the disk")
        if not (self._flush_is_due or self._failing):
            self._flush_is_due = True
            self._thread.submit(self._flush)

    async def settled(self) -> bool:
        """Whether every write so far has been made. Waits WRITE_TIMEOUT_SECONDS at the most."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(WRITE_TIMEOUT_SECONDS):
                return not self._hung and await self._on_thread(self._settle)
        return False

    async def saved(self) -> bool:
        """As `settled`, and the next start will find them too."""
        return await self.settled() and not self._file.fault

    async def retry_writes(self) -> None:
        while True:
            attempt = self._on_thread(self._settle)
            _, stuck = await asyncio.wait([attempt], timeout=HUNG_SECONDS)
            if stuck:
                log.error("cannot write to the state directory: %s", faults.HUNG)
            self._hung = bool(stuck)
            await attempt
            self._hung = False
            await asyncio.sleep(RETRY_SECONDS)

    async def watch_integrity(self) -> None:
        await self._file.watch()

    def close(self) -> None:
        """Blocks until the backlog has been tried once more."""
        self._thread.shutdown()
        if not self._settle():
            log.error("stopping with %d changes not saved: %s", len(self._backlog), self._fault)
        self._file.rescue_if_missing(self._connection)
        self._connection.close()

    def _on_thread(self, function: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        self._flush()
        with self._connection:
            return work(self._connection)

    def _settle(self) -> bool:
        made = self._flush()
        self._file.look(self._connection)
        return made

    def _flush(self) -> bool:
        """Returns whether the backlog was emptied."""
        self._flush_is_due = False
        try:
            while writes := self._backlog.oldest(WRITES_AT_ONCE):
                self._make(writes)
        except sqlite3.Error as error:
            self._failed(faults.fault_of(error))
            return False
        self._set_failing(False)
        # A nearly full disk takes a write now and then, which must not clear the problem each time.
        if self._fault and self._clock.now() > self._last_failed + RECOVERY_SECONDS:
            log.info("the database takes writes again, and has caught up")
            self._fault = None
        return True

    def _make(self, writes: list[Write]) -> None:
        """Raises sqlite3.Error if they are to be tried again later."""
        try:
            with self._connection:
                for write in writes:
                    for sql, values in write.statements:
                        self._connection.execute(sql, values)
        except faults.UNREADABLE as error:
            if faults.passing_fault(error):
                raise
            if len(writes) > 1:
                for write in writes:
                    self._make([write])
            elif faults.is_corruption(error) and not writes[0].expendable:
                raise
            else:
                self._count_dropped(str(error))
        self._backlog.remove(writes)

    def _failed(self, fault: Fault) -> None:
        if fault != self._fault:
            log.error("cannot write to the state directory: %s. The channel goes on, and saves when it can", fault)
        self._fault, self._last_failed = fault, self._clock.now()
        self._set_failing(True)

    def _set_failing(self, failing: bool) -> None:
        """A lock that has been waited for once is not waited for again, so that requests get their answer at once."""
        if failing != self._failing:
            self._failing = failing
            with contextlib.suppress(sqlite3.Error):
                self._connection.execute(f"PRAGMA busy_timeout = {0 if failing else LOCK_SECONDS * 1000}")

    def _count_dropped(self, cause: str) -> None:
        if self.dropped_writes % 1000 == 0:
            log.error("a write to the database was given up: %s", cause)
        self.dropped_writes += 1
