"""The `vllm-omni` generator: one job's life on a server, from POST to DELETE."""

import asyncio
import contextlib
import json
import time
from collections import deque
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

from streamd.core.jobs.failures import FailureReason, JobFailed
from streamd.core.jobs.generator_state import COLD_DEADLINE_SECONDS
from streamd.generators import h3_request
from streamd.generators.protocol import Announce, JobRequest, Progress, ResumedJob
from streamd.generators.vllm_omni.client import OmniClient
from streamd.media.footage import Footage, MediaFile
from streamd.settings.generators import OmniSettings
from streamd.store.clips import remove_files

T = TypeVar("T")

OUTAGE_GRACE_SECONDS = 3.0
"""With a tenth of the job's age on top: a break in the network should not throw away minutes of GPU time."""
CANCEL_WAIT_SECONDS = 2.0
DELETE_TIMEOUT_SECONDS = 60.0
MOST_PENDING_DELETES = 100
SAME_MOMENT_SECONDS = 60
"""How far the server's date for a job may be from ours."""


class OmniGenerator:
    def __init__(self, name: str, settings: OmniSettings, api_key: str | None, spool: Path, max_bytes: int) -> None:
        self.spec = settings.spec(name)
        self._settings = settings
        self._client = OmniClient(settings.url, api_key)
        self._spool = spool
        self._max_bytes = max_bytes
        self._deletes: list[asyncio.Task[None]] = []
        self._inherited: deque[str] = deque(maxlen=256)

    async def run(self, announce: Announce) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            if self._deletes:
                await asyncio.wait(self._deletes, timeout=CANCEL_WAIT_SECONDS)
            for delete in self._deletes:
                delete.cancel()
            await self._client.close()

    async def generate(self, request: JobRequest, progress: Progress) -> Footage:
        started = time.monotonic()
        destination = self._spool / f"{request.job_id}.mp4"
        partial = destination.with_suffix(".part")
        if resumed := request.resumed:
            self._inherited.extend(filter(None, [resumed.remote_job_id]))
            if await asyncio.to_thread(destination.exists):
                self._delete_inherited(resumed)
                return self._footage(request, resumed.remote_job_id or request.job_id, destination, {})
        # The POST runs on if we are cancelled, because only its answer names the job that has to be deleted.
        submission = asyncio.create_task(self._submit(request))
        try:
            remote_job_id = await asyncio.shield(submission)
            progress.accepted(remote_job_id)
            record = await self._completion(remote_job_id, started)
            progress.rendered()
            await _despite_outages(lambda: self._client.download(remote_job_id, partial, self._max_bytes), started)
            await asyncio.to_thread(partial.rename, destination)  # So a restart can tell that it is whole.
        except BaseException:
            # Waiting a moment means that the job is off the GPU before the next one is sent.
            await asyncio.wait([self._delete_soon(submission)], timeout=CANCEL_WAIT_SECONDS)
            await asyncio.to_thread(remove_files, [partial])
            raise
        self._delete_soon(submission)
        return self._footage(request, remote_job_id, destination, record)

    async def _submit(self, request: JobRequest) -> str:
        if resumed := request.resumed:
            started = time.monotonic() - min(max(0, time.time() - resumed.date), COLD_DEADLINE_SECONDS)
            try:
                if found := await _despite_outages(lambda: self._find(request.script, resumed), started):
                    return found
            except JobFailed:
                self._delete_inherited(resumed)
                raise
        return await self._client.submit(self._form(request), request.first_frame)

    async def _find(self, script: str, resumed: ResumedJob) -> str | None:
        """The job that an earlier run left on the server, if it is still there."""
        if resumed.remote_job_id:
            return resumed.remote_job_id if await self._client.has(resumed.remote_job_id) else None
        # That run died before it had noted the answer to its POST, if it got as far as sending one.
        for record in await self._client.latest():
            created = record.get("created_at")
            in_time = isinstance(created, int | float) and abs(created - resumed.date) <= SAME_MOMENT_SECONDS
            if in_time and str(record.get("prompt")).startswith(script) and record["id"] not in self._inherited:
                self._inherited.append(record["id"])
                return str(record["id"])
        return None

    def _footage(self, request: JobRequest, remote_job_id: str, destination: Path, record: dict[str, Any]) -> Footage:
        peak = record.get("peak_memory_mb")
        return Footage(
            MediaFile(destination),
            request.idea,
            f"job {remote_job_id} of {self.spec.name}",
            spooled=(destination,),
            peak_gpu_megabytes=peak if peak and isinstance(peak, int | float) else None,
        )

    def _form(self, request: JobRequest) -> dict[str, str]:
        extra = h3_request.extra_params(self._settings, request)
        form: dict[str, Any] = {"prompt": request.script, **h3_request.sampling(self._settings, request)}
        form |= {key: extra.pop(key) for key in ("aspect_ratio", "flow_shift") if key in extra}
        form["extra_params"] = json.dumps(extra)
        if self._settings.lora:
            form["lora"] = self._settings.lora.model_dump_json()
        return {key: str(value) for key, value in form.items()}

    async def _completion(self, remote_job_id: str, started: float) -> dict[str, Any]:
        while True:
            record = await _despite_outages(lambda: self._client.poll(remote_job_id), started)
            if record["status"] == "completed":
                return record
            # The GPU idles from a job's end to our next poll. This keeps that to about half a percent of a job.
            await asyncio.sleep(min(max((time.monotonic() - started) / 200, 0.04), 1))

    def _delete_inherited(self, resumed: ResumedJob) -> None:
        if resumed.remote_job_id:
            self._delete_soon(asyncio.create_task(asyncio.sleep(0, resumed.remote_job_id)))

    def _delete_soon(self, submission: asyncio.Task[str]) -> asyncio.Task[None]:
        self._deletes = [delete for delete in self._deletes if not delete.done()]
        if len(self._deletes) >= MOST_PENDING_DELETES:
            self._deletes.pop(0).cancel()
        self._deletes.append(asyncio.create_task(self._delete(submission)))
        return self._deletes[-1]

    async def _delete(self, submission: asyncio.Task[str]) -> None:
        """The server collects nothing by itself, so this goes on until the job is gone."""
        try:
            remote_job_id = await submission
        except JobFailed:
            return
        pause = 0.25
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(DELETE_TIMEOUT_SECONDS):
                    if await self._client.delete(remote_job_id):
                        return
            await asyncio.sleep(pause)
            pause = min(2 * pause, 30)


async def _despite_outages(call: Callable[[], Awaitable[T]], job_started: float) -> T:
    give_up_at = None
    while True:
        try:
            return await call()
        except JobFailed as failure:
            now = time.monotonic()
            give_up_at = give_up_at or now + OUTAGE_GRACE_SECONDS + (now - job_started) / 10
            if failure.reason is not FailureReason.CONNECTION or now >= give_up_at:
                raise
        await asyncio.sleep(0.25)
