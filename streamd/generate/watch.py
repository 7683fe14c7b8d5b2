"""Watches a folder for video files that have stopped changing. It only ever looks."""

import asyncio
import os
import re
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".flv", ".ogv", ".wmv"}
    | {".mxf", ".gif", ".3gp"}
)
MAX_FILES = 100_000
SCAN_SECONDS = 0.5
SETTLE_SECONDS = 2.0


@dataclass(frozen=True, order=True)
class VideoFile:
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
    settled: tuple[VideoFile, ...]
    problem: str | None = None


async def watch(folder: Path, ignored: Path) -> AsyncIterator[Listing]:
    """A listing after each look at the folder and its subfolders, other than `ignored`."""
    watcher = _Watcher(folder, ignored)
    while True:
        started = time.monotonic()
        listing = await asyncio.to_thread(watcher.look)
        # A large or remote folder is looked at less often.
        next_look = started + max(SCAN_SECONDS, 20 * (time.monotonic() - started))
        yield listing
        await asyncio.sleep(next_look - time.monotonic())


class _Watcher:
    def __init__(self, folder: Path, ignored: Path) -> None:
        self._folder = folder
        self._ignored = ignored
        self._unchanged_since: dict[VideoFile, float] = {}

    def look(self) -> Listing:
        try:
            ages = self._scan()
        except OSError as error:
            return Listing(frozenset(), (), f"cannot read {self._folder}: {error.strerror}")
        now, before = time.monotonic(), self._unchanged_since
        self._unchanged_since = {file: before.get(file, now) for file in ages}
        settled = (file for file in ages if file in before and max(ages[file], now - before[file]) >= SETTLE_SECONDS)
        problem = f"{self._folder} holds over {MAX_FILES} videos; move some away" if len(ages) >= MAX_FILES else None
        return Listing(frozenset(file.key for file in ages), tuple(sorted(settled)), problem)

    def _scan(self) -> dict[VideoFile, float]:
        """Each file, with the seconds since anything about it changed."""
        ages: dict[VideoFile, float] = {}
        folders = [self._folder]
        while folders and len(ages) < MAX_FILES:
            folder = folders.pop()
            try:
                with os.scandir(folder) as listing:
                    entries = [entry for entry in listing if not entry.name.startswith(".")]
            except OSError:
                if folder == self._folder:
                    raise
                continue
            for entry in entries:
                path = Path(entry.path)
                try:
                    if entry.is_dir(follow_symlinks=False) and path != self._ignored:
                        folders.append(path)
                    elif path.suffix.lower() in VIDEO_SUFFIXES and entry.is_file():
                        status = entry.stat()
                        ages[VideoFile(status.st_mtime_ns, path, status.st_size)] = time.time() - status.st_ctime
                except OSError:
                    continue  # It went away while we looked.
        return ages
