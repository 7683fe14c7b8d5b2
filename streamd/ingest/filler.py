"""Keeps the reruns in step with the operator's filler folder: a file that leaves the folder leaves the air."""

import logging
import secrets
from pathlib import Path

from streamd.core.air.buffer import Buffer
from streamd.core.clips import Clip
from streamd.generators.folder.watch import Listing, VideoFile, watch
from streamd.media.footage import Footage, MediaFile
from streamd.prepare.errors import BadFootage
from streamd.prepare.preparer import Preparer, Priority
from streamd.store.clips import ClipStore

log = logging.getLogger(__name__)


class Filler:
    def __init__(self, folder: Path, max_bytes: int, buffer: Buffer, preparer: Preparer, clip_store: ClipStore) -> None:
        self.clips: dict[str, Clip] = {}
        """By the key of the file that each was made from."""
        self.problem: str | None = None
        self.removed: list[str] = []
        """The keys of files that the operator has taken off the air."""
        self._folder = folder
        self._max_bytes = max_bytes
        self._buffer = buffer
        self._preparer = preparer
        self._clip_store = clip_store
        self._unreadable: set[str] = set()

    async def run(self, state_dir: Path) -> None:
        async for listing in watch(self._folder, state_dir):
            if listing.trustworthy:
                self._withdraw(listing)
            known = {*self.clips, *self._unreadable, *self.removed}
            new = next((file for file in listing.settled if file.key not in known), None)
            full = sum(clip.size_bytes for clip in self.clips.values()) >= self._max_bytes
            too_much = "some filler is left out; raise buffer.filler_megabytes" if new and full else None
            self._report(listing.problem or too_much)
            if new and not full:
                await self._take(new)

    def _withdraw(self, listing: Listing) -> None:
        self._unreadable &= listing.present
        for key, clip in list(self.clips.items()):
            if key not in listing.present or clip not in self._buffer:
                self._buffer.drop(self.clips.pop(key).id)

    async def _take(self, file: VideoFile) -> None:
        clip_id = secrets.token_hex(8)
        footage = Footage(MediaFile(file.path), file.title, file.label)
        try:
            made = await self._preparer.prepare(footage, self._clip_store.path_of(clip_id), Priority.FILLER)
        except BadFootage:
            self._unreadable.add(file.key)
            return
        clip = Clip(clip_id, file.title, made.frames, made.fps, made.size_bytes, "filler", filler=True)
        await self._clip_store.add(clip, file.key)
        self.clips[file.key] = clip
        self._buffer.add(clip)

    def _report(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            log.warning("filler: %s", problem)
        self.problem = problem
