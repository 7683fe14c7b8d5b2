"""The daemon's side of a generator in a child process. It starts with the first job, and again after a loss."""

import asyncio
import contextlib
import sys
from collections.abc import AsyncIterator

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.spec import COLD_DEADLINE_SECONDS
from streamd.generators.context import GeneratorContext
from streamd.generators.local.messages import Abort, Failed, HeldUp, Load, Made, Make, Rendered
from streamd.generators.local.receipt import read_receipt, write_receipt
from streamd.generators.local.version import require_same_version
from streamd.generators.protocol import Announce, JobRequest, Progress
from streamd.media.footage import Footage
from streamd.settings.generators.local import LocalOmniSettings, PythonSettings
from streamd.system.children import spawn
from streamd.system.connection import ChildDied, Connection
from streamd.system.files import remove_files

ABORT_SECONDS = 30.0
"""H3 stops after its current denoising step. An engine that has not by now is wedged, and is killed."""

Reply = Rendered | HeldUp | Made | Failed


class _Process:
    """One life of the child."""

    def __init__(self, module: str, python: str, load: Load, load_seconds: float) -> None:
        self.replies: dict[str, asyncio.Queue[Reply]] = {}
        self.connection: asyncio.Future[Connection | JobFailed] = asyncio.get_running_loop().create_future()
        self.task = asyncio.create_task(self._live(module, python, load, load_seconds))

    async def kill(self) -> None:
        if not self.task.cancelling():
            self.task.cancel()
        await asyncio.wait([self.task])

    async def _live(self, module: str, python: str, load: Load, load_seconds: float) -> None:
        failure = JobFailed(FailureReason.CRASHED, "its process ended; the lines above in the log may say why")
        try:
            async with asyncio.timeout(load_seconds) as loading, contextlib.AsyncExitStack() as child:
                await require_same_version(python)
                connection = await child.enter_async_context(spawn(module, python=python, forks=True))
                await connection.send(load)
                while True:
                    match message := await connection.receive():
                        case Failed(None, failure):
                            return
                        case Rendered(job_id) | Made(job_id) | Failed(str(job_id)):
                            if job_id in self.replies:
                                self.replies[job_id].put_nowait(message)
                        case HeldUp(job_id):
                            if job_id in self.replies and self.replies[job_id].empty():  # It is said again and again.
                                self.replies[job_id].put_nowait(message)
                        case _:
                            loading.reschedule(None)
                            self.connection.set_result(connection)
        except ChildDied:
            pass
        except JobFailed as error:
            failure = error
        except TimeoutError:
            failure = JobFailed(FailureReason.CRASHED, f"it had not loaded after {load_seconds:.0f} s")
        except OSError as error:
            failure = JobFailed(FailureReason.CRASHED, f"cannot start {python}: {error.strerror}; correct `python`")
        finally:
            if not self.connection.done():
                self.connection.set_result(failure)
            for job_id, replies in self.replies.items():
                replies.put_nowait(Failed(job_id, failure))


class LocalGenerator:
    def __init__(
        self,
        name: str,
        settings: PythonSettings | LocalOmniSettings,
        context: GeneratorContext,
        module: str,
        *,
        can_abort: bool,
    ) -> None:
        """`module` runs in the child. Unless it `can_abort` a job, cancelling one means killing the child."""
        self.spec = settings.spec(name)
        self._can_abort = can_abort
        self._module = module
        self._python = str(settings.python or sys.executable)
        self._load = Load(settings, context.limits.max_clip_seconds)
        self._spool = context.spool
        self._process: _Process | None = None
        self._gpu = asyncio.Lock()
        self._aborting: asyncio.Task[None] | None = None

    async def run(self, announce: Announce) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            if self._process:
                await self._process.kill()

    async def generate(self, request: JobRequest, progress: Progress) -> Footage:
        make = Make(request, self._spool / f"{request.job_id}.mp4", self._spool / f"{request.job_id}.yuv")
        spooled = (make.receipt, make.file, make.frames)
        if not (made := await asyncio.to_thread(read_receipt, make) if request.resumed else None):
            try:
                made = await self._make(make, progress)
            except BaseException:
                await asyncio.to_thread(remove_files, spooled)
                raise
            await asyncio.to_thread(write_receipt, make, made)
        label = f"job {request.job_id} of {self.spec.name}"
        return Footage(made.source, request.idea, label, spooled, peak_gpu_megabytes=made.peak_gpu_megabytes)

    async def _make(self, make: Make, progress: Progress) -> Made:
        async with contextlib.AsyncExitStack() as job:
            async with self._gpu:
                replies = await job.enter_async_context(self._submitted(make))
                progress.accepted()
                reply = await _next_step(replies, progress)
            if isinstance(reply, Rendered):
                progress.rendered()
                reply = await _next_step(replies, progress)
        if isinstance(reply, Failed):
            raise reply.failure
        assert isinstance(reply, Made)
        return reply

    @contextlib.asynccontextmanager
    async def _submitted(self, make: Make) -> AsyncIterator[asyncio.Queue[Reply]]:
        if self._aborting:
            await asyncio.wait([self._aborting])
        if self._process is None or self._process.task.done():
            load_seconds = max(COLD_DEADLINE_SECONDS, self.spec.deadline_seconds or 0)
            self._process = _Process(self._module, self._python, self._load, load_seconds)
        process, job_id = self._process, make.request.job_id
        # Loading goes on if this job is cancelled: the next one gains from it.
        connection = await asyncio.shield(process.connection)
        if isinstance(connection, JobFailed):
            raise connection
        replies = process.replies[job_id] = asyncio.Queue(maxsize=3)
        try:
            with contextlib.suppress(ChildDied):  # The process reports its own end to every job.
                await connection.send(make)
            yield replies
        except asyncio.CancelledError:
            self._aborting = asyncio.create_task(self._abort(process, connection, make))
            raise
        del process.replies[job_id]

    async def _abort(self, process: _Process, connection: Connection, make: Make) -> None:
        job_id = make.request.job_id
        try:
            if not self._can_abort:
                raise TimeoutError
            async with asyncio.timeout(ABORT_SECONDS):
                await connection.send(Abort(job_id))
                while isinstance(await process.replies[job_id].get(), Rendered | HeldUp):
                    pass
        except (TimeoutError, ChildDied):
            await process.kill()
        del process.replies[job_id]
        await asyncio.to_thread(remove_files, [make.file, make.frames])


async def _next_step(replies: asyncio.Queue[Reply], progress: Progress) -> Reply:
    held_up = False
    try:
        while isinstance(reply := await replies.get(), HeldUp):
            held_up = True
            progress.held_up(reply.problem, reply.seconds)
        return reply
    finally:
        if held_up:
            progress.held_up(None, 0)


def python_generator(name: str, settings: PythonSettings, context: GeneratorContext) -> LocalGenerator:
    return LocalGenerator(name, settings, context, "streamd.generators.local.function", can_abort=False)


def local_omni_generator(name: str, settings: LocalOmniSettings, context: GeneratorContext) -> LocalGenerator:
    return LocalGenerator(name, settings, context, "streamd.generators.local.omni", can_abort=True)
