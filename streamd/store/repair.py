"""Checks and repairs a state directory, from outside its daemon. Everything here blocks."""

import contextlib
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from streamd.store import layout
from streamd.store.clip_folder import ClipFolder
from streamd.store.database import StateError
from streamd.store.directory import InUse, locked
from streamd.store.examination import Findings, examine
from streamd.system.files import remove_files

DATABASES_KEPT = 5


def check(directory: Path) -> Findings:
    """It changes nothing, and the daemon may be running. Raises StateError."""
    with _explained(directory), tempfile.TemporaryDirectory() as scratch:
        try:
            with locked(directory):
                return examine(directory, Path(scratch), running=False)
        except InUse:
            return examine(directory, Path(scratch), running=True)


def repair(directory: Path) -> tuple[Findings, Path | None]:
    """What was wrong, and where the old database is kept. Raises StateError."""
    with _explained(directory), locked(directory), tempfile.TemporaryDirectory(dir=directory) as scratch:
        findings = examine(directory, Path(scratch), running=False)
        if not findings.needs_repair:
            return findings, None
        database, damaged = directory / layout.DATABASE_FILE, directory / layout.DAMAGED_FOLDER
        damaged.mkdir(exist_ok=True)
        kept = set_aside(database, damaged)
        findings.rebuilt.rename(database)
        remove_files([damaged / layout.RESCUE_FILE])
        for clip_id, cause in findings.damaged_files.items():
            ClipFolder(directory).set_aside(clip_id, cause)
        give_to_the_owner(directory, database, damaged)
        return findings, kept


@contextlib.contextmanager
def _explained(directory: Path) -> Iterator[None]:
    try:
        if not any((directory / name).exists() for name in (layout.DATABASE_FILE, layout.LOCK_FILE)):
            _require_clip_files(directory)
        yield
    except (OSError, sqlite3.Error) as error:
        fix = f"check its permissions, and the free space there and in {tempfile.gettempdir()}"
        raise StateError(f"cannot examine {directory}: {error}; {fix}") from error


def _require_clip_files(directory: Path) -> None:
    folder = ClipFolder(directory)
    if not (folder.path.is_dir() and folder.ids()):
        raise StateError(f"{directory} holds no channel's state; run this in the channel's folder, or give --state-dir")


def set_aside(database: Path, damaged: Path) -> Path | None:
    """With its write-ahead log, which would corrupt the new database."""
    kept = damaged / f"streamd-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}.db"
    for suffix in ("-wal", ""):
        with contextlib.suppress(FileNotFoundError):
            Path(f"{database}{suffix}").rename(f"{kept}{suffix}")
    Path(f"{database}-shm").unlink(missing_ok=True)
    for stem in sorted({path.stem for path in damaged.glob("streamd-*.db*")})[:-DATABASES_KEPT]:
        remove_files(damaged.glob(f"{stem}.db*"))
    return kept if kept.exists() else None


def give_to_the_owner(directory: Path, *made: Path) -> None:
    """Work that root does must not lock the daemon's own user out."""
    if os.geteuid() == 0:
        for path in made:
            os.chown(path, directory.stat().st_uid, directory.stat().st_gid)
