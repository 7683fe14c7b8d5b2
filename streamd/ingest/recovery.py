"""Takes back in the clip files that the database has no record of, as after the restore of an older backup."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterable

from streamd.core.channel import ChannelCore
from streamd.ingest.admission import Admission
from streamd.store.clip_records import StoredClip
from streamd.store.clips import ClipStore
from streamd.store.database import DatabaseFailed
from streamd.system.clock import Clock
from streamd.system.reports import Reporter

log = logging.getLogger(__name__)

AT_THE_START = 200
"""More than this are taken in once the channel is on air, since each file has to be opened."""
AT_ONCE = 50
RETRY_SECONDS = 2


class Recovery(Reporter):
    def __init__(self, clip_store: ClipStore, admission: Admission, core: ChannelCore, clock: Clock) -> None:
        self._clip_store = clip_store
        self._admission = admission
        self._core = core
        self._clock = clock
        self._waiting: deque[str] = deque()
        self._stuck = False

    async def restore(self, unrecorded: Iterable[str]) -> list[StoredClip]:
        """`unrecorded` are ids, oldest first. Returns the clips that are taken in at once."""
        if not (ids := list(unrecorded)):
            return []
        log.warning("the database has no record of %d clip files; taking them back in as reruns", len(ids))
        # The newest, because the jobs and prompts of the last run may be waiting for those.
        found, unreadable = await self._clip_store.take_back(ids[-AT_THE_START:])
        self._waiting = deque([*ids[:-AT_THE_START], *unreadable])
        return found

    async def take(self, ids: list[str]) -> list[str]:
        """On air. Returns the ids that cannot be read for now. Raises DatabaseFailed."""
        library = self._core.library
        found, unreadable = await self._clip_store.take_back([each for each in ids if not library.get(each)])
        for stored in (stored for stored in found if stored.clip.filler):
            self._clip_store.remove(stored.clip.id)  # By now it is being made again from its folder.
        new = (stored for stored in found if not (stored.clip.filler or library.get(stored.clip.id)))
        self._core.clips.take_back(self._admission.entries_of(new, from_files=True), self._clock.now())
        return unreadable

    async def run(self) -> None:
        while self._waiting:
            ids = [self._waiting.popleft() for _ in range(min(AT_ONCE, len(self._waiting)))]
            try:
                unreadable = await self.take(ids)
            except DatabaseFailed:
                unreadable = ids
            self._waiting += unreadable
            self._stuck = len(unreadable) == len(ids)
            if self._stuck:
                await asyncio.sleep(RETRY_SECONDS)
            elif not self._waiting:
                log.info("every clip file has a record again")

    def problems(self) -> dict[str, str | None]:
        problem = f"cannot read {len(self._waiting)} clip files that have no record; check the clips folder"
        return {"recovering clips": problem if self._stuck else None}
