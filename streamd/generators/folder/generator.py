"""The `folder` generator: each video file in a folder, once."""

from collections import deque
from pathlib import Path

from streamd.core.jobs.failures import FailureReason, JobFailed
from streamd.core.jobs.generator_state import GeneratorSpec
from streamd.generators.folder.watch import VideoFile, watch
from streamd.generators.protocol import Announce, JobRequest, Progress
from streamd.media.footage import Footage, MediaFile
from streamd.settings.generators import FolderSettings
from streamd.store.clips import ClipStore

ASSUMED_CLIP_SECONDS = 5.0
ABSENT_FILES_REMEMBERED = 10_000
"""A share that is unmounted for a while looks empty; its files must not come back as fresh."""


class FolderGenerator:
    def __init__(self, name: str, settings: FolderSettings, clip_store: ClipStore, state_dir: Path) -> None:
        self.spec = GeneratorSpec(name, ASSUMED_CLIP_SECONDS, takes_prompts=False)
        self._settings = settings
        self._clip_store = clip_store
        self._state_dir = state_dir
        self._taken: set[str] = set()
        self._waiting: deque[VideoFile] = deque()
        self._problem: str | None = None
        self._announce: Announce = lambda has_work, problem: None

    async def run(self, announce: Announce) -> None:
        self._announce = announce
        self._taken = {key for key in await self._clip_store.seen_files() if key.startswith(f"{self._settings.path}/")}
        async for listing in watch(self._settings.path, self._state_dir):
            self._problem = listing.problem
            self._waiting = deque(file for file in listing.settled if file.key not in self._taken)
            absent = self._taken - listing.present
            if listing.present and len(absent) > ABSENT_FILES_REMEMBERED:
                self._taken -= absent
                self._clip_store.forget_files(absent)
            announce(bool(self._waiting), self._problem)

    async def generate(self, request: JobRequest, progress: Progress) -> Footage:
        if not self._waiting:
            raise JobFailed(FailureReason.LOST, "the file went away before it could be read")
        file = self._waiting.popleft()
        self._taken.add(file.key)
        self._announce(bool(self._waiting), self._problem)
        return Footage(
            MediaFile(file.path, self._settings.untagged_matrix), file.title, file.label, source_key=file.key
        )
