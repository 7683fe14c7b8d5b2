"""What viewer pages report: heartbeats, first frames and stalls."""

from http import HTTPStatus
from typing import Annotated, Literal

from aiohttp import web
from pydantic import BaseModel, Field

from streamd.control.http.clients import Clients
from streamd.control.http.requests import read_body
from streamd.core.channel import ChannelCore
from streamd.system.clock import Clock

Transport = Literal["hls", "webrtc"]


class Report(BaseModel, strict=True):
    """{"event": "shown", "started" or "stalled", "transport": "hls" or "webrtc"}, with "prompt" or "seconds\""""

    event: Literal["shown", "started", "stalled"]
    transport: Transport
    prompt: str = ""
    seconds: Annotated[float, Field(ge=0, le=30)] | None = None


class Heartbeat(BaseModel, strict=True):
    """{"ticket": 0 to 2^32 - 1, "transport": "hls", "webrtc" or null}"""

    page_id: Annotated[int, Field(alias="ticket", ge=0, lt=2**32)]
    transport: Transport | None


class PlayerRoutes:
    def __init__(self, core: ChannelCore, clients: Clients, clock: Clock) -> None:
        self._core = core
        self._clients = clients
        self._clock = clock

    def table(self) -> list[web.RouteDef]:
        return [web.post("/api/reports", self._report), web.post("/api/heartbeat", self._heartbeat)]

    async def _report(self, request: web.Request) -> web.Response:
        report = await read_body(request, Report)
        client, now = self._clients.of(request), self._clock.now()
        if report.event == "shown":
            seconds = self._core.latency.shown(report.prompt, report.transport, client, now)
            return web.json_response({"seconds": round(seconds, 3)})
        if report.event == "stalled":
            self._core.latency.player_stalled(report.transport, client, now)
        elif report.seconds is not None:
            self._core.latency.player_started(report.transport, report.seconds, client, now)
        return web.Response(status=HTTPStatus.NO_CONTENT)

    async def _heartbeat(self, request: web.Request) -> web.Response:
        beat = await read_body(request, Heartbeat)
        self._core.audience.beat(beat.page_id, beat.transport, self._clients.of(request), self._clock.now())
        return web.Response(status=HTTPStatus.NO_CONTENT)
