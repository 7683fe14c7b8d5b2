"""Derives a copy from each master that cannot air as it is. No master is ever written again."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from streamd.core.channel import ChannelCore
from streamd.core.clips import Clip
from streamd.core.events import ClipChanged, Event
from streamd.core.values.entry import BlockReason, ClipState, Entry
from streamd.media.caption import Caption
from streamd.media.footage import Footage, MediaFile
from streamd.prepare.attempt import Priority
from streamd.prepare.errors import BadFootage
from streamd.prepare.preparer import Preparer
from streamd.prepare.tasks import Prepared
from streamd.settings.marks import Marks
from streamd.store.clipfile import DamagedClip
from streamd.store.clips import ClipStore
from streamd.system.reports import Reporter

log = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
ATTEMPTS = 3
"""For a sound file that a worker cannot use. It then waits for the next start."""


class Copier(Reporter):
    def __init__(
        self,
        core: ChannelCore,
        preparer: Preparer,
        clip_store: ClipStore,
        marks: Marks,
        original_of: Callable[[Clip], Path | None],
    ) -> None:
        """`original_of` gives the file that a filler clip was made from, which is a better source than its master."""
        self._core = core
        self._preparer = preparer
        self._clip_store = clip_store
        self._marks = marks
        self._original_of = original_of
        self._problem: str | None = None
        self._fresh: dict[str, None] = {}
        self._aired: dict[str, None] = {}
        """Both hold the scenes that wait."""
        self._added = asyncio.Event()
        self._failures: Counter[str] = Counter()

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in filter(self._waits, entries):
            (self._fresh if entry.state is ClipState.FRESH else self._aired)[entry.clip.scene] = None
            self._added.set()

    def on_event(self, event: Event) -> None:
        if isinstance(event, ClipChanged):
            self.add([event.entry])

    def problems(self) -> dict[str, str | None]:
        return {"copying clips": self._problem}

    async def run(self) -> None:
        """Fresh scenes go first. One whose file cannot be read waits, and the others pass it."""
        while await self._added.wait():
            self._added.clear()
            left: list[Entry] = []
            while scenes := self._fresh or self._aired:
                del scenes[scene := next(iter(scenes))]
                left += await self._copy_scene(scene)
            if left:
                await asyncio.sleep(RETRY_SECONDS)
                self.add(left)
            if not self._added.is_set():
                self._problem = None

    def _waits(self, entry: Entry) -> bool:
        """A clip that could not air anyway needs no copy yet."""
        is_the_reason = entry.standing.blocks == {BlockReason.COPY} and not entry.standing.hold
        return is_the_reason and self._failures[entry.clip.id] < ATTEMPTS

    async def _copy_scene(self, scene: str) -> list[Entry]:
        """Its clips come on air together. Returns those that are still to do."""
        library = self._core.library
        made = {entry: await self._copy(entry) for entry in filter(self._waits, library.of_scene(scene))}
        for entry, copy in made.items():
            if entry.state is ClipState.GONE:
                self._clip_store.remove(entry.clip.id)  # The worker has written its copy since.
            elif copy:
                self._clip_store.add_copy(entry.clip, copy.frames, copy.fps, copy.size_bytes)
                self._core.clips.use_copy(entry, copy.frames, copy.fps, copy.size_bytes)
        return list(filter(self._waits, made))

    async def _copy(self, entry: Entry) -> Prepared | None:
        clip, store = entry.clip, self._clip_store
        source = (not self._failures[clip.id] and self._original_of(clip)) or store.path_of(clip.id)
        notice = self._marks.mark(clip.generator, rehearsal=clip.rehearsal) if store.lacks_notice(clip) else ""
        try:
            try:
                return await self._preparer.prepare(
                    Footage(MediaFile(source), clip.title, str(source)),
                    store.copy_path_of(clip),
                    Priority.FRESH if entry.state is ClipState.FRESH else Priority.FILLER,
                    is_copy=True,
                    caption=Caption(notice),
                    spare_seconds=self._core.spare_seconds,
                )
            except BadFootage as error:
                await store.check_master(clip.id)  # A worker cannot tell a failed read from a bad file.
                self._failures[clip.id] += 1
                log.error("cannot make a copy of clip %s: %s; the clip is kept", clip.id, error)
        except DamagedClip as error:
            await store.set_aside(clip, str(error))
            self._core.takedowns.drop(clip)
        except OSError as error:
            if entry.state is not ClipState.GONE:
                if not self._problem:
                    log.error("cannot read clips for now: %s; they are kept, and tried again", error.strerror)
                self._problem = f"cannot read clip {clip.id} to make a copy: {error.strerror}"
        return None
