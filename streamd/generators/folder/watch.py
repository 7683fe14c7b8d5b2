"""Watches a folder for media files that have stopped changing. It only ever looks."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Container
from dataclasses import dataclass
from pathlib import Path

from streamd.store.layout import MEDIA_FOLDERS
from streamd.system.clock import Clock

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".flv", ".ogv", ".wmv"}
    | {".mxf", ".gif", ".3gp"}
)
MAX_FILES = 100_000
SCAN_SECONDS = 0.5
SETTLE_SECONDS = 2.0


@dataclass(frozen=True, order=True)
class FolderFile:
    """One version of a file. They sort oldest first."""

    modified_ns: int
    path: Path
    size: int

    @property
    def label(self) -> str:
        """The path as text that can be stored and sent, whatever bytes it holds."""
        return os.fsencode(self.path).decode(errors="replace")

    @property
    def key(self) -> str:
        return f"{self.label}|{self.size}|{self.modified_ns}"

    @property
    def title(self) -> str:
        stem = Path(self.label).stem
        return re.sub(r"[_\s]+", " ", stem).strip() or stem


@dataclass(frozen=True)
class Listing:
    present: frozenset[str]
    """The keys of all files, settled or not."""
    settled: tuple[FolderFile, ...]
    problem: str | None = None
    trustworthy: bool = True
    """False if the folder could not be read, but may well still be there."""


async def watch(
    folder: Path, state_dir: Path, clock: Clock, suffixes: Container[str] = VIDEO_SUFFIXES
) -> AsyncIterator[Listing]:
    """A listing after each look at the folder and its subfolders, but never of streamd's own clips."""
    watcher = _Watcher(folder, state_dir, clock, suffixes)
    while True:
        started = clock.now()
        listing = await asyncio.to_thread(watcher.look)
        # A large or remote folder is looked at less often.
        next_look = started + max(SCAN_SECONDS, 20 * (clock.now() - started))
        yield listing
        await clock.sleep_until(next_look)


class _Watcher:
    def __init__(self, folder: Path, state_dir: Path, clock: Clock, suffixes: Container[str]) -> None:
        self._suffixes = suffixes
        self._folder = folder
        self._state_dir = state_dir
        self._clock = clock
        self._unchanged_since: dict[FolderFile, float] = {}

    def look(self) -> Listing:
        try:
            ages = self._scan()
        except OSError as error:
            gone = isinstance(error, FileNotFoundError | NotADirectoryError)
            return Listing(frozenset(), (), f"cannot read {self._folder}: {error.strerror}", trustworthy=gone)
        now, before = self._clock.now(), self._unchanged_since
        self._unchanged_since = {file: before.get(file, now) for file in ages}
        settled = {file for file in ages if file in before and max(ages[file], now - before[file]) >= SETTLE_SECONDS}
        forbidden = {file for file in settled if not os.access(file.path, os.R_OK)}
        problem = f"{self._folder} holds over {MAX_FILES} files; move some away" if len(ages) >= MAX_FILES else None
        if forbidden:
            problem = f"cannot read {min(forbidden).label}; change its permissions"
        return Listing(frozenset(file.key for file in ages), tuple(sorted(settled - forbidden)), problem)

    def _scan(self) -> dict[FolderFile, float]:
        """Each file, with the seconds since anything about it changed."""
        ages: dict[FolderFile, float] = {}
        folders, our_own = [self._folder], {os.path.realpath(self._state_dir / name) for name in MEDIA_FOLDERS}
        while folders and len(ages) < MAX_FILES:
            folder = folders.pop()
            try:
                if os.path.realpath(folder) in our_own:
                    raise OSError(0, "streamd keeps its own clips there; use another folder or state directory")
                with os.scandir(folder) as listing:
                    entries = [entry for entry in listing if not entry.name.startswith(".")]
            except OSError:
                if folder == self._folder:
                    raise
                continue
            for entry in entries:
                path = Path(entry.path)
                try:
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(path)
                    elif path.suffix.lower() in self._suffixes and entry.is_file():
                        status = entry.stat()
                        ages[FolderFile(status.st_mtime_ns, path, status.st_size)] = (
                            self._clock.date() - status.st_ctime
                        )
                except OSError:
                    continue  # It went away while we looked.
        return ages
