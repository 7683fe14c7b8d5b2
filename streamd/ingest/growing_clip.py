"""Puts a requested clip in the buffer while it is still being encoded, once the encoder will stay ahead of air."""

import time
from collections.abc import Callable

from streamd.core.air.buffer import Buffer
from streamd.core.clips import Clip
from streamd.media.format import Gop
from streamd.prepare.tasks import Progressed
from streamd.store.clips import ClipStore

SAFETY = 1.5
LONGEST_SECONDS = 30
"""The GOPs stay in memory until the file is whole."""


def stays_ahead(encoded_seconds: float, total_seconds: float, elapsed: float) -> bool:
    """Whether the last GOP is ready before its air time, even if the rest goes SAFETY times slower than so far."""
    return SAFETY * (total_seconds - encoded_seconds) * elapsed / encoded_seconds <= total_seconds - 1


class GrowingClip:
    def __init__(self, buffer: Buffer, clip_store: ClipStore, admit: Callable[[int, int], Clip]) -> None:
        """`admit` is called with the frame count and rate, when the clip may air."""
        self._buffer = buffer
        self._clip_store = clip_store
        self._admit = admit
        self._gops: list[Gop] = []
        self._started = time.monotonic()
        self._clip: Clip | None = None

    def on_gop(self, progress: Progressed) -> None:
        seconds = progress.frames / progress.fps
        # A worker that replaces a dead one starts again from the first GOP; any encode of a GOP splices with any other.
        if progress.gop is None or progress.index != len(self._gops) or seconds > LONGEST_SECONDS:
            return
        encoded = sum(gop.frames for gop in self._gops) + progress.gop.frames
        if encoded == progress.frames:
            return  # The last one comes with the file, so a clip cannot end before it is stored.
        self._gops.append(progress.gop)
        if not self._clip and stays_ahead(encoded / progress.fps, seconds, time.monotonic() - self._started):
            self._clip = self._admit(progress.frames, progress.fps)
            self._clip_store.unfinished[self._clip.id] = self._gops
        if self._clip:
            self._buffer.add(self._clip, ready_gops=len(self._gops))

    def end(self, *, whole: bool) -> None:
        if self._clip:
            del self._clip_store.unfinished[self._clip.id]
            if not whole:
                self._buffer.drop(self._clip.id)
