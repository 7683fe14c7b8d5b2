"""What can go wrong with the database, each with its fix."""

import sqlite3

from streamd.system.reports import Fault

REPAIR = "stop streamd, and run `streamd state repair`"
MISSING = Fault("streamd.db has been deleted or replaced", REPAIR)
HUNG = Fault("its disk does not answer", "check that disk, and its mount")

_FAULTS = {
    sqlite3.SQLITE_BUSY: Fault("another process holds a lock on streamd.db", "end that process, or its transaction"),
    sqlite3.SQLITE_FULL: Fault("the disk is full", "free space on its disk"),
    sqlite3.SQLITE_IOERR: Fault("streamd.db gives input/output errors", "check its disk, and its free space"),
    sqlite3.SQLITE_READONLY: Fault("streamd.db is read-only", "check its owner, its permissions and its mount"),
    sqlite3.SQLITE_CANTOPEN: Fault("streamd.db cannot be opened", "check its permissions and the limit on open files"),
    sqlite3.SQLITE_NOMEM: Fault("there is no memory for the database", "free some memory"),
}
_FAULTS |= dict.fromkeys((sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL), _FAULTS[sqlite3.SQLITE_BUSY])
_FAULTS[sqlite3.SQLITE_PERM] = _FAULTS[sqlite3.SQLITE_READONLY]

UNREADABLE = (sqlite3.Error, ValueError, TypeError, LookupError, ArithmeticError)
"""What reading a damaged row can raise, in SQLite or in the code that parses it."""


def passing_fault(error: Exception) -> Fault | None:
    """The fault, if it lies outside the file and may go away. None if the file or the statement is to blame."""
    return _FAULTS.get(_code(error))


def is_corruption(error: Exception) -> bool:
    """SQLite also says this of a read that the disk failed, so it too may go away."""
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def damage(detail: object) -> Fault:
    return Fault(f"streamd.db is damaged ({' '.join(str(detail).split())[:120]})", REPAIR)


def fault_of(error: Exception) -> Fault:
    return passing_fault(error) or damage(error)


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", None) or 0) & 0xFF
