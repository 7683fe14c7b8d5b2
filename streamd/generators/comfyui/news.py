"""The server's WebSocket, which gives steps and says when a job ends. Jobs do not depend on it: they are polled too."""

import asyncio
import contextlib
import json
from collections.abc import Callable, Container, Iterator

import aiohttp

from streamd.core.values.progress import JobProgress
from streamd.generators.comfyui.jobs import table
from streamd.generators.server_http import ServerHttp

RECONNECT_SECONDS = 5
MAX_MESSAGE_BYTES = 32_000_000
"""Previews come as pictures, and cannot be turned off."""
JOBS_KEPT = 64


class News:
    def __init__(self, http: ServerHttp, client_id: str, samplers: Container[str] | None) -> None:
        """Text encoders and decoders count steps too, so only those of `samplers` are passed on, if any are known."""
        self._http = http
        self._client_id = client_id
        self._samplers = samplers
        self._listening: asyncio.Task[None] | None = None
        self._latest: dict[str, JobProgress | None] = {}
        """None once a job has ended, until `wait` has returned for that."""
        self._waiting: dict[str, tuple[Callable[[JobProgress], None], asyncio.Event]] = {}

    def progress_of(self, job_id: str) -> JobProgress | None:
        return self._latest.get(job_id)

    def listen(self) -> None:
        self._listening = self._listening or asyncio.create_task(self._keep_listening())

    async def wait(self, job_id: str, seconds: float, report: Callable[[JobProgress], None]) -> None:
        """Returns early if the job ends."""
        self.listen()
        if self._latest.get(job_id, JobProgress()) is not None:
            with contextlib.suppress(TimeoutError), self._waiter(job_id, report) as ended:
                async with asyncio.timeout(seconds):
                    await ended.wait()
        if self._latest.get(job_id) is None:
            self._latest.pop(job_id, None)

    async def close(self) -> None:
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])

    @contextlib.contextmanager
    def _waiter(self, job_id: str, report: Callable[[JobProgress], None]) -> Iterator[asyncio.Event]:
        self._waiting[job_id] = report, (ended := asyncio.Event())
        try:
            yield ended
        finally:
            del self._waiting[job_id]

    async def _keep_listening(self) -> None:
        while True:
            with contextlib.suppress(aiohttp.ClientError, OSError):
                async with self._http.websocket(f"/ws?clientId={self._client_id}", MAX_MESSAGE_BYTES) as socket:
                    async for message in socket:
                        if message.type is aiohttp.WSMsgType.TEXT:
                            with contextlib.suppress(ValueError, RecursionError):
                                self._take(table(json.loads(message.data)))
            await asyncio.sleep(RECONNECT_SECONDS)

    def _take(self, message: dict[str, object]) -> None:
        kind, data = message.get("type"), table(message.get("data"))
        job_id, step, steps = str(data.get("prompt_id")), data.get("value"), data.get("max")
        # `execution_success` comes before the job's record is written, and this comes after.
        if kind == "executing" and data.get("node") is None:
            self._note(job_id, None)
        is_sampling = kind == "progress" and (self._samplers is None or str(data.get("node")) in self._samplers)
        if is_sampling and isinstance(step, int) and isinstance(steps, int) and 0 <= step <= steps > 0:
            self._note(job_id, JobProgress(round(step / steps, 3), step, steps))

    def _note(self, job_id: str, progress: JobProgress | None) -> None:
        self._latest[job_id] = progress
        if len(self._latest) > JOBS_KEPT:
            del self._latest[next(iter(self._latest))]
        if job_id in self._waiting:
            report, ended = self._waiting[job_id]
            if progress:
                report(progress)
            else:
                ended.set()
