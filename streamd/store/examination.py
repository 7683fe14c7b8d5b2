"""Finds what is wrong with a state directory, by building the database that a repair would put in its place.

It changes nothing in the directory. Everything here blocks.
"""

import contextlib
import shutil
import sqlite3
from dataclasses import dataclass, field, replace
from pathlib import Path

from streamd.store import faults, layout
from streamd.store.clip_folder import ClipFolder
from streamd.store.clip_records import StoredClip, insertion, read_clips
from streamd.store.clip_tags import as_recorded_elsewhere, clip_from_file
from streamd.store.clipfile import DamagedClip, read_gops
from streamd.store.database import refuse_a_later_format
from streamd.store.database_file import connect_read_only
from streamd.store.migrations import format_of
from streamd.store.salvage import salvage

COUNTED_TABLES = ("clips", "prompts", "open_jobs", "as_run")
LEDGER_LOST = "REPLACE INTO meta VALUES ('ledger_lost', 'true')"


@dataclass
class Findings:
    rebuilt: Path
    """The new database."""
    format: int = 0
    damage: str | None = None
    incomplete_tables: set[str] = field(default_factory=set)
    rows: dict[str, int] = field(default_factory=dict)
    """Of the new database, for each of COUNTED_TABLES."""
    unrecorded: int = 0
    """Clip files that have no record, or a wrong one."""
    missing: int = 0
    """Records whose clip file has gone."""
    damaged_files: dict[str, str] = field(default_factory=dict)
    """The cause, by clip id."""
    obstacle: str | None = None
    """Why some clips cannot be looked at. A repair leaves those as they are."""

    @property
    def needs_repair(self) -> bool:
        return bool(self.damage or self.incomplete_tables or self.unrecorded or self.missing or self.damaged_files)


def examine(directory: Path, scratch: Path, *, running: bool) -> Findings:
    """Raises StateError, OSError or sqlite3.Error."""
    findings, folder, copy = Findings(scratch / "rebuilt.db"), ClipFolder(directory), scratch / "copy.db"
    listed_before = _listing(folder) if running else None
    findings.damage = _copy_database(directory, copy, running=running)
    with _connect(copy) as source, _connect(findings.rebuilt) as target, target:
        findings.damage = findings.damage or _damage_of(source)
        with contextlib.suppress(sqlite3.DatabaseError):
            source.execute("PRAGMA writable_schema = ON")
            findings.format = max(0, format_of(source))
        refuse_a_later_format(directory / layout.DATABASE_FILE, findings.format)
        findings.incomplete_tables = salvage(source, findings.format, target)
        if "charges" in findings.incomplete_tables or not findings.format:
            target.execute(LEDGER_LOST)
        _match_files(target, folder, listed_before, findings)
        findings.rows = {name: target.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in COUNTED_TABLES}
    return findings


def _connect(path: Path) -> contextlib.closing[sqlite3.Connection]:
    connection = sqlite3.connect(path)
    connection.row_factory = sqlite3.Row
    return contextlib.closing(connection)


def _copy_database(directory: Path, copy: Path, *, running: bool) -> str | None:
    """SQLite writes even to a database that it only reads, so the work is done on a copy. Returns any damage."""
    path, rescued = directory / layout.DATABASE_FILE, directory / layout.DAMAGED_FOLDER / layout.RESCUE_FILE
    if not path.exists():
        if rescued.exists():
            shutil.copyfile(rescued, copy)
        return "streamd.db is missing"
    if running:
        try:
            with connect_read_only(path) as live, _connect(copy) as snapshot:
                live.backup(snapshot)
        except sqlite3.Error as error:
            return faults.fault_of(error).cause
        return None
    shutil.copyfile(path, copy)
    with contextlib.suppress(FileNotFoundError):
        shutil.copyfile(f"{path}-wal", f"{copy}-wal")
    return None


def _damage_of(source: sqlite3.Connection) -> str | None:
    try:
        (verdict,) = source.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict == "ok":
            return None if format_of(source) > 0 else "streamd.db is empty"
    except faults.UNREADABLE as error:
        if faults.passing_fault(error):
            raise
        verdict = error
    return faults.damage(str(verdict).splitlines()[-1]).cause


def _listing(folder: ClipFolder) -> set[str]:
    return folder.ids() if folder.path.exists() else set()


def _match_files(
    target: sqlite3.Connection, folder: ClipFolder, listed_before: set[str] | None, findings: Findings
) -> None:
    """A running daemon adds and evicts clips meanwhile, so a file counts only if it was there before and after."""
    records, listed = {entry.clip.id: entry for entry in read_clips(target)}, _listing(folder)
    if records and not listed:
        findings.obstacle = f"{folder.path} holds none of the {len(records)} clips; put the folder back, or mount it"
        return
    for clip_id in records.keys() - listed - (listed_before or set()):
        target.execute("DELETE FROM clips WHERE id = ?", [clip_id])
        findings.missing += 1
    if listed_before is not None:
        listed &= listed_before - {job_id for (job_id,) in target.execute("SELECT id FROM open_jobs")}
    for clip_id, size in folder.sizes(listed).items():
        record = records.get(clip_id)
        if record and (record.clip.size_bytes == size or not record.encoding):
            continue
        try:
            found = clip_from_file(path := folder.path_of(clip_id))
            read_gops(path, found.clip, len(found.clip.gops) - 1, 1)
            _record(target, found, record)
            findings.unrecorded += 1
        except DamagedClip as error:
            target.execute("DELETE FROM clips WHERE id = ?", [clip_id])
            findings.damaged_files[clip_id] = str(error)
        except OSError as error:
            findings.obstacle = f"cannot read {folder.path_of(clip_id)}: {error.strerror}; check it, and its disk"


def _record(target: sqlite3.Connection, found: StoredClip, record: StoredClip | None) -> None:
    """`record` is of another size than the file, since versions before 0.3 encoded a clip again in its place."""
    if record:
        target.execute("DELETE FROM clips WHERE id = ?", [record.clip.id])
        clip = replace(record.clip, frames=found.clip.frames, fps=found.clip.fps, size_bytes=found.clip.size_bytes)
        entry = replace(record.entry, clip=clip, next_gop=len(clip.gops) if record.entry.finished else 0)
        found = replace(record, entry=entry, encoding=found.encoding)
    for sql, values in insertion(found if record else as_recorded_elsewhere(found, target)):
        target.execute(sql, values)
