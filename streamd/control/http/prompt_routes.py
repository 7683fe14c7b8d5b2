"""Prompts, votes and players' reports over HTTP."""

import contextlib
import ipaddress
import time
from collections.abc import Sequence
from http import HTTPStatus
from typing import Annotated, Literal

from aiohttp import web
from pydantic import BaseModel, Field

from streamd.control.actions import OperatorActions
from streamd.control.http.prompt_views import PromptViews
from streamd.control.http.requests import VIA, read_body
from streamd.control.station import Station
from streamd.core.prompts.requested import RequestedPrompt
from streamd.prompts.intake import ACTIONS, Refused

Transport = Literal["hls", "webrtc"]


class Submission(BaseModel, strict=True):
    """{"text": "what you would like to see"}, with an optional "author\""""

    text: str
    author: str | None = None


class Report(BaseModel, strict=True):
    """{"event": "shown", "started" or "stalled", "transport": "hls" or "webrtc"}, with "prompt" or "seconds\""""

    event: Literal["shown", "started", "stalled"]
    transport: Transport
    prompt: str = ""
    seconds: Annotated[float, Field(ge=0, le=30)] | None = None


class Heartbeat(BaseModel, strict=True):
    """{"ticket": 0 to 2^32 - 1, "transport": "hls", "webrtc" or null}"""

    ticket: Annotated[int, Field(ge=0, lt=2**32)]
    transport: Transport | None


def client_of(request: web.Request, proxies: Sequence[ipaddress.IPv4Network | ipaddress.IPv6Network]) -> str:
    """The nearest address that is not one of our proxies. An IPv6 household has a whole /64, so that is one client."""
    if request.headers.get("Sec-Fetch-Site") == "cross-site":
        raise Refused(HTTPStatus.FORBIDDEN, "another site's page may not act for its visitors here")
    client = "unknown"
    forwarded = ",".join(request.headers.getall("X-Forwarded-For", ())).split(",")
    with contextlib.suppress(ValueError):
        for hop in [request.remote or "", *reversed(forwarded)]:
            address = ipaddress.ip_address(hop.strip())
            address = getattr(address, "ipv4_mapped", None) or address
            client = address.packed[:8].hex()
            if not any(address in network for network in proxies):
                break
    return client


class ViewerPromptRoutes:
    def __init__(self, station: Station) -> None:
        self._station = station
        self._intake = station.intake
        self._proxies = [ipaddress.ip_network(network) for network in station.settings.http.trusted_proxies]

    def table(self) -> list[web.RouteDef]:
        return [
            web.post("/api/prompts", self._submit),
            web.get("/api/prompts/{id}", self._get),
            web.post("/api/prompts/{id}/votes", self._vote),
            web.post("/api/reports", self._report),
            web.post("/api/heartbeat", self._heartbeat),
        ]

    async def _submit(self, request: web.Request) -> web.Response:
        client, body = client_of(request, self._proxies), await read_body(request, Submission)
        return _show(self._station, await self._intake.submit(body.text, body.author, client), HTTPStatus.ACCEPTED)

    async def _get(self, request: web.Request) -> web.Response:
        return _show(self._station, self._intake.find(request.match_info["id"]))

    async def _vote(self, request: web.Request) -> web.Response:
        prompt = self._intake.vote(request.match_info["id"], client_of(request, self._proxies))
        await self._station.state.database.settled()
        return _show(self._station, prompt)

    async def _report(self, request: web.Request) -> web.Response:
        report = await read_body(request, Report)
        latency, client, now = self._station.latency, client_of(request, self._proxies), time.monotonic()
        if report.event == "shown":
            if (seconds := latency.shown(report.prompt, report.transport, client, now)) is None:
                raise Refused(HTTPStatus.CONFLICT, "that prompt's clip has not just gone on air")
            return web.json_response({"seconds": round(seconds, 3)})
        if report.event == "stalled":
            latency.player_stalled(report.transport, client, now)
        elif report.seconds is not None:
            latency.player_started(report.transport, report.seconds, client, now)
        return web.Response(status=HTTPStatus.NO_CONTENT)

    async def _heartbeat(self, request: web.Request) -> web.Response:
        beat = await read_body(request, Heartbeat)
        self._station.audience.beat(beat.ticket, beat.transport, client_of(request, self._proxies), time.monotonic())
        return web.Response(status=HTTPStatus.NO_CONTENT)


class OperatorPromptRoutes:
    def __init__(self, station: Station, actions: OperatorActions) -> None:
        self._station = station
        self._actions = actions

    def table(self) -> list[web.RouteDef]:
        return [
            web.post("/api/prompts", self._submit),
            web.get("/api/prompts", self._list),
            web.get("/api/prompts/{id}", self._get),
            web.post(f"/api/prompts/{{id}}/{{action:{'|'.join(ACTIONS)}}}", self._act),
        ]

    async def _submit(self, request: web.Request) -> web.Response:
        body = await read_body(request, Submission)
        return _show(
            self._station, await self._actions.submit_prompt(body.text, body.author, request[VIA]), HTTPStatus.ACCEPTED
        )

    async def _list(self, request: web.Request) -> web.Response:
        views = PromptViews(self._station, time.monotonic())
        prompts = [views.one(prompt, for_operator=True) for prompt in self._station.core.prompts.open.values()]
        return web.json_response({"prompts": prompts})

    async def _get(self, request: web.Request) -> web.Response:
        return _show(self._station, self._station.intake.find(request.match_info["id"]))

    async def _act(self, request: web.Request) -> web.Response:
        action, prompt_id = request.match_info["action"], request.match_info["id"]
        return _show(self._station, await self._actions.judge_prompt(action, prompt_id, request[VIA]))


def _show(station: Station, prompt: RequestedPrompt, status: HTTPStatus = HTTPStatus.OK) -> web.Response:
    view = PromptViews(station, time.monotonic()).one(prompt)
    return web.json_response(view, status=status, headers={"Cache-Control": "no-store"})
