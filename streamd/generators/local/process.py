"""One life of a generator's process, and the jobs that it holds, as the daemon sees them."""

import asyncio
import contextlib
import logging
from collections.abc import Callable

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.local.messages import (
    Abort,
    Checkpoints,
    Failed,
    HeldUp,
    Load,
    Loaded,
    Loading,
    Made,
    News,
    Paused,
    Playable,
    Rendered,
    Running,
)
from streamd.generators.local.version import require_same_version
from streamd.generators.profile_check import Unwatched
from streamd.generators.protocol import Progress
from streamd.media.footage import Footage, RawSource
from streamd.system.children import spawn
from streamd.system.connection import ChildDied, Connection
from streamd.system.printed import logged_output

log = logging.getLogger(__name__)


class Call:
    """One job. It passes the child's news on to whoever follows the job."""

    def __init__(self, job_id: str, progress: Progress, footage_of: Callable[[RawSource], Footage]) -> None:
        self.job_id = job_id
        self.answer: Made | Failed | None = None
        self.is_rendered = False
        self.is_paused = False
        self._progress = progress
        self._footage_of = footage_of
        self._is_held_up = False
        self._changed = asyncio.Event()

    def hear(self, news: News | Loading) -> None:
        match news:
            case Loading(step):
                self.is_paused = True
                self._progress.loading(step)
            case Paused() | Running():
                self.is_paused = isinstance(news, Paused)
                self._progress.paused(self.is_paused)
            case Playable(_, source):
                self._progress.playable(self._footage_of(source))
            case Rendered():
                self.is_rendered = True
                self._progress.rendered()
            case HeldUp(_, problem, seconds):
                self._is_held_up = True
                self._progress.held_up(problem, seconds)
            case Made() | Failed() if not self.answer:
                self.answer = news
                if isinstance(news, Failed) and news.gave_way:
                    self._progress.gave_way()
        self._changed.set()

    def leave(self) -> None:
        """Nobody follows it any more."""
        if self._is_held_up:
            self._progress.held_up(None, 0)
        self._progress = Unwatched()

    async def until(self, condition: Callable[[], object]) -> None:
        """Or until it is answered."""
        while not (self.answer or condition()):
            self._changed.clear()
            await self._changed.wait()


class Process:
    def __init__(
        self,
        name: str,
        module: str,
        python: str,
        load: Load,
        load_seconds: float,
        on_checkpoints: Callable[[Checkpoints], None],
    ) -> None:
        self.calls: dict[str, Call] = {}
        self.connection: asyncio.Future[Connection | JobFailed] = asyncio.get_running_loop().create_future()
        self.task = asyncio.create_task(self._live(module, python, load, load_seconds))
        self._name = name
        self._on_checkpoints = on_checkpoints
        self._loading: Loading | None = None

    def add(self, call: Call) -> None:
        self.calls[call.job_id] = call
        if self._loading:
            call.hear(self._loading)

    async def abort(self, call: Call, connection: Connection, patience: float) -> None:
        """A job that goes on running for `patience` seconds costs the process."""
        try:
            await connection.send(Abort(call.job_id))
            while not call.answer:
                await call.until(lambda: not call.is_paused)
                async with asyncio.timeout(patience):
                    await call.until(lambda: call.is_paused)
        except (TimeoutError, ChildDied):
            await self.kill()

    async def kill(self) -> None:
        if not self.task.cancelling():
            self.task.cancel()
        await asyncio.wait([self.task])

    async def _live(self, module: str, python: str, load: Load, load_seconds: float) -> None:
        failure = JobFailed(FailureReason.CRASHED, "its process ended; the lines above in the log may say why")
        try:
            async with asyncio.timeout(load_seconds) as loading, contextlib.AsyncExitStack() as child:
                await require_same_version(python)
                output = await child.enter_async_context(logged_output(f"generator {self._name}"))
                connection = await child.enter_async_context(spawn(module, python=python, forks=True, output=output))
                await connection.send(load)
                while True:
                    match message := await connection.receive():
                        case Failed(None, failure):
                            return
                        case Loading():
                            if message != self._loading:  # A download may take hours, so long as it gets on.
                                loading.reschedule(asyncio.get_running_loop().time() + load_seconds)
                                self._tell_of(message)
                        case Loaded():
                            loading.reschedule(None)
                            self._loading = None
                            self.connection.set_result(connection)
                        case Checkpoints():
                            self._on_checkpoints(message)
                        case _ if call := self.calls.get(message.job_id):
                            call.hear(message)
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
            for job_id, call in self.calls.items():
                call.hear(Failed(job_id, failure))

    def _tell_of(self, loading: Loading) -> None:
        self._loading = loading
        log.info("generator %s: %s", self._name, loading.step)
        for call in self.calls.values():
            call.hear(loading)
