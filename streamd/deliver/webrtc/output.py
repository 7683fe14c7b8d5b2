"""The daemon's side of WebRTC: feeds the processes, and shares the viewers among them."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from streamd.core.refusals import RefusalReason
from streamd.deliver.webrtc.messages import Answer, Ended, Offer, Refusal, Start
from streamd.playout.feed import AiredGop, Feed
from streamd.settings.model import WebRtcSettings
from streamd.system.children import supervise
from streamd.system.connection import ChildDied, Connection
from streamd.system.reports import Metric, Reporter, counter, gauge

log = logging.getLogger(__name__)

ANSWER_SECONDS = 3.0
STUCK_SECONDS = 5.0
QUEUE_DEPTH = 2


@dataclass(eq=False)
class _Process:
    connection: Connection
    sessions: dict[str, asyncio.Future[Answer | Refusal]] = field(default_factory=dict)


class WebRtcOutput(Reporter):
    def __init__(self, settings: WebRtcSettings, fps: int) -> None:
        self.settings = settings
        self._restarts = 0
        self._problem: str | None = None
        self._fps = fps
        self._processes: list[_Process] = []
        self._running = asyncio.Event()

    @property
    def sessions(self) -> int:
        return sum(len(process.sessions) for process in self._processes)

    def status(self, now: float) -> dict[str, Any]:
        counts = {"sessions": self.sessions, "processes": len(self._processes), "restarts": self._restarts}
        return {"webrtc": counts if self.settings.enabled else None}

    def metrics(self, now: float) -> Iterator[Metric]:
        enabled = self.settings.enabled
        yield gauge("webrtc_sessions", "WHEP sessions, of any client.", self.sessions if enabled else None)
        yield counter("webrtc_restarts", "WebRTC processes that were replaced.", self._restarts if enabled else None)

    def problems(self) -> dict[str, str | None]:
        return {"WebRTC": self._problem}

    async def run(self, feed: Feed) -> None:
        async with asyncio.TaskGroup() as tasks:
            for number in range(1, self.settings.processes + 1) if self.settings.enabled else ():
                serve = partial(self._serve, feed, f"webrtc-{number}")
                tasks.create_task(supervise("a WebRTC process", "streamd.deliver.webrtc.worker", serve, self._died))

    async def until_running(self) -> None:
        while self.settings.enabled and not self._processes:
            await self._running.wait()

    async def offer(self, sdp: str) -> Answer | Refusal:
        session = secrets.token_urlsafe(16)
        busy = partial(Refusal, session, RefusalReason.UNAVAILABLE)
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await self.until_running()
                if self.sessions >= self.settings.max_viewers:
                    return busy("all WebRTC places are taken; watch /hls/live.m3u8 instead")
                process = min(self._processes, key=lambda process: len(process.sessions))
                process.sessions[session] = asyncio.get_running_loop().create_future()
                answered = process.sessions[session]
                await process.connection.send(Offer(session, sdp))
                reply = await answered
        except (TimeoutError, ChildDied):
            return busy("WebRTC is not answering; watch /hls/live.m3u8 instead")
        self._note(reply)
        return reply

    def has(self, session: str) -> bool:
        return any(session in process.sessions for process in self._processes)

    async def end(self, session: str) -> None:
        for process in list(self._processes):
            if process.sessions.pop(session, None):
                with contextlib.suppress(ChildDied):
                    await process.connection.send(Ended(session))

    async def _serve(self, feed: Feed, name: str, connection: Connection) -> None:
        await connection.send(Start(self.settings, self._fps))
        await connection.receive()
        process = _Process(connection)
        self._processes.append(process)
        self._running.set()
        try:
            with feed.subscribe(name, QUEUE_DEPTH) as queue:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._forward(queue, connection))
                    tasks.create_task(self._listen(process))
        except* ChildDied as errors:
            raise errors.exceptions[0] from None
        finally:
            self._processes.remove(process)
            if not self._processes:
                self._running.clear()

    async def _forward(self, queue: asyncio.Queue[AiredGop], connection: Connection) -> None:
        while True:
            gop = await queue.get()
            try:
                async with asyncio.timeout(STUCK_SECONDS):
                    await connection.send(replace(gop, video=gop.video[:1], aac=()))
            except TimeoutError:
                raise ChildDied("it stopped reading") from None

    async def _listen(self, process: _Process) -> None:
        while True:
            message: Answer | Refusal | Ended = await process.connection.receive()
            answered = process.sessions.get(message.session)
            if answered and not answered.done() and not isinstance(message, Ended):
                answered.set_result(message)
            if not isinstance(message, Answer):
                process.sessions.pop(message.session, None)

    def _note(self, reply: Answer | Refusal) -> None:
        """Tell the operator, once, of a refusal that is our side's fault."""
        if isinstance(reply, Answer):
            self._problem = None
        elif reply.reason is RefusalReason.UNAVAILABLE and not self._problem:
            self._problem = f"{reply.message}; check webrtc.addresses and webrtc.udp_ports"
            log.error("WebRTC: %s", self._problem)

    def _died(self, cause: str) -> None:
        self._restarts += 1
