"""Which of a folder's files to prepare next, and what becomes of one that fails."""

import logging
from collections import deque
from collections.abc import Container
from dataclasses import dataclass

from streamd.generators.folder.file import FolderFile
from streamd.generators.folder.watch import Listing
from streamd.prepare.errors import ReadFailed
from streamd.system.clock import Clock

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 2.0, 30.0


@dataclass(frozen=True)
class _Retry:
    problem: str
    delay: float
    due: float


class FileQueue:
    """Everything that it remembers is about a file that is in the folder, and so is bounded."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._listing = Listing()
        self._waiting: deque[FolderFile] = deque()
        self._refused: set[str] = set()
        self._retries: dict[str, _Retry] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting)

    @property
    def problem(self) -> str | None:
        return self._listing.problem or next((retry.problem for retry in self._retries.values()), None)

    def update(self, listing: Listing, taken: Container[str]) -> None:
        self._listing, now = listing, self._clock.now()
        if listing.trustworthy:
            self._refused &= listing.present
            self._retries = {key: retry for key, retry in self._retries.items() if key in listing.present}
        held = self._refused | {key for key, retry in self._retries.items() if retry.due > now}
        # If the copy with sound is refused, the silent video airs after all.
        held |= {silent for silent, with_sound in listing.replaced.items() if with_sound not in self._refused}
        self._waiting = deque(file for file in listing.settled if file.key not in taken and file.key not in held)

    def pop(self) -> FolderFile:
        return self._waiting.popleft()

    def finished(self, file: FolderFile, error: Exception | None) -> None:
        """A file that was only not read is tried again, with backoff. One that was refused waits until it changes."""
        earlier = self._retries.pop(file.key, None)
        if not isinstance(error, ReadFailed):
            self._refused.update([file.key] if error else [])
            return
        if not earlier:
            log.warning("%s: %s; it will be tried again", file.label, error)
        delay = min(2 * earlier.delay, LONGEST_RETRY_SECONDS) if earlier else FIRST_RETRY_SECONDS
        problem = f"{file.label} waits, since {error}"
        self._retries[file.key] = _Retry(problem, delay, self._clock.now() + delay)
