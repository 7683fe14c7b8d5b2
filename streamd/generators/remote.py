"""The life of a job on a server: submit, poll, fetch, cancel, and resume after a restart.

A kind of server supplies only a `RemoteBackend`. Retries, spooling and cleaning up are the same for all of them.
"""

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from tenacity import AsyncRetrying, retry_if_result, wait_exponential

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.spec import COLD_DEADLINE_SECONDS, GeneratorSpec
from streamd.generators.backend import Completed, RemoteBackend
from streamd.generators.context import GeneratorContext
from streamd.generators.outages import RetryPolicy, Unanswered, saving
from streamd.generators.polling import PollSchedule
from streamd.generators.profile_check import refuses
from streamd.generators.protocol import Announce, Generator, JobRequest, Progress, ResumedJob
from streamd.generators.server_http import LOST
from streamd.media.footage import Footage, MediaFile
from streamd.system.files import remove_files

CANCEL_WAIT_SECONDS = 2.0
CANCEL_TIMEOUT_SECONDS = 60.0
MOST_PENDING_CANCELS = 100
MISMATCH_REST_SECONDS = 300.0
"""Each look at such a server costs a whole job."""
_CANCEL_BACKOFF = wait_exponential(0.25, max=30)


class RemoteGenerator:
    def __init__(self, spec: GeneratorSpec, backend: RemoteBackend, context: GeneratorContext) -> None:
        self.spec = spec
        self._backend = backend
        self._clock = context.clock
        self._spool = context.spool
        self._max_bytes = context.limits.max_clip_bytes
        self._schedules = {size: PollSchedule(always_often=context.measuring) for size in (None, *spec.sizes)}
        self._is_measuring = context.measuring
        self._is_verified = False
        self._verifying = asyncio.Lock()
        self._running = asyncio.Event()
        self._cancels: list[asyncio.Task[None]] = []
        self._submissions: set[asyncio.Future[str]] = set()
        """Those whose answer has not come."""
        self._claimed_ids: deque[str] = deque(maxlen=256)
        """So that a search does not find the job of another order with the same prompt."""

    async def run(self, announce: Announce) -> None:
        self._running.set()
        try:
            await asyncio.Event().wait()
        finally:
            if self._cancels:
                await asyncio.wait(self._cancels, timeout=CANCEL_WAIT_SECONDS)
            for cancel in self._cancels:
                cancel.cancel()
            await self.close()

    async def generate(self, request: JobRequest, progress: Progress) -> Footage:
        try:
            if not (request.resumed or self._is_measuring):  # A probe verifies the server itself.
                await self._verify()
            return await self._see_through(request, progress)
        except JobFailed as failure:
            if failure.reason.is_an_outage:
                self._is_verified = False  # It may come back with another model.
            raise

    async def _verify(self) -> None:
        """A server that does not match its profile counts as unavailable, so that prompts wait for it to be mended."""
        async with self._verifying:
            if self._is_verified:
                return
            if fault := await self._backend.mismatch():
                raise JobFailed(FailureReason.UNAVAILABLE, fault, unbilled=True)
            if (steps := self._backend.refused_steps) and await self._accepts(steps):
                cause = f"the server does not match its profile, which would refuse {steps} steps"
                fix = 'launch it for that profile, or set profile = "h3"'
                raise JobFailed(FailureReason.UNAVAILABLE, f"{cause}; {fix}", MISMATCH_REST_SECONDS)
            self.spec = replace(self.spec, can_cancel=self._backend.can_cancel)
            self._is_verified = True

    async def _accepts(self, steps: int) -> bool:
        try:
            return not await refuses(self._see_through, steps)
        except JobFailed as failure:
            if failure.reason.is_an_outage:
                raise
            return False  # That proves nothing, and a refusal in new words must not keep a channel dark.

    async def _see_through(self, request: JobRequest, progress: Progress) -> Footage:
        started, resumed = self._clock.now(), request.resumed
        patiently = RetryPolicy(self._clock, self._start_of(resumed) if resumed else started, progress)
        destination = self._spool / f"{request.job_id}.mp4"
        found = None
        if resumed:
            self._claimed_ids.extend(filter(None, [resumed.remote_job_id]))
            try:
                if await patiently(partial(_is_spooled, destination)):
                    self.discard(request)
                    return self._footage(request, resumed.remote_job_id or request.job_id, destination, None)
                found = await patiently(partial(self._find, request, resumed))
                if self.spec.price and not found:  # Its charge covers one job, so another needs the budget's leave.
                    raise JobFailed(FailureReason.LOST, LOST)
            except BaseException as error:
                if not _is_kept(error, progress):
                    self.discard(request)
                raise
        # The submission runs on if we are cancelled, because only its answer names the job to stop or to come back to.
        submission = asyncio.create_task(self._submit(request, found))
        try:
            remote_job_id = await asyncio.shield(submission)
            progress.accepted(remote_job_id)
            completed = await self._completion(remote_job_id, None if found else started, patiently, request, progress)
            progress.rendered()
            await patiently(partial(self._download, completed.location, destination))
        except BaseException as error:
            if _is_kept(error, progress):
                await _leave_running(submission, progress)
            else:  # Waiting a moment means that the job is off the GPU before the next one is sent.
                await asyncio.wait([self._cancel_soon(submission)], timeout=CANCEL_WAIT_SECONDS)
            raise
        if self._backend.holds_finished_jobs:
            self._cancel_soon(submission)
        return self._footage(request, remote_job_id, destination, completed.peak_gpu_megabytes)

    async def examine(self) -> list[str]:
        """What the server says is wrong for these settings, each with its fix. Raises JobFailed if it does not say."""
        return await self._backend.examine()

    async def close(self) -> None:
        await self._backend.close()

    def discard(self, request: JobRequest) -> None:
        """Stop and delete, in the background, what an earlier run left on the server for this request."""

        async def left(resumed: ResumedJob) -> str | None:
            if resumed.remote_job_id:
                return resumed.remote_job_id if self._backend.could_own(resumed.remote_job_id) else None
            await self._running.wait()  # By then the jobs that go on have claimed their ids.
            return await RetryPolicy(self._clock, self._start_of(resumed))(partial(self._find, request, resumed))

        if request.resumed:
            self._cancel_soon(asyncio.create_task(left(request.resumed)))

    def _start_of(self, resumed: ResumedJob) -> float:
        return max(self._clock.moment_of(resumed.date), self._clock.now() - COLD_DEADLINE_SECONDS)

    async def _submit(self, request: JobRequest, found: str | None) -> str:
        sent = ResumedJob(self._clock.date(), None)
        try:
            return found or await self._send(request)
        except Unanswered:
            # The server may have taken the job, and a second one would cost its GPU time again.
            if found := await RetryPolicy(self._clock, self._clock.now())(partial(self._find, request, sent)):
                return found
            raise

    async def _send(self, request: JobRequest) -> str:
        self._submissions.add(answered := asyncio.get_running_loop().create_future())
        try:
            self._claimed_ids.append(remote_job_id := await self._backend.submit(request))
            return remote_job_id
        finally:
            self._submissions.remove(answered)
            answered.cancel()

    async def _find(self, request: JobRequest, resumed: ResumedJob) -> str | None:
        """The job that an earlier run left on the server, if it is still there."""
        if known := resumed.remote_job_id:
            return known if self._backend.could_own(known) and await self._backend.has(known) else None
        # That run ended before it had stored the server's answer, if it got as far as submitting.
        candidates = await self._backend.search(request, resumed.date)
        if candidates and self._submissions:  # The list may hold a job whose id has yet to reach us.
            await asyncio.wait(self._submissions)
        for candidate in candidates:
            if candidate not in self._claimed_ids:
                self._claimed_ids.append(candidate)
                return candidate
        return None

    async def _completion(
        self, remote_job_id: str, started: float | None, patiently: RetryPolicy, request: JobRequest, progress: Progress
    ) -> Completed:
        """`started` is None for the job of an earlier run, whose length says nothing about the next."""
        schedule = self._schedules[request.size]
        since, age = self._clock.now() if started is None else started, 0.0
        while not isinstance(state := await patiently(partial(self._backend.poll, remote_job_id)), Completed):
            progress.advanced(state)
            age = self._clock.now() - since
            pause = schedule.pause(age, awaited=request.awaited)
            await self._backend.wait(remote_job_id, pause, progress.advanced)
        if started is not None:
            schedule.record(age, self._clock.now() - started)
        return state

    async def _download(self, location: str, destination: Path) -> None:
        unfinished = destination.with_suffix(".part")
        try:
            await self._backend.fetch(location, unfinished, self._max_bytes)
            with saving():
                await asyncio.to_thread(unfinished.rename, destination)  # So a restart can tell that it is whole.
        except BaseException:
            await asyncio.to_thread(remove_files, [unfinished])
            raise

    def _footage(self, request: JobRequest, remote_job_id: str, path: Path, peak: float | None) -> Footage:
        label = f"job {remote_job_id.split()[0]} of {self.spec.name}"
        return Footage(MediaFile(path), request.idea, label, (path,), peak_gpu_megabytes=peak)

    def _cancel_soon(self, submission: Awaitable[str | None]) -> asyncio.Task[None]:
        self._cancels = [cancel for cancel in self._cancels if not cancel.done()]
        if len(self._cancels) >= MOST_PENDING_CANCELS:
            self._cancels.pop(0).cancel()
        self._cancels.append(asyncio.create_task(self._cancel(submission)))
        return self._cancels[-1]

    async def _cancel(self, submission: Awaitable[str | None]) -> None:
        """A server may collect nothing by itself, so this retries with backoff until the job is gone."""

        async def is_still_there(remote_job_id: str) -> bool:
            try:
                async with asyncio.timeout(CANCEL_TIMEOUT_SECONDS):
                    return not await self._backend.cancel(remote_job_id)
            except TimeoutError:
                pass
            except JobFailed as failure:
                await asyncio.sleep(failure.retry_after)
            return True

        with contextlib.suppress(JobFailed):
            if remote_job_id := await submission:
                await AsyncRetrying(wait=_CANCEL_BACKOFF, retry=retry_if_result(bool))(is_still_there, remote_job_id)


def discard_everywhere(generators: Iterable[Generator], request: JobRequest) -> None:
    """Every server is told, because one may have had another name in the run that started the job."""
    for generator in generators:
        if isinstance(generator, RemoteGenerator):
            generator.discard(request)


def _is_kept(error: BaseException, progress: Progress) -> bool:
    return isinstance(error, asyncio.CancelledError) and progress.is_kept()


async def _leave_running(submission: asyncio.Task[str], progress: Progress) -> None:
    """If the server's answer does not come in time to be stored, the next run searches for the job."""
    with contextlib.suppress(TimeoutError, JobFailed):
        async with asyncio.timeout(CANCEL_WAIT_SECONDS):
            progress.accepted(await submission)


async def _is_spooled(path: Path) -> bool:
    with saving():
        return await asyncio.to_thread(path.exists)
