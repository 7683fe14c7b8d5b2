"""Puts the stored clips back in the buffer at start, and prepares again those of another encoding."""

import logging
import sqlite3
from collections.abc import Sequence
from dataclasses import replace

from streamd.core.buffer import Buffer
from streamd.core.events import ClipDropped, Emit
from streamd.core.footage import Footage, MediaFile
from streamd.generate.filler import Filler
from streamd.prepare.errors import BadFootage
from streamd.prepare.preparer import Preparer, Priority
from streamd.store.library import Library, StoredClip

log = logging.getLogger(__name__)


async def restore(library: Library, buffer: Buffer, filler: Filler | None, *, rehearsing: bool) -> list[StoredClip]:
    """Returns the clips that cannot be spliced in as they are."""
    usable: list[StoredClip] = []
    outdated: list[StoredClip] = []
    for stored in await library.load():
        clip, current = stored.clip, stored.encoding == library.encoding
        if clip.filler and not (filler and current):
            library.remove(clip.id)  # It is only a copy of a file in the operator's folder.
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


async def prepare_again(
    outdated: Sequence[StoredClip], library: Library, buffer: Buffer, preparer: Preparer, emit: Emit
) -> None:
    """Fresh clips first. Each is made from its own clip file, which it then replaces."""
    if outdated:
        log.info("the picture settings or the encoder changed; preparing %d stored clips again", len(outdated))
    for stored in sorted(outdated, key=lambda stored: stored.has_aired):
        old, path = stored.clip, library.path_of(stored.clip.id)
        priority = Priority.FILLER if stored.has_aired else Priority.FRESH
        try:
            await library.begin_rewrite(old)
            made = await preparer.prepare(Footage(MediaFile(path), old.title, str(path)), path, priority, own_file=True)
        except sqlite3.Error as error:
            log.error("cannot prepare the stored clips again: %s; they are kept for the next start", error)
            return
        except BadFootage as error:
            await library.set_aside(old, str(error))
            emit(ClipDropped(old))
            continue
        clip = replace(old, frames=made.frames, fps=made.fps, size_bytes=made.size_bytes)
        next_gop = stored.next_gop * len(clip.gops) // len(old.gops)
        library.end_rewrite(clip, next_gop)
        buffer.add(clip, next_gop)
