"""The `folder` generator: each video file in a folder, once."""

import asyncio
from functools import partial

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.spec import GeneratorSpec
from streamd.generators.context import GeneratorContext
from streamd.generators.folder.file import FolderFile, fingerprint
from streamd.generators.folder.patterns import Patterns
from streamd.generators.folder.queue import FileQueue
from streamd.generators.folder.scan import Selection
from streamd.generators.folder.watch import VIDEO_SUFFIXES, watch
from streamd.generators.protocol import Announce, JobRequest, Progress
from streamd.media.footage import Footage, MediaFile
from streamd.prepare.errors import ReadFailed
from streamd.settings.generators.local import FolderSettings
from streamd.store.seen_files import SeenFiles

ASSUMED_CLIP_SECONDS = 5.0
ABSENT_FILES_REMEMBERED = 10_000
"""A share that is unmounted for a while looks empty; its files must not come back as fresh."""


class FolderGenerator:
    def __init__(self, name: str, settings: FolderSettings, context: GeneratorContext) -> None:
        assert context.state
        self.spec = GeneratorSpec(name, ASSUMED_CLIP_SECONDS, takes_prompts=settings.takes_prompts)
        self._settings = settings
        self._seen_files = SeenFiles(context.state.database)
        self._state_dir = context.state.directory
        self._clock = context.clock
        self._taken: set[str] = set()
        self._queue = FileQueue(context.clock)
        self._announce: Announce = lambda has_work, problem: None

    async def run(self, announce: Announce) -> None:
        self._announce = announce
        settings, prefix = self._settings, f"{self._settings.path}/"
        self._taken = {key for key in await self._seen_files.load() if key.startswith(prefix)}
        selection = Selection(VIDEO_SUFFIXES, Patterns(settings.include), Patterns(settings.exclude))
        async for listing in watch(settings.path, self._state_dir, self._clock, selection):
            self._queue.update(listing, self._taken)
            absent = self._taken - listing.present
            if listing.present and listing.trustworthy and len(absent) > ABSENT_FILES_REMEMBERED:
                self._taken -= absent
                self._seen_files.forget(absent)
            announce(bool(self._queue), self._queue.problem)

    async def generate(self, request: JobRequest, progress: Progress) -> Footage:
        if not self._queue:
            raise JobFailed(FailureReason.LOST, "the file went away before it could be read")
        file = self._queue.pop()
        self._taken.add(file.key)
        self._announce(bool(self._queue), self._queue.problem)
        try:
            content = await asyncio.to_thread(fingerprint, file.path)
        except OSError as error:
            self._finished(file, failure := ReadFailed.of(error))
            raise JobFailed(FailureReason.BAD_OUTPUT, f"its clip cannot be used: {failure}") from error
        source, finished = MediaFile(file.path, self._settings.untagged_matrix), partial(self._finished, file)
        return Footage(source, file.title, file.label, source_key=file.key, content=content, on_outcome=finished)

    def _finished(self, file: FolderFile, error: Exception | None) -> None:
        self._queue.finished(file, error)
        if isinstance(error, ReadFailed):
            self._taken.discard(file.key)
