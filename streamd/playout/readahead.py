"""Keeps the few seconds that may air next in memory. The rest of the buffer stays on disk."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from streamd.core.channel import ChannelCore
from streamd.core.clips import Clip
from streamd.core.events import ClipChanged, ClipDropped, Event
from streamd.media.format import Gop
from streamd.store.clipfile import DamagedClip
from streamd.store.clips import ClipStore
from streamd.system.clock import Clock

log = logging.getLogger(__name__)

GOPS_AHEAD = 3
GOPS_PER_READ = 4
MOST_FAILED_READS = 8
"""In one pass, so that a disk which fails every read costs little however many clips there are."""
RETRY_SECONDS = 0.5
MISSING_SECONDS = 600
"""A file that stays missing this long, while others can be read, has been deleted by a person."""


@dataclass(frozen=True)
class _FailedRead:
    clip: Clip
    gop: int
    since: float


class ReadAhead:
    def __init__(self, core: ChannelCore, clip_store: ClipStore, clock: Clock) -> None:
        self._core = core
        self._clock = clock
        self._clip_store = clip_store
        self._gops: dict[tuple[str, int], Gop] = {}
        self._fell_behind: str | None = None
        self._stale = asyncio.Event()
        self._failed: deque[_FailedRead] = deque()
        """One for each clip that is marked unreadable."""
        self._last_retry = self._last_good_read = float("-inf")

    def has(self, clip: Clip, gop: int) -> bool:
        if (clip.id, gop) in self._gops:
            return True
        unfinished = self._clip_store.unfinished(clip)
        return gop < len(unfinished) and not (unfinished[gop].missing_frames and clip.id == self._fell_behind)

    def get(self, clip: Clip, gop: int) -> Callable[[], Gop]:
        """A function that gives the GOP as far as it has been encoded by then."""
        if whole := self._gops.get((clip.id, gop)):
            return lambda: whole
        unfinished = self._clip_store.unfinished(clip)
        return lambda: unfinished[gop]

    def fell_behind(self, clip: Clip) -> None:
        """Air has caught up with the encoder. Another start on a part of a GOP would only stutter."""
        self._fell_behind = clip.id

    def refresh_soon(self) -> None:
        self._stale.set()

    def on_event(self, event: Event) -> None:
        if isinstance(event, ClipChanged | ClipDropped):
            self.refresh_soon()

    async def run(self) -> None:
        while True:
            await self._stale.wait()
            self._stale.clear()
            await self.fill()

    async def fill(self) -> None:
        if self._failed and self._clock.now() >= self._last_retry + RETRY_SECONDS:
            await self._retry(self._failed.popleft())
        failures = 0
        while failures < MOST_FAILED_READS and (missing := self._first_missing()):
            clip, first = missing
            try:
                await self._read(clip, first)
            except OSError as error:
                failures += 1
                if self._core.library.get(clip.id) and not self._failed:
                    log.error("cannot read clips for now: %s; they are kept, and tried again", error.strerror)
                self._core.buffer.mark_unreadable(clip.id, error.strerror or str(error))
                self._failed.append(_FailedRead(clip, first, self._clock.now()))

    async def _retry(self, failed: _FailedRead) -> None:
        """One clip that can be read again is taken as a sign that all can. Any that cannot will be marked again."""
        if not self._core.library.get(failed.clip.id):
            return
        self._last_retry = self._clock.now()
        try:
            await self._read(failed.clip, failed.gop)
        except OSError as error:
            long_gone = isinstance(error, FileNotFoundError) and self._last_good_read > failed.since + MISSING_SECONDS
            if long_gone and await self._clip_store.is_at_home():
                log.warning("the file of clip %s has gone; forgetting the clip", failed.clip.id)
                self._core.takedowns.drop(failed.clip)
            else:
                self._failed.append(failed)
        else:
            log.info("clips can be read again")
            self._failed.clear()
            self._core.buffer.mark_all_readable()

    async def _read(self, clip: Clip, first: int) -> None:
        try:
            gops = await self._clip_store.read(clip, first, GOPS_PER_READ)
        except (DamagedClip, FileNotFoundError) as error:
            if clip.copy_bytes:
                log.warning("the copy of clip %s is damaged or gone; making it again", clip.id)
                self._core.clips.lose_copy(clip.id)
            elif isinstance(error, FileNotFoundError):
                raise
            elif self._core.library.get(clip.id):
                await self._clip_store.set_aside(clip, str(error))
                self._core.takedowns.drop(clip)
        else:
            self._last_good_read = self._clock.now()
            self._gops.update(((clip.id, index), gop) for index, gop in enumerate(gops, first))

    def _first_missing(self) -> tuple[Clip, int] | None:
        """Also lets go of what is no longer wanted."""
        places = self._core.upcoming()
        reach = range(GOPS_AHEAD + GOPS_PER_READ)
        keep = {(place.clip.id, place.next_gop + step) for place in places for step in reach}
        self._gops = {key: gop for key, gop in self._gops.items() if key in keep}
        for step in range(GOPS_AHEAD):
            for place in places:
                gop = place.next_gop + step
                if gop < place.readable_gops and self._is_to_be_read(place.clip, gop):
                    return place.clip, gop
        return None

    def _is_to_be_read(self, clip: Clip, gop: int) -> bool:
        unfinished = self._clip_store.unfinished(clip)[gop : gop + 1]
        return (clip.id, gop) not in self._gops and not any(each.missing_frames for each in unfinished)
