"""What a kind of server supplies, so that `RemoteGenerator` can see a job through on it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from streamd.core.values.progress import JobProgress
from streamd.generators.protocol import JobRequest
from streamd.generators.server_http import JOB_ID


@dataclass(frozen=True)
class Completed:
    location: str
    """Of the clip: a path on the server, or a whole address."""
    peak_gpu_megabytes: float | None = None


class RemoteBackend(ABC):
    """One step of a job each. Every fault is raised as JobFailed: an Outage or a LocalFault if it may pass."""

    holds_finished_jobs: ClassVar[bool] = True
    """Whether a job must be cancelled even after its clip is fetched."""
    can_cancel = True
    """False once `mismatch` has found a server whose cancelled jobs run on."""
    refused_steps: int | None = None
    """For a server that cannot be asked: a step count that it refuses if it was launched as its profile says."""

    @abstractmethod
    async def submit(self, request: JobRequest) -> str:
        """Returns the server's id for the job. It is never repeated, because that could start the job twice."""

    @abstractmethod
    async def poll(self, remote_job_id: str) -> Completed | JobProgress:
        """How far the job is, as far as the server says, while it is queued or running."""

    async def wait(self, remote_job_id: str, seconds: float, report: Callable[[JobProgress], None]) -> None:
        """Between two polls. A server that sends news by itself may end the wait early."""
        await asyncio.sleep(seconds)

    @abstractmethod
    async def fetch(self, location: str, destination: Path, max_bytes: int) -> None:
        """Write the clip as a media file. It may be called again after a fault."""

    @abstractmethod
    async def cancel(self, remote_job_id: str) -> bool:
        """Stop the job if it runs, and free what the server holds for it. Returns False to be called again."""

    def could_own(self, remote_job_id: str) -> bool:
        """Whether a stored id has the form of this server's. A generator's name may pass to another kind."""
        return JOB_ID.fullmatch(remote_job_id) is not None

    @abstractmethod
    async def has(self, remote_job_id: str) -> bool:
        """Whether the server still knows a job of an earlier run."""

    @abstractmethod
    async def search(self, request: JobRequest, date: float) -> Sequence[str]:
        """The jobs that may be this request, sent at about that Unix time, likeliest first."""

    async def examine(self) -> list[str]:
        """What the server says is wrong for these settings, each with its fix. It starts no job."""
        return []

    async def mismatch(self) -> str | None:
        """A fault that would spoil its clips or fail every job, with the fix. Each new server is asked."""
        return None

    @abstractmethod
    async def close(self) -> None: ...
