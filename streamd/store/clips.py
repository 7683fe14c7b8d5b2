"""The stored clips: their files, their records, and how far each has aired."""

import asyncio
import contextlib
import json
import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from streamd.core.clips import AirKind, Clip
from streamd.core.events import ClipAdvanced, ClipChanged, ClipDropped, ClipLiked, ClipRewound, Event
from streamd.core.values.entry import BlockReason, ClipState, Entry, Hold, Standing
from streamd.media.format import Gop
from streamd.store.clip_folder import ClipFolder
from streamd.store.clip_records import AT_THE_END, Copy, StoredClip, insertion, read_clips
from streamd.store.clip_tags import as_recorded_elsewhere, clip_from_file
from streamd.store.clipfile import read_gops
from streamd.store.database import WRITE_TIMEOUT_SECONDS
from streamd.store.directory import StateDirectory
from streamd.system.files import remove_files
from streamd.system.reports import Metric, Reporter, counter

log = logging.getLogger(__name__)

REMOVED_AT_ONCE = 250
MOST_MARKED = 20_000
RETRY_SECONDS = 2


class ClipStore(Reporter):
    def __init__(self, state: StateDirectory, encoding: str, lacks_notice: Callable[[Clip], bool]) -> None:
        """`lacks_notice` is asked once for each clip, as it is loaded, since a live change must rename no copy."""
        self.encoding = encoding
        self._lacks_notice = lacks_notice
        self._without_notice: set[str] = set()
        self.home: int | None = None
        """The identity of the folder that holds the library."""
        self._unfinished: dict[str, Sequence[Gop]] = {}
        self._folder = ClipFolder(state.directory)
        self._database = state.database
        self._airings = 0
        self._leaving: deque[str] = deque()
        self._undeleted: deque[str] = deque()
        """Their records have gone, and their files are still to go."""
        self._marked: deque[str] = deque()
        """Their files have gone, and their records are still to go."""
        self._removal_is_due = asyncio.Event()

    def path_of(self, clip_id: str) -> Path:
        """Of its master."""
        return self._folder.path_of(clip_id)

    def copy_path_of(self, clip: Clip) -> Path:
        """The name says which settings it is for, so a copy for other ones is never taken for it."""
        return self._copy_path(clip.id, self.lacks_notice(clip))

    def air_path_of(self, clip: Clip) -> Path:
        return self.copy_path_of(clip) if clip.copy_bytes else self.path_of(clip.id)

    def lacks_notice(self, clip: Clip) -> bool:
        return clip.id in self._without_notice

    def thumbnail_of(self, clip_id: str) -> Path:
        return self._folder.thumbnail_of(clip_id)

    async def load(self, home: int | None = None) -> tuple[list[StoredClip], dict[str, int]]:
        """The recorded clips, and the size of each clip file that has no record, by id. Both are oldest first."""
        self.home = home
        stored = await self._database.transact(read_clips)
        if marked := await asyncio.to_thread(self._folder.marked_ids):
            stored = [entry for entry in stored if entry.clip.id not in marked]
            self._delete_records(list(marked))
            self._marked += marked
        self._airings = max((each.entry.aired_order for each in stored), default=0)
        self._without_notice = {each.clip.id for each in stored if self._lacks_notice(each.clip)}
        copies = {each.copy.name for each in stored if each.copy and self._is_of_use(each)}
        kept = await asyncio.to_thread(self._folder.keep_copies, copies)
        stored = [replace(each, copy=None) if each.copy and each.copy.name not in kept else each for each in stored]
        try:
            files = await asyncio.to_thread(self._folder.ids, tidy=True)
        except OSError as error:
            log.error("cannot list %s: %s; its clips are kept", self._folder.path, error.strerror)
            return stored, {}
        # Later clips may have gone into a mount point while the library was away, so only the oldest shows a move.
        if not stored or any(entry.clip.id in files for entry in (stored if home is None else stored[:1])):
            self.home = await asyncio.to_thread(self._folder.identity) or home
        return stored, await asyncio.to_thread(self._folder.sizes, files - {entry.clip.id for entry in stored})

    def as_it_airs(self, stored: StoredClip, entry: Entry) -> Entry:
        """From its master or its copy, or else blocked until it has a copy."""
        if copy := stored.copy:
            clip = replace(entry.clip, frames=copy.frames, fps=copy.fps, copy_bytes=copy.size_bytes)
            return replace(entry, clip=clip, next_gop=AT_THE_END if entry.finished else entry.next_gop)
        if self._needs_copy(stored):
            return replace(entry, standing=replace(entry.standing, blocks=entry.standing.blocks | {BlockReason.COPY}))
        return entry

    async def is_at_home(self) -> bool:
        """Otherwise a missing file may only be on a disk that is not mounted."""
        return self.home is not None and await asyncio.to_thread(self._folder.identity) == self.home

    async def take_back(self, ids: Sequence[str]) -> tuple[list[StoredClip], list[str]]:
        """Record clip files from what they say of themselves. Also returns the ids that cannot be read for now."""
        found, unreadable = await asyncio.to_thread(self._folder.describe, ids)
        found = await self._database.transact(
            lambda connection: [as_recorded_elsewhere(one, connection) for one in found]
        )
        self._without_notice |= {each.clip.id for each in found if self._lacks_notice(each.clip)}
        self._database.write_all([statement for entry in found for statement in insertion(entry)])
        return found, unreadable

    async def add(self, clip: Clip, source_key: str | None = None, hold: Hold | None = None) -> None:
        """Record a clip whose file is in place. If the database is not to be had, it airs all the same."""
        stored = StoredClip(Entry(clip, standing=Standing(hold=hold)), self.encoding, source_key)
        self._database.write_all([*insertion(stored)])
        await self._database.settled()

    def add_copy(self, clip: Clip, frames: int, fps: int, size_bytes: int) -> None:
        copy = json.dumps(Copy(self.copy_path_of(clip).name, frames, fps, size_bytes))
        self._database.write("UPDATE clips SET copy = ? WHERE id = ?", copy, clip.id, expendable=True)

    def begin_unfinished(self, clip_id: str, gops: Sequence[Gop]) -> None:
        """Until `end_unfinished`, the clip is read from `gops`, which may grow, because its file is not whole yet."""
        self._unfinished[clip_id] = gops

    def end_unfinished(self, clip_id: str) -> None:
        del self._unfinished[clip_id]

    def unfinished(self, clip: Clip) -> Sequence[Gop]:
        """The growing GOPs of a clip whose file is not whole yet. The last may have frames missing."""
        return self._unfinished.get(clip.id, ())

    async def read(self, clip: Clip, first: int, count: int) -> list[Gop]:
        """Only whole GOPs."""
        if gops := self.unfinished(clip):
            return [gop for gop in gops[first : first + count] if not gop.missing_frames]
        return await asyncio.to_thread(read_gops, self.air_path_of(clip), clip, first, count)

    async def check_master(self, clip_id: str) -> None:
        """Raises DamagedClip, or OSError if it cannot be read for now."""
        clip = (await asyncio.to_thread(clip_from_file, path := self.path_of(clip_id))).clip
        await asyncio.to_thread(read_gops, path, clip, 0, len(clip.gops))

    def remove(self, clip_id: str) -> None:
        self._without_notice.discard(clip_id)
        self._leaving.append(clip_id)
        self._removal_is_due.set()

    async def removed(self, clip_id: str) -> bool:
        """Takes a clip's removal ahead of the evictions, and says whether its record and its file have gone."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(2 * WRITE_TIMEOUT_SECONDS):
                return not await self._remove([clip_id])
        return False

    async def set_aside(self, clip: Clip, cause: str) -> None:
        await asyncio.to_thread(self._folder.set_aside, clip.id, cause)

    async def run(self) -> None:
        """Removes clips in batches, and tries again those whose files would not go."""
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(RETRY_SECONDS if self._undeleted or self._marked else None):
                    await self._removal_is_due.wait()
            self._removal_is_due.clear()
            while self._leaving:
                self._undeleted += await self._remove(_take(self._leaving))
            if self._undeleted:
                self._undeleted += await self._remove_files(_take(self._undeleted))
            if self._marked and await self._database.settled():
                await asyncio.to_thread(self._folder.remove, _take(self._marked))

    def on_event(self, event: Event) -> None:
        match event:
            case ClipAdvanced(clip, kind, next_gop, plays) if kind is AirKind.FRESH or next_gop == 1:
                self._airings += 1
                update = "UPDATE clips SET plays = ?, aired_order = ? WHERE id = ?"
                values, is_rerun = (plays, self._airings, clip.id), kind is AirKind.RERUN
                self._database.write(update, *values, key=(kind, clip.id), expendable=is_rerun)
                if not is_rerun:
                    self._record_place(clip, next_gop)
            case ClipRewound(clip, next_gop):
                self._record_place(clip, next_gop)
            case ClipChanged(entry, before, after) if before and before.state not in (after.state, ClipState.AIRED):
                self._record_place(entry.clip, entry.next_gop)
                if entry.likers and before.state is ClipState.MAKING:  # It aired before it had a record.
                    self._record_likes(entry)
            case ClipLiked(entry):
                self._record_likes(entry)
            case ClipDropped(clip):
                self.remove(clip.id)

    def metrics(self, now: float) -> Iterator[Metric]:
        yield counter("clips_damaged", "Stored clips that were set aside.", self._folder.damaged)

    def problems(self) -> dict[str, str | None]:
        count = len(self._undeleted)
        return {"clips folder": f"cannot delete {count} clip files; check its permissions" if count else None}

    def _needs_copy(self, stored: StoredClip) -> bool:
        return stored.encoding != self.encoding or self.lacks_notice(stored.clip)

    def _is_of_use(self, stored: StoredClip) -> bool:
        return bool(
            stored.copy and self._needs_copy(stored) and stored.copy.name == self.copy_path_of(stored.clip).name
        )

    def _copy_path(self, clip_id: str, with_notice: bool) -> Path:
        return self._folder.copies / f"{clip_id}.{self.encoding}{'-notice' * with_notice}.mp4"

    def _record_place(self, clip: Clip, next_gop: int) -> None:
        place = AT_THE_END if next_gop >= len(clip.gops) else next_gop
        self._database.write("UPDATE clips SET next_gop = ? WHERE id = ?", place, clip.id, key=("progress", clip.id))

    def _record_likes(self, entry: Entry) -> None:
        update, clip_id = "UPDATE clips SET likers = ? WHERE id = ?", entry.clip.id
        self._database.write(update, entry.likers, clip_id, key=("likes", clip_id), expendable=True)

    async def _remove(self, ids: list[str]) -> list[str]:
        """Returns the ids whose files are still there."""
        self._delete_records(ids)
        await asyncio.to_thread(
            remove_files, (self._copy_path(each, notice) for each in ids for notice in (False, True))
        )
        return await self._remove_files(ids)

    def _delete_records(self, ids: list[str]) -> None:
        self._database.write("DELETE FROM clips WHERE id IN (SELECT value FROM json_each(?))", json.dumps(ids))

    async def _remove_files(self, ids: list[str]) -> list[str]:
        """The records go first, so that a crash leaves none without its file. If they cannot, a mark stands in."""
        if await self._database.settled() or len(self._marked) >= MOST_MARKED:
            return await asyncio.to_thread(self._folder.remove, ids)
        left = await asyncio.to_thread(self._folder.mark_removed, ids)
        if marked := set(ids).difference(left):
            self._marked += marked
            self._removal_is_due.set()
        return left


def _take(ids: deque[str]) -> list[str]:
    return [ids.popleft() for _ in range(min(len(ids), REMOVED_AT_ONCE))]
