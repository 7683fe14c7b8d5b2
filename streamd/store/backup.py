"""Backs a state directory up while its daemon runs, and brings one back. Everything here blocks.

A backup is laid out as a state directory is. Its database is replaced last, so one that is cut short is still whole.
"""

import contextlib
import os
import shutil
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from streamd.store import layout, repair
from streamd.store.clip_folder import ClipFolder
from streamd.store.database import StateError, refuse_a_later_format
from streamd.store.database_file import connect_read_only
from streamd.store.directory import InUse, locked
from streamd.store.examination import LEDGER_LOST, Findings
from streamd.store.migrations import format_of
from streamd.store.standing_records import merged, read_file, replace_file
from streamd.system.files import remove_files

Progress = Callable[[Collection[str]], Iterable[str]]
"""Shows how far the work is, while it goes through the clips' ids."""
_SMALL_FILES = (layout.SENDER_KEY_FILE, layout.TOKEN_FILE, layout.NAME_FILE)
_MARK = "backup"
"""Locked while a backup runs. It also tells a first backup that was cut short from somebody's own folder."""


@dataclass(frozen=True)
class Backup:
    clips: int
    copied: int


def back_up(state: Path, target: Path, progress: Progress) -> Backup:
    """Raises StateError."""
    with _explained(f"cannot back {state} up to {target}", "any earlier backup there is still whole"):
        _check_target(state, target)
        target.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(target, _MARK):
            return _back_up(state, target, progress)


def restore(backup: Path, state: Path, progress: Progress) -> Findings:
    """Clips and takedowns that `state` has gained since the backup are kept. Raises StateError."""
    with _explained(f"cannot restore {backup} to {state}", "the backup is unchanged, so you can try again"):
        if not (backup / layout.DATABASE_FILE).is_file() or backup.resolve() == state.resolve():
            raise StateError(f"{backup} holds no finished backup; name the folder that `streamd state backup` wrote")
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(state):
            _restore(backup, state, progress)
        return repair.repair(state)[0]


def _check_target(state: Path, target: Path) -> None:
    if not (state / layout.DATABASE_FILE).is_file():
        raise StateError(
            f"{state} has no streamd.db; run this in the channel's folder. If it is lost, run: streamd state repair"
        )
    if target.resolve().is_relative_to(state.resolve()) or (target / layout.LOCK_FILE).exists():
        raise StateError(f"{target} is, or is in, a channel's state directory; choose another folder")
    names = {path.name for path in target.iterdir()} - {"lost+found"} if target.exists() else set()
    if names and names.isdisjoint({_MARK, layout.DATABASE_FILE}):
        raise StateError(f"{target} holds files that are not a backup; choose an empty folder")
    if _are_two_channels(state, target):
        raise StateError(f"{target} is the backup of another channel than {state}; choose another folder")


def _back_up(state: Path, target: Path, progress: Progress) -> Backup:
    ours, theirs, snapshot = ClipFolder(state), ClipFolder(target), target / "streamd.part"
    recorded = _snapshot(state / layout.DATABASE_FILE, snapshot)
    present = ours.ids()
    if recorded and recorded.isdisjoint(present):
        raise StateError(f"{ours.path} holds none of the {len(recorded)} clips; put the folder back, or mount it")
    copied = _copy_clips(ours, theirs, present, progress)
    _copy_small_files(state, target)
    remove_files(target.glob(f"{layout.DATABASE_FILE}-*"))
    snapshot.rename(target / layout.DATABASE_FILE)
    theirs.remove(theirs.ids(tidy=True) - recorded - present)
    return Backup(len(theirs.ids()), copied)


def _restore(backup: Path, state: Path, progress: Progress) -> None:
    ours, theirs, snapshot = ClipFolder(state), ClipFolder(backup), state / "streamd.part"
    if _are_two_channels(state, backup):
        if ours.path.is_dir() and ours.ids():
            raise StateError(f"{state} holds the clips of another channel; restore to another --state-dir")
        remove_files([state / layout.STANDING_FILE])
    _snapshot(backup / layout.DATABASE_FILE, snapshot)
    with contextlib.closing(sqlite3.connect(snapshot)) as database, database:
        database.execute(LEDGER_LOST)  # More may have been spent since the backup.
        database.execute("DELETE FROM meta WHERE key = 'running'")  # Or its first start would tell of a crash.
    _copy_small_files(backup, state)
    _copy_clips(theirs, ours, theirs.ids(), progress)
    (damaged := state / layout.DAMAGED_FOLDER).mkdir(exist_ok=True)
    repair.set_aside(state / layout.DATABASE_FILE, damaged)
    snapshot.rename(state / layout.DATABASE_FILE)
    repair.give_to_the_owner(state, *state.iterdir(), *ours.path.iterdir())


def _snapshot(database: Path, copy: Path) -> set[str]:
    """Returns the ids of its clips."""
    remove_files(copy.parent.glob(f"{copy.name}*"))
    with connect_read_only(database) as source, contextlib.closing(sqlite3.connect(copy)) as snapshot:
        refuse_a_later_format(database, format_of(source))
        source.backup(snapshot)
        snapshot.execute("PRAGMA journal_mode = DELETE")  # So that it is one file, which a read-only disk can hold.
        if snapshot.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",) or not format_of(snapshot):
            raise StateError(f"{database} is damaged or empty; run: streamd state repair --state-dir {database.parent}")
        return {clip_id for (clip_id,) in snapshot.execute("SELECT id FROM clips")}


def _copy_clips(source: ClipFolder, target: ClipFolder, ids: set[str], progress: Progress) -> int:
    """Masters never change, so one of the same size is the same. Returns how many were new."""
    target.path.mkdir(exist_ok=True)
    there, copied = target.sizes(ids & target.ids()), 0
    for clip_id in progress([each for each, size in source.sizes(ids).items() if there.get(each) != size]):
        try:
            _copy(source.path_of(clip_id), target.path_of(clip_id))
            copied += 1
        except FileNotFoundError:
            if source.path_of(clip_id).exists() or not source.path.is_dir():  # Otherwise it was evicted meanwhile.
                raise
    return copied


def _copy_small_files(source: Path, target: Path) -> None:
    for name in (name for name in _SMALL_FILES if (source / name).exists()):
        _copy(source / name, target / name)
    standings = (read_file(folder / layout.STANDING_FILE) for folder in (source, target))
    # What only a backup still knows is of clips that have gone, and would pile up.
    is_backup = (target / _MARK).exists() and (source / layout.STANDING_FILE).exists()
    replace_file(target / layout.STANDING_FILE, next(standings) if is_backup else merged(*standings))


def _copy(source: Path, destination: Path) -> None:
    with Path(shutil.copy2(source, partial := destination.with_suffix(".part"))).open("rb") as file:
        os.fsync(file.fileno())
    partial.rename(destination)


def _are_two_channels(*directories: Path) -> bool:
    keys = (directory / layout.SENDER_KEY_FILE for directory in directories)
    return len({key.read_bytes().strip() for key in keys if key.exists()}) > 1


@contextlib.contextmanager
def _explained(failure: str, comfort: str) -> Iterator[None]:
    try:
        yield
    except InUse as error:
        raise StateError(f"{failure}: another streamd is using it; stop that first") from error
    except (OSError, sqlite3.Error) as error:
        raise StateError(f"{failure}: {error}; {comfort}") from error
