"""Which clips viewers may share or watch again, and the cache of their files."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal

from streamd.core.channel import ChannelCore
from streamd.core.clips import Clip
from streamd.core.events import ClipChanged, ClipDropped, Event, SettingsChanged
from streamd.core.refusals import RefusalReason, Refused
from streamd.prepare.export import export_clip
from streamd.prepare.tasks import Recipe
from streamd.settings.live import LiveSettings
from streamd.settings.marks import Marks
from streamd.settings.sections import MEGABYTE
from streamd.store.clips import ClipStore
from streamd.store.layout import OWN_NAME, SHARED_FOLDER
from streamd.system.files import remove_files
from streamd.system.helper import Helper, HelperFailed
from streamd.system.reports import Metric, Reporter, counter, gauge
from streamd.system.tasks import BackgroundTasks

log = logging.getLogger(__name__)

MOST_WAITING = 16
RETRY_SECONDS = 5
Suffix = Literal["mp4", "jpg"]


class SharedClips(Reporter):
    def __init__(
        self,
        core: ChannelCore,
        live: LiveSettings,
        marks: Marks,
        recipe: Recipe,
        clip_store: ClipStore,
        state_dir: Path,
    ) -> None:
        self._core = core
        self._live = live
        self._marks = marks
        self._recipe = recipe
        self._clip_store = clip_store
        self._folder = state_dir / SHARED_FOLDER
        self._sizes: OrderedDict[str, int] = OrderedDict()
        """Of the cached clips, the least recently asked for first."""
        self._bytes = 0
        self._made = 0
        self._failing = False
        self._making: dict[str, asyncio.Task[bool]] = {}
        self._disk = asyncio.Lock()
        """So that a clip's old files are deleted before its new ones are written."""
        self._helper = Helper(export_clip, seconds=120, most_waiting=1)
        self._tasks = BackgroundTasks()

    def on_event(self, event: Event) -> None:
        match event:
            case ClipDropped(clip):
                self._evict(clip.id)
            case ClipChanged(entry, _, after) if after.blocks:
                self._evict(entry.clip.id)
            case SettingsChanged():
                self._trim()

    async def run(self) -> None:
        async with self._disk:
            self._sizes, self._bytes = OrderedDict(), 0
            # The last run's files may be of clips that have gone since, or of another picture format.
            await asyncio.to_thread(remove_files, (f for f in self._folder.glob("*") if OWN_NAME.fullmatch(f.name)))
        async with asyncio.TaskGroup() as group:
            group.create_task(self._helper.run())
            group.create_task(self._tasks.run())

    def clip(self, clip_id: str, *, for_sender: bool = False) -> Clip:
        """Filler is the operator's own footage, which may not be theirs to give away."""
        clip = self._core.clips.rerun(clip_id) if for_sender or self._live.current.audience.sharing else None
        if not clip or clip.filler:
            raise Refused(RefusalReason.NOT_FOUND, "there is no such clip, or it is no longer kept")
        return clip

    def will_be_shared(self, clip_id: str) -> bool:
        """Whether it only has to air to its end."""
        entry, settings = self._core.library.get(clip_id), self._live.current
        is_airing = entry and entry.plays and entry.may_air and not entry.finished
        return bool(is_airing and settings.audience.sharing and settings.buffer.rerun_megabytes)

    async def file(self, clip_id: str, suffix: Suffix, *, for_sender: bool = False) -> Path:
        require = partial(self.clip, clip_id, for_sender=for_sender)
        clip, path = require(), self._folder / f"{clip_id}.{suffix}"
        if clip_id in self._sizes and not await asyncio.to_thread(path.exists):
            self._evict(clip_id)  # Somebody has emptied the folder.
        if clip_id not in self._sizes:
            if clip_id not in self._making and len(self._making) < MOST_WAITING:
                self._making[clip_id] = self._tasks.start(self._make(clip))
            is_made = clip_id in self._making and await asyncio.shield(self._making[clip_id])
            require()
            if not (is_made and clip_id in self._sizes):
                raise Refused(RefusalReason.UNAVAILABLE, "the clip cannot be had just now; try again", RETRY_SECONDS)
        require()
        self._sizes.move_to_end(clip_id)
        return path

    def metrics(self, now: float) -> Iterator[Metric]:
        yield gauge("shared_cache_bytes", "The size of the files that are kept for sharing.", self._bytes)
        yield counter("shared_clips_made", "Clips that were made into files for sharing.", self._made)

    async def _make(self, clip: Clip) -> bool:
        tags = {"title": clip.title, "comment": self._marks.mark(clip.generator, rehearsal=clip.rehearsal)}
        # Sharing that was switched on live has given no clip a copy with the notice yet.
        is_bare = self._marks.is_missing_from(clip) and not self._clip_store.lacks_notice(clip)
        source, to_mark = self._clip_store.air_path_of(clip), self._recipe if is_bare else None
        try:
            async with self._disk:
                size = await self._helper.call(source, *self._files(clip.id), tags, to_mark)
        except HelperFailed as error:
            if not self._failing:
                log.warning("cannot make clip %s into a file for sharing: %s", clip.id, error)
            self._failing = True
            return False
        finally:
            del self._making[clip.id]
        self._sizes[clip.id], self._bytes, self._made, self._failing = size, self._bytes + size, self._made + 1, False
        if not self._core.clips.rerun(clip.id):
            self._evict(clip.id)
        self._trim()
        return True

    def _trim(self) -> None:
        """The newest stays whatever its size, because somebody is about to fetch it."""
        while len(self._sizes) > 1 and self._bytes > self._live.current.audience.sharing_megabytes * MEGABYTE:
            self._evict(next(iter(self._sizes)))

    def _evict(self, clip_id: str) -> None:
        if clip_id in self._sizes:
            self._bytes -= self._sizes.pop(clip_id)
            self._tasks.start(self._delete(clip_id))

    async def _delete(self, clip_id: str) -> None:
        async with self._disk:
            await asyncio.to_thread(remove_files, self._files(clip_id))

    def _files(self, clip_id: str) -> tuple[Path, Path]:
        return self._folder / f"{clip_id}.mp4", self._folder / f"{clip_id}.jpg"
