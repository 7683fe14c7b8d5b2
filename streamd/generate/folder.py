"""The `folder` generator: each video file in a folder, once."""

from collections import deque
from pathlib import Path

from streamd.config_generators import FolderSettings
from streamd.core.failures import JobFailed, Reason
from streamd.core.footage import Footage, MediaFile
from streamd.core.health import GeneratorSpec
from streamd.generate.protocol import Announce, Brief, Progress
from streamd.generate.watch import VideoFile, watch
from streamd.store.library import Library

ASSUMED_CLIP_SECONDS = 5.0
ABSENT_FILES_REMEMBERED = 10_000
"""A share that is unmounted for a while looks empty; its files must not come back as fresh."""


class FolderGenerator:
    def __init__(self, name: str, settings: FolderSettings, library: Library, state_dir: Path) -> None:
        self.spec = GeneratorSpec(name, ASSUMED_CLIP_SECONDS, takes_prompts=False)
        self._settings = settings
        self._library = library
        self._state_dir = state_dir
        self._taken: set[str] = set()
        self._waiting: deque[VideoFile] = deque()
        self._problem: str | None = None
        self._announce: Announce = lambda has_work, problem: None

    async def run(self, announce: Announce) -> None:
        self._announce = announce
        self._taken = {key for key in await self._library.seen_files() if key.startswith(f"{self._settings.path}/")}
        async for listing in watch(self._settings.path, self._state_dir):
            self._problem = listing.problem
            self._waiting = deque(file for file in listing.settled if file.key not in self._taken)
            absent = self._taken - listing.present
            if listing.present and len(absent) > ABSENT_FILES_REMEMBERED:
                self._taken -= absent
                self._library.forget_files(absent)
            announce(bool(self._waiting), self._problem)

    async def generate(self, brief: Brief, progress: Progress) -> Footage:
        if not self._waiting:
            raise JobFailed(Reason.LOST, "the file went away before it could be read")
        file = self._waiting.popleft()
        self._taken.add(file.key)
        self._announce(bool(self._waiting), self._problem)
        return Footage(
            MediaFile(file.path, self._settings.untagged_matrix), file.title, file.label, source_key=file.key
        )
