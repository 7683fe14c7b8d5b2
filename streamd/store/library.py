"""The stored clips, how far each has aired, and which folder files have been taken."""

import asyncio
import contextlib
import json
import logging
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from streamd.core.clips import Clip, Kind
from streamd.core.events import ClipAdvanced, ClipDropped, Event
from streamd.core.media import Gop
from streamd.store.clipfile import read_gops
from streamd.store.state import State

log = logging.getLogger(__name__)

DAMAGED_FILES_KEPT = 10
_CLIP_FILES = "[0-9a-f]" * 16 + ".*"


@dataclass(frozen=True)
class StoredClip:
    clip: Clip
    encoding: str
    """Equal for clips whose GOPs can be spliced."""
    source_key: str | None
    next_gop: int
    aired_order: int

    @property
    def has_aired(self) -> bool:
        return self.next_gop >= len(self.clip.gops)


class Library:
    def __init__(self, state: State, encoding: str) -> None:
        self.encoding = encoding
        self.damaged = 0
        self.unfinished: dict[str, list[Gop]] = {}
        """The GOPs so far of clips that may air before their files are whole."""
        self._state = state
        self._database = state.database
        self._airings = 0

    def path_of(self, clip_id: str) -> Path:
        return self._state.clips_dir / f"{clip_id}.mp4"

    async def load(self) -> list[StoredClip]:
        """Every stored clip, oldest first. Files that a crash left without a record are removed."""
        stored = [_from_row(row) for row in await self._database.query("SELECT * FROM clips ORDER BY position")]
        self._airings = max((entry.aired_order for entry in stored), default=0)
        known = {self.path_of(entry.clip.id) for entry in stored}
        strays = (path for path in self._state.clips_dir.glob(_CLIP_FILES) if path not in known)
        await asyncio.to_thread(remove_files, strays)
        return stored

    async def add(self, clip: Clip, source_key: str | None = None) -> None:
        """Record a clip whose file is in place, its source as taken and its job as done, together."""

        def insert(connection: sqlite3.Connection) -> None:
            connection.execute(
                "INSERT INTO clips (id, title, frames, fps, size_bytes, generator, filler, rehearsal, encoding,"
                " source_key, follows, prompt_id)"
                " VALUES (:id, :title, :frames, :fps, :size_bytes, :generator, :filler,"
                " :rehearsal, :encoding, :source_key, :follows, :prompt_id)",
                {**vars(clip), "encoding": self.encoding, "source_key": source_key},
            )
            connection.execute("DELETE FROM open_jobs WHERE id = ?", (clip.id,))
            if source_key and not clip.filler:
                connection.execute("REPLACE INTO seen_files VALUES (?)", (source_key,))

        try:
            await self._database.transact(insert)
        except sqlite3.Error as error:
            log.error("clip %s will air but not survive a restart: %s", clip.id, error)

    async def begin_rewrite(self, clip: Clip) -> None:
        """Until `end_rewrite`, the clip's file is of no known encoding, whatever a crash leaves behind."""
        await self._database.query("UPDATE clips SET encoding = '' WHERE id = ?", clip.id)

    def end_rewrite(self, clip: Clip, next_gop: int) -> None:
        update = "UPDATE clips SET encoding = ?, frames = ?, fps = ?, size_bytes = ?, next_gop = ? WHERE id = ?"
        self._database.write(update, self.encoding, clip.frames, clip.fps, clip.size_bytes, next_gop, clip.id)

    async def read(self, clip: Clip, first: int, count: int) -> list[Gop]:
        if clip.id in self.unfinished:
            return self.unfinished[clip.id][first : first + count]
        return await asyncio.to_thread(read_gops, self.path_of(clip.id), clip, first, count)

    async def check_readable(self, clip: Clip) -> None:
        """Raises OSError if the clip's file cannot be read for now."""
        await asyncio.to_thread(self.path_of(clip.id).read_bytes)

    def remove(self, clip_id: str) -> None:
        self._database.write("DELETE FROM clips WHERE id = ?", clip_id)
        asyncio.get_running_loop().run_in_executor(None, remove_files, [self.path_of(clip_id)])

    async def set_aside(self, clip: Clip, cause: str) -> None:
        """Keep a damaged file where a person can look at it."""
        self.damaged += 1
        log.error(
            "clip file %s is damaged (%s); moving it to %s", self.path_of(clip.id), cause, self._state.damaged_dir
        )
        await asyncio.to_thread(self._move_to_damaged, self.path_of(clip.id))

    async def seen_files(self) -> set[str]:
        return {key for (key,) in await self._database.query("SELECT key FROM seen_files")}

    def forget_files(self, keys: Iterable[str]) -> None:
        self._database.write(
            "DELETE FROM seen_files WHERE key IN (SELECT value FROM json_each(?))", json.dumps([*keys])
        )

    def on_event(self, event: Event) -> None:
        match event:
            case ClipAdvanced(clip, Kind.FRESH, next_gop):
                self._airings += 1
                update = "UPDATE clips SET next_gop = ?, aired_order = ? WHERE id = ?"
                self._database.write(update, next_gop, self._airings, clip.id)
            case ClipAdvanced(clip, Kind.RERUN, 1):
                self._airings += 1
                self._database.write("UPDATE clips SET aired_order = ? WHERE id = ?", self._airings, clip.id)
            case ClipDropped(clip):
                self.remove(clip.id)

    def _move_to_damaged(self, path: Path) -> None:
        with contextlib.suppress(OSError):
            path.rename(self._state.damaged_dir / path.name)
            newest_first = sorted(self._state.damaged_dir.glob(_CLIP_FILES), key=lambda file: -file.stat().st_ctime)
            remove_files(newest_first[DAMAGED_FILES_KEPT:])


def remove_files(paths: Iterable[Path]) -> None:
    for path in paths:
        with contextlib.suppress(OSError):
            path.unlink()


def _from_row(row: sqlite3.Row) -> StoredClip:
    columns = {
        name: row[name] for name in ("id", "title", "frames", "fps", "size_bytes", "generator", "follows", "prompt_id")
    }
    clip = Clip(**columns, filler=bool(row["filler"]), rehearsal=bool(row["rehearsal"]))
    return StoredClip(clip, row["encoding"], row["source_key"], row["next_gop"], row["aired_order"])
