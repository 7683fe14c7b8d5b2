"""Makes a chosen read or write of an in-process daemon's state directory fail, or kills the daemon there."""

import contextlib
import errno
import functools
import io
import os
import shutil
import sqlite3
import threading

import av

from streamd.store import database

KINDS = ("EIO", "ENOSPC", "EMFILE", "lock", "kill")
_SQLITE_CODES = {"EIO": sqlite3.SQLITE_IOERR, "ENOSPC": sqlite3.SQLITE_FULL, "EMFILE": sqlite3.SQLITE_CANTOPEN}
_FILE_OPERATIONS = [(io, "open"), (av, "open"), *((os, name) for name in ("listdir", "rename", "stat", "unlink"))]


class StoreFaults:
    """A lock is a real one. An error is raised in place of the operation, or, for a commit, sometimes after it."""

    def __init__(self, state_dir, clock, random, monkeypatch):
        self.points = []
        """The kind of fault and the operation, for each point that has been reached."""
        self.on_kill = lambda: None
        self._state_dir, self._clock, self._random = state_dir, clock, random
        self._at_the_kill = state_dir.with_name("at-the-kill")
        self._guard, self._inside = threading.RLock(), False
        self._kind = self._locker = None
        self._countdown, self._seconds, self._until = 0, 0, None
        self._connect = sqlite3.connect
        monkeypatch.setattr(database, "LOCK_SECONDS", 0)  # SQLite would wait in real time.
        monkeypatch.setattr(sqlite3, "connect", functools.partial(sqlite3.connect, factory=self._connection_class()))
        for module, name in _FILE_OPERATIONS:
            monkeypatch.setattr(module, name, self._on_files(f"{module.__name__}.{name}", getattr(module, name)))

    def arm(self, kind, operations, seconds):
        """The fault begins after that many operations, and lasts for that long."""
        with self._guard:
            self._kind, self._countdown, self._seconds, self._until = kind, operations, seconds, None

    @property
    def over(self):
        return self._until is not None and self._clock.now() >= self._until

    def cut_short(self):
        self._until = self._clock.now()
        self.heal()

    def heal(self):
        with self._guard:
            self._kind = None
            if self._locker:
                self._locker = self._locker.close()

    def put_back_what_the_kill_left(self):
        shutil.rmtree(self._state_dir)
        self._at_the_kill.rename(self._state_dir)

    def _connection_class(faults):
        class Connection(sqlite3.Connection):
            def execute(self, sql, *values):
                with faults._operation(sql.split()[0], _sqlite_error):
                    return super().execute(sql, *values)

            def __exit__(self, kind, *rest):
                if kind or not self.in_transaction:
                    return super().__exit__(kind, *rest)
                if faults._random.random() < 0.2:
                    with faults._guard:
                        self.commit()
                try:
                    with faults._operation("COMMIT", _sqlite_error):
                        return self.commit()
                finally:
                    self.rollback()

        return Connection

    def _on_files(self, name, function):
        @functools.wraps(function)
        def intercepted(path=".", *arguments, **options):
            if str(self._state_dir) not in str(path) or str(path).endswith("admin-token"):
                return function(path, *arguments, **options)
            with self._operation(name, _os_error):
                return function(path, *arguments, **options)

        return intercepted

    @contextlib.contextmanager
    def _operation(self, name, error_for):
        """One at a time, so that a kill copies what a dead process would leave."""
        with self._guard:
            if self._kind and not self._inside:
                self._inside = True
                try:
                    fails = self._reach(name)
                finally:
                    self._inside = False
                if fails and self._kind in _SQLITE_CODES:
                    raise error_for(self._kind)
            yield

    def _reach(self, name):
        if self._until is not None:
            return not self.over
        self._countdown -= 1
        if self._countdown >= 0 or (self._kind == "lock" and not self._take_the_lock()):
            return False
        if self._kind == "kill":
            shutil.copytree(self._state_dir, self._at_the_kill, ignore=shutil.ignore_patterns("*-shm", "reserve"))
            self.on_kill()
        self.points.append((self._kind, name))
        self._until = self._clock.now() + (0 if self._kind == "kill" else self._seconds)
        return True

    def _take_the_lock(self):
        locker = self._connect(self._state_dir / "streamd.db", timeout=0, check_same_thread=False)
        try:
            locker.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return locker.close()
        self._locker = locker
        return True


def _os_error(kind):
    return OSError(number := getattr(errno, kind), os.strerror(number))


def _sqlite_error(kind):
    error = sqlite3.OperationalError(kind)
    error.sqlite_errorcode = _SQLITE_CODES[kind]
    return error
