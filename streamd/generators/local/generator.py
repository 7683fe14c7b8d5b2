"""The daemon's side of a generator in a child process. It starts with the first job, and again after a loss."""

import asyncio
import contextlib
import sys
from collections.abc import AsyncIterator
from dataclasses import replace

from streamd.core.values.failures import JobFailed
from streamd.core.values.spec import COLD_DEADLINE_SECONDS
from streamd.generators.context import GeneratorContext
from streamd.generators.local.messages import Checkpoints, Failed, Load, Made, Make, Paused
from streamd.generators.local.process import Call, Process
from streamd.generators.local.receipt import read_receipt, write_receipt
from streamd.generators.protocol import Announce, JobRequest, Progress
from streamd.media.footage import Footage, MediaFile, RawSource
from streamd.prepare.pieces import PieceMemory, Pieces
from streamd.settings.generators.local import FunctionSettings, LocalOmniSettings
from streamd.system.connection import ChildDied, Connection
from streamd.system.files import remove_files

ABORT_SECONDS = 30.0
"""H3 stops after its current denoising step. A model that has not by now is wedged, and is killed."""
CHEAP_GAP_SECONDS = 10.0
"""A function that runs for longer than this between checkpoints is not worth cancelling."""


class LocalGenerator:
    def __init__(
        self, name: str, settings: FunctionSettings | LocalOmniSettings, context: GeneratorContext, module: str
    ) -> None:
        """`module` runs in the child."""
        self.spec = settings.spec(name)
        self._is_reentrant = self.spec.can_pause
        self._abort_seconds = ABORT_SECONDS if self.spec.can_cancel else 0
        self._module = module
        self._python = str(settings.python or sys.executable)
        self._load = Load(settings, context.limits.max_clip_seconds)
        self._spool = context.spool
        self._max_bytes = context.limits.max_clip_bytes
        self._process: Process | None = None
        self._gpu = asyncio.Lock()
        self._requested = asyncio.Lock() if self._is_reentrant else self._gpu
        self._aborting: set[asyncio.Task[None]] = set()

    async def run(self, announce: Announce) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            if self._process:
                await self._process.kill()

    async def unload(self) -> None:
        """Ends its process, so that the next job loads the model again."""
        if self._process:
            self._aborting.add(task := asyncio.create_task(self._process.kill()))
            task.add_done_callback(self._aborting.discard)
            await task

    async def generate(self, request: JobRequest, progress: Progress) -> Footage:
        job_id, memory = request.job_id, PieceMemory(request.job_id)
        file, frames = self._spool / f"{job_id}.mp4", self._spool / f"{job_id}.yuv"
        make = Make(request, file, frames, memory.address, self._max_bytes)
        spooled = (make.receipt, make.file, make.frames)

        def footage_of(source: MediaFile | RawSource) -> Footage:
            return Footage(source, request.idea, f"job {job_id} of {self.spec.name}", spooled)

        if not (made := await asyncio.to_thread(read_receipt, make) if request.resumed else None):
            try:
                made = await self._make(make, Call(job_id, progress, footage_of), progress)
            except BaseException:
                await asyncio.to_thread(memory.close)
                await asyncio.to_thread(remove_files, spooled)
                raise
            if not isinstance(made.source, Pieces):
                await asyncio.to_thread(write_receipt, make, made)
        footage = replace(footage_of(made.source), peak_gpu_megabytes=made.peak_gpu_megabytes)
        if not isinstance(made.source, Pieces):
            memory.close()
            return footage
        memory.seal()  # Nothing is awaited after this, so a clip that becomes whole is never of a job that fails.
        return replace(footage, free_memory=memory.close)

    async def _make(self, make: Make, call: Call, progress: Progress) -> Made:
        async with contextlib.AsyncExitStack() as job:
            async with self._requested if make.request.awaited else self._gpu:
                if make.request.awaited and self._is_reentrant and self._gpu.locked():
                    call.hear(Paused(call.job_id))  # Until the other job's next checkpoint.
                await job.enter_async_context(self._submitted(make, call))
                progress.accepted()
                await call.until(lambda: call.is_rendered)
            await call.until(lambda: False)
        if isinstance(call.answer, Failed):
            raise call.answer.failure
        assert call.answer
        return call.answer

    @contextlib.asynccontextmanager
    async def _submitted(self, make: Make, call: Call) -> AsyncIterator[None]:
        if self._aborting:
            await asyncio.wait(self._aborting)
        if self._process is None or self._process.task.done():
            seconds = max(COLD_DEADLINE_SECONDS, self.spec.deadline_seconds or 0)
            self._process = Process(self.spec.name, self._module, self._python, self._load, seconds, self._learn)
        process, connection = self._process, None
        process.add(call)
        try:
            # Loading goes on if this job is cancelled: the next one gains from it.
            if isinstance(loaded := await asyncio.shield(process.connection), JobFailed):
                raise loaded
            connection = loaded
            with contextlib.suppress(ChildDied):  # The process reports its own end to every job.
                await connection.send(make)
            yield
        finally:
            call.leave()
            if connection and not call.answer:
                self._aborting.add(task := asyncio.create_task(self._abort(process, connection, make, call)))
                task.add_done_callback(self._aborting.discard)
            else:
                del process.calls[call.job_id]

    async def _abort(self, process: Process, connection: Connection, make: Make, call: Call) -> None:
        await process.abort(call, connection, self._abort_seconds)
        del process.calls[call.job_id]
        await asyncio.to_thread(remove_files, [make.file, make.frames])

    def _learn(self, checkpoints: Checkpoints) -> None:
        """What a function's checkpoints allow. Without any, stopping it means loading the model again."""
        if (longest_gap := checkpoints.longest_gap_seconds) is not None:
            self._abort_seconds = max(self._abort_seconds, ABORT_SECONDS, 2 * longest_gap)
        self.spec = replace(
            self.spec,
            can_cancel=longest_gap is not None and longest_gap <= CHEAP_GAP_SECONDS,
            can_pause=longest_gap is not None and self._is_reentrant,
            checkpoint_wait=checkpoints.usual_wait_seconds,
        )


def function_generator(name: str, settings: FunctionSettings, context: GeneratorContext) -> LocalGenerator:
    return LocalGenerator(name, settings, context, "streamd.generators.local.function")


def local_omni_generator(name: str, settings: LocalOmniSettings, context: GeneratorContext) -> LocalGenerator:
    return LocalGenerator(name, settings, context, "streamd.generators.local.omni")
