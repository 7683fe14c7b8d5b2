"""Keeps the reruns in step with the operator's filler folder: a file that leaves the folder leaves the air."""

import asyncio
import logging
import secrets
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from streamd.core.channel import ChannelCore
from streamd.core.clips import Clip
from streamd.core.events import Emit, RemovedFillerChanged
from streamd.generators.folder.file import FolderFile, fingerprint
from streamd.generators.folder.queue import FileQueue
from streamd.generators.folder.watch import Listing, watch
from streamd.media.footage import Footage, MediaFile
from streamd.prepare.attempt import Priority
from streamd.prepare.errors import BadFootage, ReadFailed
from streamd.prepare.preparer import Preparer
from streamd.settings.marks import Marks
from streamd.store.clip_records import StoredClip
from streamd.store.clip_tags import tags_for
from streamd.store.clips import ClipStore
from streamd.system.clock import Clock
from streamd.system.reports import Reporter

log = logging.getLogger(__name__)

REMOVED_KEPT = 10_000
TAKING_SECONDS = 2.0
"""Files are taken for this long before the folder is looked at again."""


class Filler(Reporter):
    def __init__(
        self,
        folder: Path,
        max_bytes: int,
        core: ChannelCore,
        preparer: Preparer,
        clip_store: ClipStore,
        marks: Marks,
        clock: Clock,
        emit: Emit,
    ) -> None:
        self._folder = folder
        self._max_bytes = max_bytes
        self._core = core
        self._preparer = preparer
        self._clip_store = clip_store
        self._marks = marks
        self._clock = clock
        self._emit = emit
        self._clips: dict[str, Clip] = {}
        """By the key of the file that each was made from."""
        self._removed: list[str] = []
        """The keys of files that the operator has taken off the air."""
        self._queue = FileQueue(clock)
        self._problem: str | None = None

    def restore(self, stored: Iterable[StoredClip], removed: list[str]) -> None:
        for each in (each for each in stored if each.clip.filler):
            if not each.source_key or self._clips.setdefault(each.source_key, each.clip) is not each.clip:
                self._core.takedowns.drop(each.clip)
        self._removed = removed

    def original_of(self, clip: Clip) -> Path | None:
        keys = (key for key, made in self._clips.items() if made.id == clip.id) if clip.filler else ()
        return next((Path(key.rsplit("|", 2)[0]) for key in keys), None)

    def exclude(self, clip_id: str) -> None:
        """The operator has removed the clip. If it is filler, its file stays in their folder and is not taken again."""
        if keys := [key for key, made in self._clips.items() if made.id == clip_id]:
            self._removed = [*self._removed, *keys][-REMOVED_KEPT:]
            self._emit(RemovedFillerChanged(self._removed))

    def problems(self) -> dict[str, str | None]:
        return {"filler": self._problem}

    async def run(self, state_dir: Path) -> None:
        async for listing in watch(self._folder, state_dir, self._clock):
            if listing.trustworthy:
                self._withdraw(listing)
            self._queue.update(listing, {*self._clips, *self._removed})
            until = self._clock.now() + TAKING_SECONDS
            while True:
                left_out = self._queue and sum(clip.size_bytes for clip in self._clips.values()) >= self._max_bytes
                too_much = "some filler is left out; raise buffer.filler_megabytes" if left_out else None
                self._report(self._queue.problem or too_much)
                if left_out or not self._queue or self._clock.now() >= until:
                    break
                await self._take(self._queue.pop())

    def _withdraw(self, listing: Listing) -> None:
        for key, clip in list(self._clips.items()):
            replaced = listing.replaced.get(key) in self._clips
            if key not in listing.present or replaced or not self._core.library.get(clip.id):
                self._core.takedowns.drop(self._clips.pop(key))

    async def _take(self, file: FolderFile) -> None:
        try:
            content = await asyncio.to_thread(fingerprint, file.path)
        except OSError as error:
            self._queue.finished(file, ReadFailed.of(error))
            return
        clip_id = secrets.token_hex(8)
        footage = Footage(MediaFile(file.path), file.title, file.label, on_outcome=partial(self._queue.finished, file))
        clip_of = partial(
            Clip, clip_id, file.title, generator="filler", filler=True, date=self._clock.date(), content=content
        )
        clip_of = partial(clip_of, marked=self._marks.burns_notice)
        path, tags = self._clip_store.path_of(clip_id), tags_for(clip_of(0, 0, 0), file.key)
        thumbnail = self._clip_store.thumbnail_of(clip_id)
        try:
            made = await self._preparer.prepare(
                footage,
                path,
                Priority.FILLER,
                caption=self._marks.caption("filler"),
                tags=tags,
                thumbnail=thumbnail,
                spare_seconds=self._core.spare_seconds,
            )
        except BadFootage:
            return
        clip = clip_of(made.frames, made.fps, made.size_bytes)
        await self._clip_store.add(clip, file.key)
        self._clips[file.key] = clip
        self._core.clips.add(clip)

    def _report(self, problem: str | None) -> None:
        if problem and problem != self._problem:
            log.warning("filler: %s", problem)
        self._problem = problem
