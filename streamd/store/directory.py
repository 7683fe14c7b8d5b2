"""The state directory: its lock, its secrets and its free space."""

import asyncio
import contextlib
import fcntl
import json
import os
import secrets
import shutil
import socket
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import urlsplit

from streamd.store import layout
from streamd.store.database import Database, StateError
from streamd.system.clock import Clock
from streamd.system.files import UnreadableText
from streamd.system.secrets import read_secret_file

RESERVE_BYTES = 2_000_000
"""Held back on the disk, and given up when it is full, so that the daemon can still start."""
SPACE_SECONDS = 5


@dataclass(frozen=True)
class Contact:
    """How a command on this host reaches the running daemon. The token lasts for one run."""

    url: str
    token: str


class InUse(StateError):
    """Another process has the state directory."""


@contextlib.contextmanager
def locked(directory: Path, name: str = layout.LOCK_FILE) -> Iterator[None]:
    """Blocks. Takes the directory for this process alone. Raises InUse or OSError."""
    # For reading only, so that it does not matter which user made the file.
    with open(directory / name, opener=lambda name, flags: os.open(name, flags | os.O_CREAT, 0o644)) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InUse(f"another streamd is using {directory}; stop it, or use another --state-dir") from None
        yield


def is_in_use(directory: Path) -> bool:
    """Blocks. It goes by the contact file, since a look at the lock could turn away a daemon that is starting."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        address = urlsplit(Contact(**json.loads((directory / layout.CONTACT_FILE).read_text())).url)
        socket.create_connection((address.hostname, address.port or 80), 1).close()
        return True
    return False


class StateDirectory:
    def __init__(self, directory: Path, clock: Clock) -> None:
        """Blocks. Takes the directory for this process alone."""
        self.directory = directory
        self.spool_dir = directory / layout.SPOOL_FOLDER
        self._folders = [directory / name for name in layout.MEDIA_FOLDERS]
        try:
            with contextlib.ExitStack() as held:
                directory.mkdir(mode=0o700, parents=True, exist_ok=True)
                held.enter_context(locked(directory))
                self._refuse_files_without_a_database()
                self.free_bytes = shutil.disk_usage(directory).free
                if self.free_bytes < RESERVE_BYTES:
                    (directory / layout.RESERVE_FILE).unlink(missing_ok=True)
                self.database = held.enter_context(
                    contextlib.closing(Database(directory / layout.DATABASE_FILE, clock))
                )
                for folder in self._folders:
                    folder.mkdir(exist_ok=True)
                _make_private(directory)
                self._held = held.pop_all()
        except OSError as error:
            raise StateError(f"cannot use {directory}: {error.strerror}; choose another with --state-dir") from error

    def close(self) -> None:
        with contextlib.suppress(OSError):
            (self.directory / layout.CONTACT_FILE).unlink()
        self._held.close()

    def claim(self, name: str, *, is_default: bool) -> None:
        """Blocks. Notes whose state this is. A channel that has only fallen into another's is refused."""
        path, owner = self.directory / layout.NAME_FILE, None
        with contextlib.suppress(OSError, ValueError):
            owner = json.loads(path.read_text())
        if owner not in (None, name) and is_default:
            raise StateError(
                f'{self.directory} belongs to the channel "{owner}", and this one is "{name}". Give that channel\'s '
                "--config, or give this one a state_dir of its own. If you have renamed the channel, set state_dir to "
                "that directory."
            )
        if owner != name:
            with contextlib.suppress(OSError):
                _write_private(path, json.dumps(name))

    def admin_token(self) -> str:
        """Blocks. The stored token, made on first use."""
        return self._secret(layout.TOKEN_FILE)

    def sender_key(self) -> bytes:
        """Blocks. The key under which addresses are hashed. It is apart from the database, which people pass around."""
        return self._secret(layout.SENDER_KEY_FILE).encode()

    def leave_contact(self, contact: Contact) -> None:
        """Blocks. Without the file, commands fall back on the settings and the admin token."""
        with contextlib.suppress(OSError):
            _write_private(self.directory / layout.CONTACT_FILE, json.dumps(asdict(contact)))

    async def watch_space(self) -> None:
        while True:
            await asyncio.to_thread(self._look_at_space)
            await asyncio.sleep(SPACE_SECONDS)

    def _secret(self, name: str) -> str:
        path = self.directory / name
        try:
            if not (path.exists() and read_secret_file(path)):
                _write_private(path, secrets.token_urlsafe(32), lasting=True)
            return read_secret_file(path)
        except (OSError, UnreadableText) as error:
            raise StateError(f"cannot keep {path}: {error}") from error

    def _look_at_space(self) -> None:
        with contextlib.suppress(OSError):
            self.spool_dir.mkdir(exist_ok=True)  # People take it for a folder of temporary files, and delete it.
            self.free_bytes, reserve = shutil.disk_usage(self.directory).free, self.directory / layout.RESERVE_FILE
            if self.free_bytes > 3 * RESERVE_BYTES and not reserve.exists():
                reserve.write_bytes(os.urandom(RESERVE_BYTES))  # Random, or a compressing file system would hold none.

    def _refuse_files_without_a_database(self) -> None:
        if (self.directory / layout.DATABASE_FILE).exists():
            return
        found = [path for folder in self._folders if folder.is_dir() for path in folder.iterdir()]
        if any(layout.OWN_NAME.fullmatch(path.name) or path.name == layout.RESCUE_FILE for path in found):
            raise StateError(f"{self.directory} has lost its streamd.db; run `streamd state repair` to make a new one")
        if found:
            raise StateError(f"{found[0].parent} holds files that are not streamd's; use another --state-dir")


def _make_private(directory: Path) -> None:
    """The directory itself may be one that others use. SQLite gives its later files the mode of the database."""
    for name in (layout.THUMBNAILS_FOLDER, layout.SHARED_FOLDER):
        with contextlib.suppress(OSError):
            (directory / name).mkdir(exist_ok=True)
    folders = (directory / name for name in (*layout.MEDIA_FOLDERS, layout.THUMBNAILS_FOLDER, layout.SHARED_FOLDER))
    for path in (*directory.glob(f"{layout.DATABASE_FILE}*"), *directory.glob("format-*.db"), *folders):
        with contextlib.suppress(OSError):
            path.chmod(path.stat().st_mode & 0o700)


def _write_private(path: Path, line: str, *, lasting: bool = False) -> None:
    with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(line + "\n")
        if lasting:
            file.flush()
            os.fsync(file.fileno())
