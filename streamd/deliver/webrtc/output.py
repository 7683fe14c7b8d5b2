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
from streamd.deliver.webrtc.connection_slots import ConnectionSlots, Shortage
from streamd.deliver.webrtc.messages import Answer, Congested, Ended, Offer, Refusal, Start
from streamd.deliver.webrtc.reduced import reduced_rendition
from streamd.deliver.webrtc.trickle import ice_credentials
from streamd.media.format import Format
from streamd.playout.feed import Feed, Subscription
from streamd.settings.network import WebRtcSettings
from streamd.system.children import supervise
from streamd.system.clock import Clock
from streamd.system.connection import ChildDied, Connection
from streamd.system.reports import Metric, Reporter, counter, gauge

log = logging.getLogger(__name__)

ANSWER_SECONDS = 3.0
STUCK_SECONDS = 5.0
QUEUE_DEPTH = 3
_SHORTAGES = {
    Shortage.FULL: "all WebRTC places are taken",
    Shortage.ADDRESS: "your address holds its share of the WebRTC places",
}


@dataclass(frozen=True)
class _Session:
    address: str | None
    credentials: frozenset[str]
    answered: asyncio.Future[Answer | Refusal]


@dataclass(eq=False)
class _Process:
    connection: Connection
    sessions: dict[str, _Session] = field(default_factory=dict)


class WebRtcOutput(Reporter):
    def __init__(self, settings: WebRtcSettings, format: Format, clock: Clock) -> None:
        self.settings = settings
        self._restarts = 0
        smaller = (*format.renditions[1:], reduced_rendition(format))
        self._congested = dict.fromkeys([*(each.name for each in smaller), "ended"], 0)
        self._problem: str | None = None
        self._format = format
        self._clock = clock
        self._slots = ConnectionSlots(settings)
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
        refusals = {shortage.value: count for shortage, count in self._slots.refusals.items()} if enabled else None
        yield counter(
            "webrtc_refusals",
            "WHEP offers that got no place: full, or address for one that holds its share.",
            refusals,
            "reason",
        )
        congested = self._congested if enabled else None
        yield counter(
            "webrtc_congested",
            "Sessions on a narrow link, by the picture that they were moved to, or ended.",
            congested,
            "outcome",
        )

    def problems(self) -> dict[str, str | None]:
        return {"WebRTC": self._problem, "WebRTC places": self._slots.problem(self._clock.now())}

    async def run(self, feed: Feed) -> None:
        async with asyncio.TaskGroup() as tasks:
            for number in range(1, self.settings.processes + 1) if self.settings.enabled else ():
                serve = partial(self._serve, feed, f"webrtc-{number}")
                tasks.create_task(supervise("a WebRTC process", "streamd.deliver.webrtc.worker", serve, self._died))

    async def until_running(self) -> None:
        while self.settings.enabled and not self._processes:
            await self._running.wait()

    async def offer(self, sdp: str, address: str | None, *, from_browser: bool) -> Answer | Refusal:
        session = secrets.token_urlsafe(16)
        busy = partial(Refusal, session, RefusalReason.UNAVAILABLE)
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await self.until_running()
                if shortage := self._take_place(address):
                    return busy(f"{_SHORTAGES[shortage]}; watch /hls/live.m3u8 instead")
                process = min(self._processes, key=lambda process: len(process.sessions))
                answered: asyncio.Future[Answer | Refusal] = asyncio.get_running_loop().create_future()
                process.sessions[session] = _Session(address, ice_credentials(sdp), answered)
                await process.connection.send(Offer(session, sdp, from_browser))
                reply = await answered
        except (TimeoutError, ChildDied):
            return busy("WebRTC is not answering; watch /hls/live.m3u8 instead")
        self._note(reply)
        return reply

    def has(self, session: str) -> bool:
        return any(session in process.sessions for process in self._processes)

    def credentials(self, session: str) -> frozenset[str]:
        """The ICE credentials in its offer."""
        return next(process.sessions[session] for process in self._processes if session in process.sessions).credentials

    async def end(self, session: str) -> None:
        for process in list(self._processes):
            if self._forget(process, session):
                with contextlib.suppress(ChildDied):
                    await process.connection.send(Ended(session))

    async def _serve(self, feed: Feed, name: str, connection: Connection) -> None:
        await connection.send(Start(self.settings, self._format))
        await connection.receive()
        process = _Process(connection)
        self._processes.append(process)
        self._running.set()
        try:
            with feed.subscribe(name, QUEUE_DEPTH) as chunks:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._forward(chunks, connection))
                    tasks.create_task(self._listen(process))
        except* ChildDied as errors:
            died = errors.exceptions[0]
        finally:
            self._processes.remove(process)
            for session in list(process.sessions):
                self._forget(process, session)
            if not self._processes:
                self._running.clear()
        # Before Python 3.11.4, as on Debian 12, what is raised inside `except*` is put in a group again.
        raise died

    async def _forward(self, chunks: Subscription, connection: Connection) -> None:
        while True:
            chunk = await chunks.get()
            try:
                async with asyncio.timeout(STUCK_SECONDS):
                    await connection.send(replace(chunk, aac=()))
            except TimeoutError:
                raise ChildDied("it stopped reading") from None

    async def _listen(self, process: _Process) -> None:
        while True:
            message: Answer | Refusal | Ended | Congested = await process.connection.receive()
            if isinstance(message, Congested):
                self._congested[message.rendition or "ended"] += 1
                continue
            session = process.sessions.get(message.session)
            if session and not session.answered.done() and not isinstance(message, Ended):
                session.answered.set_result(message)
            if not isinstance(message, Answer):
                self._forget(process, message.session)

    def _take_place(self, address: str | None) -> Shortage | None:
        now = self._clock.now()
        known = self._slots.problem(now)
        shortage = self._slots.take(address, now)
        if (problem := self._slots.problem(now)) != known:
            log.warning("WebRTC places: %s", problem)
        return shortage

    def _forget(self, process: _Process, session: str) -> bool:
        """Returns whether the process had it."""
        if held := process.sessions.pop(session, None):
            self._slots.give_back(held.address)
        return held is not None

    def _note(self, reply: Answer | Refusal) -> None:
        """Tell the operator, once, of a refusal that is our side's fault."""
        if isinstance(reply, Answer):
            self._problem = None
        elif reply.reason is RefusalReason.UNAVAILABLE and not self._problem:
            self._problem = f"{reply.message}; check webrtc.addresses and webrtc.udp_ports"
            log.error("WebRTC: %s", self._problem)

    def _died(self, cause: str) -> None:
        self._restarts += 1
