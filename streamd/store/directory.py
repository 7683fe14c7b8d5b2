"""The state directory: its layout, its lock, and its free space."""

import asyncio
import contextlib
import fcntl
import json
import os
import secrets
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

from streamd.store.database import Database, StateError
from streamd.system.clock import Clock
from streamd.system.files import UnreadableText
from streamd.system.secrets import read_secret_file

DATABASE_FILE, TOKEN_FILE, CONTACT_FILE, RESERVE_FILE = "streamd.db", "admin-token", "contact.json", "reserve"
MEDIA_FOLDERS = ("clips", "spool", "damaged")
RESERVE_BYTES = 2_000_000
"""Held back on the disk, and given up when it is full, so that the daemon can still start."""
SPACE_SECONDS = 5


@dataclass(frozen=True)
class Contact:
    """How a command on this host reaches the running daemon. The token lasts for one run."""

    url: str
    token: str


class StateDirectory:
    def __init__(self, directory: Path, clock: Clock) -> None:
        """Blocks. Takes the directory for this process alone."""
        self.directory = directory
        self.clips_dir, self.spool_dir, self.damaged_dir = (directory / name for name in MEDIA_FOLDERS)
        try:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = (directory / "lock").open("a")
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._refuse_a_foreign_folder()
            self.free_bytes = shutil.disk_usage(directory).free
            if self.free_bytes < RESERVE_BYTES:
                (directory / RESERVE_FILE).unlink(missing_ok=True)
            self.database = Database(directory / DATABASE_FILE, clock)
            for folder in (self.clips_dir, self.spool_dir, self.damaged_dir):
                folder.mkdir(exist_ok=True)
        except BlockingIOError:
            raise StateError(f"another streamd is using {directory}; stop it, or use another --state-dir") from None
        except OSError as error:
            raise StateError(f"cannot use {directory}: {error.strerror}; choose another with --state-dir") from error

    def close(self) -> None:
        with contextlib.suppress(OSError):
            (self.directory / CONTACT_FILE).unlink()
        self.database.close()
        self._lock.close()

    def admin_token(self) -> str:
        """Blocks. The stored token, made on first use."""
        path = self.directory / TOKEN_FILE
        try:
            if not (path.exists() and read_secret_file(path)):
                _write_private(path, secrets.token_urlsafe(32))
            return read_secret_file(path)
        except (OSError, UnreadableText) as error:
            raise StateError(f"cannot keep the admin token: {error}") from error

    def leave_contact(self, contact: Contact) -> None:
        """Blocks. Without the file, commands fall back on the settings and the admin token."""
        with contextlib.suppress(OSError):
            _write_private(self.directory / CONTACT_FILE, json.dumps(asdict(contact)))

    async def watch_space(self) -> None:
        while True:
            await asyncio.to_thread(self._look_at_space)
            await asyncio.sleep(SPACE_SECONDS)

    def _look_at_space(self) -> None:
        with contextlib.suppress(OSError):
            self.free_bytes, reserve = shutil.disk_usage(self.directory).free, self.directory / RESERVE_FILE
            if self.free_bytes > 3 * RESERVE_BYTES and not reserve.exists():
                reserve.write_bytes(os.urandom(RESERVE_BYTES))  # Random, or a compressing file system would hold none.

    def _refuse_a_foreign_folder(self) -> None:
        """We delete what we do not recognise in our own folders, so they must really be ours."""
        if (self.directory / DATABASE_FILE).exists():
            return
        for folder in (self.clips_dir, self.spool_dir, self.damaged_dir):
            if folder.is_dir() and any(folder.iterdir()):
                raise StateError(f"{folder} holds files but there is no streamd.db beside it; use another --state-dir")


def _write_private(path: Path, line: str) -> None:
    with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(line + "\n")
