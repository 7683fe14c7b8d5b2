"""The `folder` generator: each video file in a folder, once."""

from collections import deque

from streamd.core.jobs.failures import FailureReason, JobFailed
from streamd.core.jobs.spec import GeneratorSpec
from streamd.generators.context import GeneratorContext
from streamd.generators.folder.watch import FolderFile, watch
from streamd.generators.protocol import Announce, JobRequest, Progress
from streamd.media.footage import Footage, MediaFile
from streamd.settings.generators import FolderSettings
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
        self._untaken: deque[FolderFile] = deque()
        self._problem: str | None = None
        self._announce: Announce = lambda has_work, problem: None

    async def run(self, announce: Announce) -> None:
        self._announce = announce
        self._taken = {key for key in await self._seen_files.load() if key.startswith(f"{self._settings.path}/")}
        async for listing in watch(self._settings.path, self._state_dir, self._clock):
            self._problem = listing.problem
            self._untaken = deque(file for file in listing.settled if file.key not in self._taken)
            absent = self._taken - listing.present
            if listing.present and len(absent) > ABSENT_FILES_REMEMBERED:
                self._taken -= absent
                self._seen_files.forget(absent)
            announce(bool(self._untaken), self._problem)

    async def generate(self, request: JobRequest, progress: Progress) -> Footage:
        if not self._untaken:
            raise JobFailed(FailureReason.LOST, "the file went away before it could be read")
        file = self._untaken.popleft()
        self._taken.add(file.key)
        self._announce(bool(self._untaken), self._problem)
        return Footage(
            MediaFile(file.path, self._settings.untagged_matrix), file.title, file.label, source_key=file.key
        )
