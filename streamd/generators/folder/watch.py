"""Watches a folder for media files that have stopped changing. It only ever looks."""

import asyncio
import heapq
import logging
import os
import re
import stat
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from streamd.generators.folder.animation import PICTURE_SUFFIXES, is_still
from streamd.generators.folder.file import FolderFile, label_of
from streamd.generators.folder.scan import MAX_FILES, Scan, Selection
from streamd.system.clock import Clock

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".flv", ".ogv", ".wmv"}
    | {".mxf", ".gif", ".3gp", ".apng", *PICTURE_SUFFIXES}
)
VIDEOS = Selection(VIDEO_SUFFIXES)
SCAN_SECONDS = 0.5
SETTLE_SECONDS = 2.0
SOUND_SECONDS = 6.0
"""VideoHelperSuite writes `a_00001.mp4` without sound, and then `a_00001-audio.mp4`. The first waits this long."""
_MAY_GET_SOUND, _WITH_SOUND = re.compile(r"_\d{5}\.(mp4|webm|mkv|mov)$"), "-audio"
_NEWEST_FILES = 100
_HEADERS_A_LOOK = 5000
_MOST_REMARKS = 1000


@dataclass(frozen=True)
class Listing:
    present: frozenset[str] = frozenset()
    """The keys of all files, settled or not."""
    settled: tuple[FolderFile, ...] = ()
    """Oldest first."""
    problem: str | None = None
    trustworthy: bool = True
    """False if the folder or a part of it could not be read, but may well still be there."""
    replaced: Mapping[str, str] = field(default_factory=dict)
    """For the key of a video that has a copy with sound, the key of that copy."""


async def watch(folder: Path, state_dir: Path, clock: Clock, selection: Selection = VIDEOS) -> AsyncIterator[Listing]:
    """A listing after each look at the folder and its subfolders, but never of streamd's own clips."""
    watcher = _Watcher(folder, state_dir, clock, selection)
    while True:
        started = clock.now()
        listing = await asyncio.to_thread(watcher.look)
        # A large or remote folder is looked at less often, unless something new is about to settle.
        took = clock.now() - started
        pause = min(20 * took, took + max(took, SETTLE_SECONDS)) if watcher.expecting else 20 * took
        yield listing
        await clock.sleep_until(started + max(SCAN_SECONDS, pause))


@dataclass(slots=True)
class _Sighting:
    file: FolderFile
    size: int
    first_seen: float
    changed: float
    """Its ctime, as a date."""
    growing: bool
    """It has changed between two looks, and may be a recording that goes on for hours."""
    settled: bool = False
    still: bool | None = None
    """None for a picture whose header has not been read."""


class _Watcher:
    def __init__(self, folder: Path, state_dir: Path, clock: Clock, selection: Selection) -> None:
        self.expecting = False
        self._selection = selection
        self._folder = folder
        self._state_dir = state_dir
        self._clock = clock
        self._seen: dict[str, _Sighting] = {}
        self._first_look: float | None = None
        self._nothing_to_air_since: float | None = None
        self._remarks: set[str] = set()

    def look(self) -> Listing:
        scan, now = Scan(self._folder, self._state_dir, self._selection), self._clock.now()
        self.expecting = False
        try:
            forbidden = self._update(scan, now)
        except OSError as error:
            gone = isinstance(error, FileNotFoundError | NotADirectoryError)
            return Listing(problem=f"cannot read {self._folder}: {error.strerror}", trustworthy=gone)
        self._settle(now)
        self._read_headers(scan)
        media = [sighting for sighting in self._seen.values() if not sighting.still]
        settled = [s.file for s in media if s.settled and s.still is False and s.file.name not in forbidden]
        # Two sorts on plain keys, since each holds the GIL for less time than one on tuples would.
        settled.sort(key=attrgetter("name"))
        settled.sort(key=attrgetter("modified_ns"))
        self._remark_on(scan)
        problem = self._nothing_to_air(scan, now, bool(media))
        if scan.full:
            problem = f"{self._folder} holds over {MAX_FILES} files; move some away"
        if forbidden:
            problem = f"cannot read {label_of(min(forbidden))}; change its permissions"
        present = frozenset(sighting.file.key for sighting in media)
        return Listing(present, tuple(settled), scan.fault or problem, not scan.fault, self._replaced())

    def _update(self, scan: Scan, now: float) -> set[str]:
        """Returns the files that may not be read."""
        seen, forbidden = {}, set()
        for name, status in scan.files():
            known = self._seen.get(name)
            if not known or (known.file.modified_ns, known.size) != (status.st_mtime_ns, status.st_size):
                still = None if name.lower().endswith(PICTURE_SUFFIXES) else False
                growing = bool(known and not known.settled)
                known = _Sighting(
                    FolderFile.of(name, status), status.st_size, now, status.st_ctime, growing, still=still
                )
            seen[name] = known
            if known.still is False and not (status.st_mode & stat.S_IROTH or os.access(name, os.R_OK)):
                forbidden.add(name)
        self._seen = seen
        self._first_look = now if self._first_look is None else self._first_look
        return forbidden

    def _settle(self, now: float) -> None:
        """A file's own age counts only once a second look has found it unchanged, since a share's clock may be wrong.

        At the first look it counts at once, so that a large folder need not be read twice before anything airs.
        """
        if not (unsettled := [sighting for sighting in self._seen.values() if not sighting.settled]):
            return
        date = self._clock.date()
        newest = {id(s) for s in heapq.nlargest(_NEWEST_FILES, self._seen.values(), attrgetter("file.modified_ns"))}
        for sighting in unsettled:
            if sighting.first_seen < now or now == self._first_look:
                waits = id(sighting) in newest and _MAY_GET_SOUND.search(sighting.file.name)
                age = max(date - sighting.changed, now - sighting.first_seen)
                sighting.settled = age >= (SOUND_SECONDS if waits else SETTLE_SECONDS)
            self.expecting |= not sighting.settled and not sighting.growing

    def _read_headers(self, scan: Scan) -> None:
        unread = [s for s in self._seen.values() if s.still is None and s.settled]
        for sighting in heapq.nlargest(_HEADERS_A_LOOK, unread, attrgetter("file.modified_ns")):
            try:
                sighting.still = is_still(sighting.file.name)
            except OSError as error:
                scan.failed(sighting.file.name, error)
            else:
                self.expecting |= len(unread) > _HEADERS_A_LOOK
        for name, sighting in self._seen.items():
            if sighting.still:
                scan.count_other(f"still {name[name.rfind('.') :].lower()}")

    def _replaced(self) -> dict[str, str]:
        replaced = {}
        for name, sighting in self._seen.items():
            stem, marked, suffix = name.rpartition(f"{_WITH_SOUND}.")
            if marked and not sighting.still and (silent := self._seen.get(f"{stem}.{suffix}")):
                replaced[silent.file.key] = sighting.file.key
        return replaced

    def _nothing_to_air(self, scan: Scan, now: float, has_media: bool) -> str | None:
        """Not at once, because a download or an encode often starts under another name."""
        if has_media or not (scan.other_types or scan.filtered_out):
            self._nothing_to_air_since = None
            return None
        if self._nothing_to_air_since is None:
            self._nothing_to_air_since = now
        if now < self._nothing_to_air_since + SETTLE_SECONDS:
            return None
        if scan.filtered_out:
            return f"include and exclude leave nothing to air in {self._folder}; change them"
        types = ", ".join(_type_name(suffix) for suffix, _ in scan.other_types.most_common(5))
        return f"{self._folder} holds only types of file that cannot air ({types})"

    def _remark_on(self, scan: Scan) -> None:
        ignored = (
            f"{self._folder}: ignoring files of a type that cannot air ({_type_name(s)})" for s in scan.other_types
        )
        for level, remarks in ((logging.INFO, ignored), (logging.WARNING, scan.passed_over)):
            for remark in remarks:
                if remark not in self._remarks and len(self._remarks) < _MOST_REMARKS:
                    self._remarks.add(remark)
                    log.log(level, "%s", remark)


def _type_name(suffix: str) -> str:
    return label_of(suffix) or "no suffix"
