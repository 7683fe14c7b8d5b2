"""The stored clips: their files, their records, and how far each has aired."""

import asyncio
import contextlib
import dataclasses
import logging
import sqlite3
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from streamd.core.clips import AirKind, Clip, SavedClip
from streamd.core.events import ClipAdvanced, ClipDropped, Event, PinChanged
from streamd.media.format import Gop
from streamd.store.clipfile import DamagedClip, describe, read_gops
from streamd.store.database import DatabaseFailed
from streamd.store.directory import StateDirectory
from streamd.system.files import remove_files
from streamd.system.reports import Metric, Reporter, counter

log = logging.getLogger(__name__)

DAMAGED_FILES_KEPT = 10
_CLIP_ID = "[0-9a-f]" * 16


@dataclass(frozen=True)
class StoredClip(SavedClip):
    encoding: str
    """Equal for clips whose GOPs can be spliced."""
    source_key: str | None


class ClipStore(Reporter):
    def __init__(self, state: StateDirectory, encoding: str) -> None:
        self.encoding = encoding
        self._damaged = 0
        self._unfinished: dict[str, Sequence[Gop]] = {}
        self._state = state
        self._database = state.database
        self._airings = 0

    def path_of(self, clip_id: str) -> Path:
        return self._state.clips_dir / f"{clip_id}.mp4"

    async def load(self, rehearsal_generators: Container[str]) -> list[StoredClip]:
        """Every stored clip, oldest first. Clip files that have no record are taken back in."""
        stored = [_from_row(row) for row in await self._database.query("SELECT * FROM clips ORDER BY position")]
        self._airings = max((entry.aired_order for entry in stored), default=0)
        found = await asyncio.to_thread(self._unrecorded, {entry.clip.id for entry in stored})
        if found:
            log.warning("the database has no record of %d clip files; taking them back in as reruns", len(found))
            jobs = {row["id"]: row for row in await self._database.query("SELECT * FROM open_jobs")}
            found = [_made_by(jobs.get(entry.clip.id), entry, rehearsal_generators) for entry in found]
            await self._insert(found)
        return stored + found

    async def add(self, clip: Clip, source_key: str | None = None) -> None:
        """Record a clip whose file is in place, its source as taken and its job as done, together."""
        await self._insert([StoredClip(clip, 0, 0, False, self.encoding, source_key)])

    async def begin_rewrite(self, clip: Clip) -> None:
        """Until `end_rewrite`, the clip's file is of no known encoding, whatever a crash leaves behind."""
        await self._database.query("UPDATE clips SET encoding = '' WHERE id = ?", clip.id)

    def end_rewrite(self, clip: Clip, next_gop: int) -> None:
        update = "UPDATE clips SET encoding = ?, frames = ?, fps = ?, size_bytes = ?, next_gop = ? WHERE id = ?"
        self._database.write(update, self.encoding, clip.frames, clip.fps, clip.size_bytes, next_gop, clip.id)

    def begin_unfinished(self, clip_id: str, gops: Sequence[Gop]) -> None:
        """Until `end_unfinished`, the clip is read from `gops`, which may grow, because its file is not whole yet."""
        self._unfinished[clip_id] = gops

    def end_unfinished(self, clip_id: str) -> None:
        del self._unfinished[clip_id]

    async def read(self, clip: Clip, first: int, count: int) -> list[Gop]:
        if clip.id in self._unfinished:
            return list(self._unfinished[clip.id][first : first + count])
        return await asyncio.to_thread(read_gops, self.path_of(clip.id), clip, first, count)

    async def check_readable(self, clip: Clip) -> None:
        """Raises OSError if the clip's file cannot be read for now."""
        await asyncio.to_thread(self.path_of(clip.id).read_bytes)

    def remove(self, clip_id: str) -> None:
        self._database.write("DELETE FROM clips WHERE id = ?", clip_id)
        asyncio.get_running_loop().run_in_executor(None, remove_files, [self.path_of(clip_id)])

    async def set_aside(self, clip: Clip, cause: str) -> None:
        """Keep a damaged file where a person can look at it."""
        await asyncio.to_thread(self._set_aside, self.path_of(clip.id), cause)

    def on_event(self, event: Event) -> None:
        match event:
            case ClipAdvanced(clip, AirKind.FRESH, next_gop):
                self._airings += 1
                update = "UPDATE clips SET next_gop = ?, aired_order = ? WHERE id = ?"
                self._database.write(update, next_gop, self._airings, clip.id)
            case ClipAdvanced(clip, AirKind.RERUN, 1):
                self._airings += 1
                self._database.write("UPDATE clips SET aired_order = ? WHERE id = ?", self._airings, clip.id)
            case PinChanged(scene, pinned):
                self._database.write("UPDATE clips SET pinned = ? WHERE coalesce(scene_id, id) = ?", pinned, scene)
            case ClipDropped(clip):
                self.remove(clip.id)

    def metrics(self, now: float) -> Iterator[Metric]:
        yield counter("clips_damaged", "Stored clips that were set aside.", self._damaged)

    async def _insert(self, entries: Sequence[StoredClip]) -> None:
        def insert(connection: sqlite3.Connection) -> None:
            for entry in entries:
                connection.execute(
                    "INSERT INTO clips (id, title, frames, fps, size_bytes, generator, filler, rehearsal, encoding,"
                    " source_key, follows, prompt_id, next_gop, scene_id, stretch, votes)"
                    " VALUES (:id, :title, :frames, :fps, :size_bytes, :generator, :filler, :rehearsal,"
                    " :encoding, :source_key, :follows, :prompt_id, :next_gop, :scene_id, :stretch, :votes)",
                    vars(entry.clip) | vars(entry),
                )
                connection.execute("DELETE FROM open_jobs WHERE id = ?", (entry.clip.id,))
                if entry.source_key and not entry.clip.filler:
                    connection.execute("REPLACE INTO seen_files VALUES (?)", (entry.source_key,))

        try:
            await self._database.transact(insert)
        except DatabaseFailed as error:
            log.error("cannot record clip %s: %s; it will air all the same", entries[0].clip.id, error)

    def _unrecorded(self, recorded: set[str]) -> list[StoredClip]:
        """Blocks. The clip files that are not in `recorded`, as reruns, oldest first."""
        remove_files(self._state.clips_dir.glob(f"{_CLIP_ID}.part"))
        found = []
        for path in (path for path in self._state.clips_dir.glob(f"{_CLIP_ID}.mp4") if path.stem not in recorded):
            try:
                status, file = path.stat(), describe(path)
            except DamagedClip as error:
                self._set_aside(path, str(error))
            except OSError as error:
                log.error("cannot read %s: %s; it is kept, and tried again at the next start", path, error.strerror)
            else:
                clip = Clip(path.stem, "Recovered clip", file.frames, file.fps, status.st_size, "recovered")
                found.append((status.st_mtime, StoredClip(clip, len(clip.gops), 0, False, file.encoding, None)))
        return [entry for _, entry in sorted(found, key=lambda pair: pair[0])]

    def _set_aside(self, path: Path, cause: str) -> None:
        """Blocks."""
        self._damaged += 1
        log.error("clip file %s is damaged (%s); moving it to %s", path, cause, self._state.damaged_dir)
        with contextlib.suppress(OSError):
            path.rename(self._state.damaged_dir / path.name)
            newest_first = sorted(self._state.damaged_dir.glob(f"{_CLIP_ID}.*"), key=lambda file: -file.stat().st_ctime)
            remove_files(newest_first[DAMAGED_FILES_KEPT:])


def _made_by(job: sqlite3.Row | None, found: StoredClip, rehearsal_generators: Container[str]) -> StoredClip:
    """If its job is still open, the daemon died between writing the file and recording it, so it has not aired."""
    if not job:
        return found
    known = {"title": job["text"], "generator": job["generator"], "prompt_id": job["prompt"]}
    return replace(
        found, clip=replace(found.clip, **known, rehearsal=job["generator"] in rehearsal_generators), next_gop=0
    )


def _from_row(row: sqlite3.Row) -> StoredClip:
    columns: dict[str, Any] = {column.name: row[column.name] for column in dataclasses.fields(Clip)}
    clip = replace(Clip(**columns), filler=bool(row["filler"]), rehearsal=bool(row["rehearsal"]))
    return StoredClip(
        clip, row["next_gop"], row["aired_order"], bool(row["pinned"]), row["encoding"], row["source_key"]
    )
