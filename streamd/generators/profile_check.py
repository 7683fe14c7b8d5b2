"""Finds out whether a server that cannot be asked was launched as its profile says.

A base server takes a distilled model's few steps without a word, and gives a poor picture. A distilled one refuses any
other step count before it does any work.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from enum import StrEnum

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.progress import JobProgress
from streamd.generators.protocol import JobRequest, Progress
from streamd.media.footage import Footage
from streamd.system.files import remove_files

PROMPT = "A grey wall."


class ProfileCheck(StrEnum):
    MATCH = "match"
    MISMATCH = "mismatch"
    UNKNOWN = "unknown"


class Unwatched:
    """The progress of a job that nobody follows, and that no later run takes over."""

    def accepted(self, remote_job_id: str | None = None) -> None:
        pass

    def advanced(self, progress: JobProgress) -> None:
        pass

    def loading(self, step: str) -> None:
        pass

    def paused(self, paused: bool) -> None:
        pass

    def gave_way(self) -> None:
        pass

    def playable(self, footage: Footage) -> None:
        pass

    def rendered(self) -> None:
        pass

    def held_up(self, problem: str | None, seconds: float) -> None:
        pass

    def is_kept(self) -> bool:
        return False


async def refuses(generate: Callable[[JobRequest, Progress], Awaitable[Footage]], steps: int) -> bool:
    """Raises JobFailed if the request fails for any other reason."""
    try:
        footage = await generate(JobRequest(secrets.token_hex(8), PROMPT, PROMPT, 0, steps=steps), Unwatched())
    except JobFailed as failure:
        if failure.reason is FailureReason.REFUSED:
            return True
        raise
    await asyncio.to_thread(remove_files, footage.spooled)
    return False
