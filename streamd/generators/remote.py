"""The life of a job on a server: submit, poll, fetch, cancel, and resume after a restart.

A kind of server supplies only a `RemoteBackend`. Retries, spooling and cleaning up are the same for all of them.
"""

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from tenacity import AsyncRetrying, retry_if_exception, retry_if_result, wait_exponential, wait_fixed

from streamd.core.jobs.failures import FailureReason, JobFailed
from streamd.core.jobs.spec import COLD_DEADLINE_SECONDS, GeneratorSpec
from streamd.generators.context import GeneratorContext
from streamd.generators.protocol import Announce, JobRequest, Progress, ResumedJob
from streamd.media.footage import Footage, MediaFile
from streamd.system.files import remove_files

T = TypeVar("T")

OUTAGE_GRACE_SECONDS = 3.0
"""With a tenth of the job's age on top: a break in the network should not throw away minutes of GPU time."""
CANCEL_WAIT_SECONDS = 2.0
CANCEL_TIMEOUT_SECONDS = 60.0
MOST_PENDING_CANCELS = 100
_OUTAGE_PAUSE = wait_fixed(0.25)
_CANCEL_BACKOFF = wait_exponential(0.25, max=30)


@dataclass(frozen=True)
class Completed:
    peak_gpu_megabytes: float | None = None


class RemoteBackend(Protocol):
    """One request for each step. Every fault is raised as JobFailed, with its reason."""

    async def submit(self, request: JobRequest) -> str:
        """Returns the server's id for the job. It is never repeated, because that could start the job twice."""

    async def poll(self, remote_job_id: str) -> Completed | None:
        """None while the job is queued or running."""

    async def fetch(self, remote_job_id: str, destination: Path, max_bytes: int) -> None:
        """Write the clip as a media file. It may be called again after a lost connection."""

    async def cancel(self, remote_job_id: str) -> bool:
        """Stop the job if it runs, and free what the server holds for it. Returns False to be called again."""

    async def has(self, remote_job_id: str) -> bool:
        """Whether the server still knows a job of an earlier run."""

    async def search(self, request: JobRequest, date: float) -> Sequence[str]:
        """The jobs that may be this request, sent at about that Unix time. Empty if the server cannot list jobs."""

    async def close(self) -> None: ...


class RemoteGenerator:
    def __init__(self, spec: GeneratorSpec, backend: RemoteBackend, context: GeneratorContext) -> None:
        self.spec = spec
        self._backend = backend
        self._clock = context.clock
        self._spool = context.spool
        self._max_bytes = context.limits.max_clip_bytes
        self._cancels: list[asyncio.Task[None]] = []
        self._resumed_ids: deque[str] = deque(maxlen=256)
        """So that two resumed jobs with the same prompt do not take the same job on the server."""

    async def run(self, announce: Announce) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            if self._cancels:
                await asyncio.wait(self._cancels, timeout=CANCEL_WAIT_SECONDS)
            for cancel in self._cancels:
                cancel.cancel()
            await self._backend.close()

    async def generate(self, request: JobRequest, progress: Progress) -> Footage:
        started = self._clock.now()
        destination = self._spool / f"{request.job_id}.mp4"
        unfinished = destination.with_suffix(".part")
        if resumed := request.resumed:
            self._resumed_ids.extend(filter(None, [resumed.remote_job_id]))
            if await asyncio.to_thread(destination.exists):
                self._cancel_resumed(resumed)
                return self._footage(request, resumed.remote_job_id or request.job_id, destination, Completed())
        # The submission runs on if we are cancelled, because only its answer names the job that has to be stopped.
        submission = asyncio.create_task(self._resume_or_submit(request))
        try:
            remote_job_id = await asyncio.shield(submission)
            progress.accepted(remote_job_id)
            completed = await self._completion(remote_job_id, started)
            progress.rendered()
            await self._despite_outages(
                partial(self._backend.fetch, remote_job_id, unfinished, self._max_bytes), started
            )
            await asyncio.to_thread(unfinished.rename, destination)  # So a restart can tell that it is whole.
        except BaseException:
            # Waiting a moment means that the job is off the GPU before the next one is sent.
            await asyncio.wait([self._cancel_soon(submission)], timeout=CANCEL_WAIT_SECONDS)
            await asyncio.to_thread(remove_files, [unfinished])
            raise
        self._cancel_soon(submission)
        return self._footage(request, remote_job_id, destination, completed)

    async def _resume_or_submit(self, request: JobRequest) -> str:
        if resumed := request.resumed:
            started = max(self._clock.moment_of(resumed.date), self._clock.now() - COLD_DEADLINE_SECONDS)
            try:
                if found := await self._despite_outages(partial(self._find, request, resumed), started):
                    return found
            except JobFailed:
                self._cancel_resumed(resumed)
                raise
        return await self._backend.submit(request)

    async def _find(self, request: JobRequest, resumed: ResumedJob) -> str | None:
        """The job that an earlier run left on the server, if it is still there."""
        if resumed.remote_job_id:
            return resumed.remote_job_id if await self._backend.has(resumed.remote_job_id) else None
        # That run died before it had stored the server's answer, if it got as far as submitting.
        for candidate in await self._backend.search(request, resumed.date):
            if candidate not in self._resumed_ids:
                self._resumed_ids.append(candidate)
                return candidate
        return None

    async def _completion(self, remote_job_id: str, started: float) -> Completed:
        while True:
            if completed := await self._despite_outages(partial(self._backend.poll, remote_job_id), started):
                return completed
            # The GPU idles from a job's end to our next poll. This keeps that to about half a percent of a job.
            await asyncio.sleep(min(max((self._clock.now() - started) / 200, 0.04), 1))

    def _footage(self, request: JobRequest, remote_job_id: str, path: Path, completed: Completed) -> Footage:
        label = f"job {remote_job_id} of {self.spec.name}"
        return Footage(MediaFile(path), request.idea, label, (path,), peak_gpu_megabytes=completed.peak_gpu_megabytes)

    def _cancel_resumed(self, resumed: ResumedJob) -> None:
        if resumed.remote_job_id:
            self._cancel_soon(asyncio.create_task(asyncio.sleep(0, resumed.remote_job_id)))

    def _cancel_soon(self, submission: asyncio.Task[str]) -> asyncio.Task[None]:
        self._cancels = [cancel for cancel in self._cancels if not cancel.done()]
        if len(self._cancels) >= MOST_PENDING_CANCELS:
            self._cancels.pop(0).cancel()
        self._cancels.append(asyncio.create_task(self._cancel(submission)))
        return self._cancels[-1]

    async def _cancel(self, submission: asyncio.Task[str]) -> None:
        """A server may collect nothing by itself, so this retries with backoff until the job is gone."""

        async def is_still_there(remote_job_id: str) -> bool:
            with contextlib.suppress(TimeoutError, JobFailed):
                async with asyncio.timeout(CANCEL_TIMEOUT_SECONDS):
                    return not await self._backend.cancel(remote_job_id)
            return True

        with contextlib.suppress(JobFailed):
            await AsyncRetrying(wait=_CANCEL_BACKOFF, retry=retry_if_result(bool))(is_still_there, await submission)

    async def _despite_outages(self, call: Callable[[], Awaitable[T]], job_started: float) -> T:
        """Retries a lost connection, for longer the older the job is."""
        give_up_at: float | None = None

        def is_worth_retrying(error: BaseException) -> bool:
            nonlocal give_up_at
            now = self._clock.now()
            give_up_at = give_up_at or now + OUTAGE_GRACE_SECONDS + (now - job_started) / 10
            return isinstance(error, JobFailed) and error.reason is FailureReason.CONNECTION and now < give_up_at

        return await AsyncRetrying(wait=_OUTAGE_PAUSE, retry=retry_if_exception(is_worth_retrying))(call)
