"""Keeps the few seconds that may air next in memory. The rest of the buffer stays on disk."""

import asyncio
import logging

from streamd.core.buffer import Buffer
from streamd.core.clips import Clip
from streamd.core.director import Director
from streamd.core.events import ClipAdded, ClipDropped, ClipGrew, Event
from streamd.core.media import Gop
from streamd.store.clipfile import DamagedClip
from streamd.store.library import Library

log = logging.getLogger(__name__)

GOPS_AHEAD = 3
GOPS_PER_READ = 4


class ReadAhead:
    def __init__(self, director: Director, buffer: Buffer, library: Library) -> None:
        self._director = director
        self._buffer = buffer
        self._library = library
        self._gops: dict[tuple[str, int], Gop] = {}
        self._stale = asyncio.Event()

    def has(self, clip: Clip, gop: int) -> bool:
        return (clip.id, gop) in self._gops

    def get(self, clip: Clip, gop: int) -> Gop:
        return self._gops[clip.id, gop]

    def refresh_soon(self) -> None:
        self._stale.set()

    def on_event(self, event: Event) -> None:
        if isinstance(event, ClipAdded | ClipGrew | ClipDropped):
            self.refresh_soon()

    async def run(self) -> None:
        while True:
            await self._stale.wait()
            self._stale.clear()
            await self.fill()

    async def fill(self) -> None:
        while missing := self._first_missing():
            clip, first = missing
            try:
                gops = await self._library.read(clip, first, GOPS_PER_READ)
            except OSError as error:
                log.error("cannot read clips for now: %s", error.strerror)
                return
            except DamagedClip as error:
                if clip in self._buffer:
                    await self._library.set_aside(clip, str(error))
                    self._buffer.drop(clip.id)
            else:
                self._gops.update(((clip.id, index), gop) for index, gop in enumerate(gops, first))

    def _first_missing(self) -> tuple[Clip, int] | None:
        """Also lets go of what is no longer wanted."""
        places = list(self._director.upcoming())
        reach = range(GOPS_AHEAD + GOPS_PER_READ)
        keep = {(place.clip.id, place.next_gop + step) for place in places for step in reach}
        self._gops = {key: gop for key, gop in self._gops.items() if key in keep}
        for step in range(GOPS_AHEAD):
            for place in places:
                gop, readable = place.next_gop + step, place.ready_gops or len(place.clip.gops)
                if gop < readable and not self.has(place.clip, gop):
                    return place.clip, gop
        return None
