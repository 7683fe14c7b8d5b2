"""The state directory: its layout, its lock, and the counters that must only rise."""

import fcntl
import json
import os
import secrets
import shutil
import sqlite3
from pathlib import Path

from streamd.store.database import Database, StateError

TOKEN_FILE = "admin-token"
MEDIA_FOLDERS = ("clips", "spool", "damaged")
SEQUENCES_RESERVED = 1000


class State:
    def __init__(self, directory: Path) -> None:
        """Blocks. Takes the directory for this process alone."""
        self.directory = directory
        self.clips_dir, self.spool_dir, self.damaged_dir = (directory / name for name in MEDIA_FOLDERS)
        try:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = (directory / "lock").open("a")
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._refuse_a_strangers_folder()
            self.database = Database(directory / "streamd.db")
            shutil.rmtree(self.spool_dir, ignore_errors=True)
            for folder in (self.clips_dir, self.spool_dir, self.damaged_dir):
                folder.mkdir(exist_ok=True)
        except BlockingIOError:
            raise StateError(f"another streamd is using {directory}; stop it, or use another --state-dir") from None
        except OSError as error:
            raise StateError(f"cannot use {directory}: {error.strerror}; choose another with --state-dir") from error

    def close(self) -> None:
        self.database.close()
        self._lock.close()

    def admin_token(self) -> str:
        """Blocks. The stored token, made on first use."""
        path = self.directory / TOKEN_FILE
        if not (path.exists() and path.read_text().strip()):
            with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(secrets.token_urlsafe(32) + "\n")
        return path.read_text().strip()

    async def begin_run(self) -> tuple[int, int]:
        """This run's number, and its first HLS sequence number: both above any that an earlier run can have used."""

        def advance(connection: sqlite3.Connection) -> tuple[int, int]:
            stored = {key: json.loads(value) for key, value in connection.execute("SELECT key, value FROM meta")}
            run, sequence = stored.get("next_run", 0), stored.get("next_sequence", 0)
            updates = [("next_run", run + 1), ("next_sequence", sequence + SEQUENCES_RESERVED)]
            connection.executemany("REPLACE INTO meta VALUES (?, ?)", updates)
            return run, sequence

        try:
            return await self.database.transact(advance)
        except sqlite3.Error as error:
            raise StateError(f"cannot write to {self.directory}: {error}; free some space") from error

    def sequence_used(self, sequence: int) -> None:
        """Numbers are reserved well ahead of use, so that a crash cannot lose the highest one."""
        if sequence % (SEQUENCES_RESERVED // 10) == 0:
            self.database.write("REPLACE INTO meta VALUES ('next_sequence', ?)", sequence + SEQUENCES_RESERVED)

    def _refuse_a_strangers_folder(self) -> None:
        """We delete what we do not recognise in our own folders, so they must really be ours."""
        if (self.directory / "streamd.db").exists():
            return
        for folder in (self.clips_dir, self.spool_dir, self.damaged_dir):
            if folder.is_dir() and any(folder.iterdir()):
                raise StateError(f"{folder} holds files but there is no streamd.db beside it; use another --state-dir")
