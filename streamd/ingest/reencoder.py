"""Puts the stored clips back in the buffer at start, and prepares again those of another encoding."""

import logging
import sqlite3
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from tenacity import AsyncRetrying, retry_if_result, wait_fixed

from streamd.core.air.buffer import Buffer
from streamd.core.events import ClipDropped, Emit
from streamd.ingest.filler import Filler
from streamd.media.footage import Footage, MediaFile
from streamd.prepare.errors import BadFootage
from streamd.prepare.preparer import Preparer, Priority
from streamd.store.clipfile import DamagedClip
from streamd.store.clips import ClipStore, StoredClip

log = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
ATTEMPTS = 3
"""For a sound file that a worker cannot use. It is then kept for the next start."""


async def restore(
    clip_store: ClipStore, buffer: Buffer, filler: Filler | None, *, rehearsing: bool
) -> list[StoredClip]:
    """Returns the clips that cannot be spliced in as they are."""
    usable: list[StoredClip] = []
    outdated: list[StoredClip] = []
    for stored in await clip_store.load():
        clip, current = stored.clip, stored.encoding == clip_store.encoding
        if clip.filler and not (filler and current):
            clip_store.remove(clip.id)  # It is only a copy of a file in the operator's folder.
        elif rehearsing or not clip.rehearsal:  # A first try-out must not turn up later on the real channel.
            (usable if current else outdated).append(stored)
    for stored in usable:
        buffer.add(stored.clip, stored.next_gop)
        if filler and stored.clip.filler and stored.source_key:
            filler.clips[stored.source_key] = stored.clip
    for stored in sorted(usable, key=lambda stored: stored.aired_order):
        if stored.clip.id in buffer.reruns:
            buffer.mark_aired(stored.clip)
    buffer.trim_reruns()
    return outdated


class Reencoder:
    """Prepares stored clips again, each from its own clip file, which it then replaces."""

    def __init__(self, clip_store: ClipStore, buffer: Buffer, preparer: Preparer, emit: Emit) -> None:
        self.problem: str | None = None
        self._clip_store = clip_store
        self._buffer = buffer
        self._preparer = preparer
        self._emit = emit
        self._failures: Counter[str] = Counter()

    async def run(self, outdated: Sequence[StoredClip]) -> None:
        """Fresh clips first. A clip whose file cannot be read waits, and the others pass it."""
        if outdated:
            log.info("the picture settings or the encoder changed; preparing %d stored clips again", len(outdated))
        left = sorted(outdated, key=lambda stored: stored.has_aired)

        async def go_through() -> int:
            left[:] = [stored for stored in left if not await self._attempt(stored)]
            return len(left)

        try:
            await AsyncRetrying(wait=wait_fixed(RETRY_SECONDS), retry=retry_if_result(bool))(go_through)
        except sqlite3.Error as error:
            log.error("cannot prepare the stored clips again: %s; they are kept for the next start", error)
        self.problem = None

    async def _attempt(self, stored: StoredClip) -> bool:
        """Returns whether there is nothing more to do for the clip."""
        clip = stored.clip
        try:
            await self._clip_store.check_readable(clip)
            try:
                await self._prepare(stored)
            except BadFootage as error:
                # A worker cannot tell a failed read from a bad file, so the store decides.
                await self._clip_store.read(clip, 0, len(clip.gops))
                self._failures[clip.id] += 1
                if self._failures[clip.id] < ATTEMPTS:
                    return False
                log.error("cannot prepare clip %s again: %s; it is kept for the next start", clip.id, error)
        except DamagedClip as error:
            await self._clip_store.set_aside(clip, str(error))
            self._emit(ClipDropped(clip))
        except OSError as error:
            if not self.problem:
                log.error("cannot read clips for now: %s; they are kept, and tried again", error.strerror)
            self.problem = f"cannot read clip {clip.id} to prepare it again: {error.strerror}"
            return False
        return True

    async def _prepare(self, stored: StoredClip) -> None:
        old, path = stored.clip, self._clip_store.path_of(stored.clip.id)
        priority = Priority.FILLER if stored.has_aired else Priority.FRESH
        await self._clip_store.begin_rewrite(old)
        footage = Footage(MediaFile(path), old.title, str(path))
        made = await self._preparer.prepare(footage, path, priority, own_file=True)
        clip = replace(old, frames=made.frames, fps=made.fps, size_bytes=made.size_bytes)
        next_gop = stored.next_gop * len(clip.gops) // len(old.gops)
        self._clip_store.end_rewrite(clip, next_gop)
        self._buffer.add(clip, next_gop)
