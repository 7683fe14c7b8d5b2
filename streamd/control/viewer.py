"""The viewer listener: the page, what it shows, the stream, and the health checks."""

import time
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from streamd.control.station import Station
from streamd.core.audience import HEARTBEAT_SECONDS
from streamd.core.clips import Kind
from streamd.core.jobs import Stage
from streamd.deliver.hls.routes import HlsRoutes
from streamd.deliver.webrtc.routes import WhepRoutes
from streamd.playout.programme import Item

LONG_POLL_SECONDS = 3
MAX_BODY_BYTES = 64 * 1024
_NEVER_CACHE = {"Cache-Control": "no-store"}


class Heartbeat(BaseModel, strict=True):
    ticket: Annotated[int, Field(ge=0, lt=2**32)]
    transport: Literal["hls", "webrtc"] | None


def viewer_app(station: Station, pages: Iterable[web.RouteDef]) -> web.Application:
    async def get_channel(request: web.Request) -> web.Response:
        """With `after`, waits for the next GOP. All viewers then ask for the same URL, which a cache can merge."""
        after = request.query.get("after", "")
        if after.isascii() and after.isdigit() and len(after) <= 18:
            await station.playout.programme.wait_past(int(after), LONG_POLL_SECONDS)
        return web.json_response(channel(station, time.monotonic()), headers={"Cache-Control": "max-age=1"})

    async def post_heartbeat(request: web.Request) -> web.Response:
        try:
            beat = Heartbeat.model_validate_json(await request.read())
        except ValidationError:
            raise web.HTTPBadRequest(
                text='send {"ticket": <0 to 2^32 - 1>, "transport": "hls", "webrtc" or null}'
            ) from None
        station.audience.beat(beat.ticket, beat.transport, time.monotonic())
        return web.Response(status=204)

    async def get_health(request: web.Request) -> web.Response:
        return _verdict(station.playout.advancing, "the timeline has stopped")

    async def get_readiness(request: web.Request) -> web.Response:
        return _verdict(station.playout.advancing and station.hls.window.playable, "viewers cannot play yet")

    app = web.Application(client_max_size=MAX_BODY_BYTES)
    app.add_routes([*pages, *HlsRoutes(station.hls).table()])
    app.add_routes([web.get("/api/channel", get_channel), web.get("/healthz", get_health)])
    app.add_routes([web.get("/readyz", get_readiness), web.post("/api/heartbeat", post_heartbeat)])
    if station.webrtc:
        app.add_routes(WhepRoutes(station.webrtc).table())
    return app


def channel(station: Station, now: float) -> dict[str, Any]:
    """Everything here is public."""
    settings, programme = station.settings.channel, station.playout.programme
    ice_servers = [
        {"urls": server.url, "username": server.username or "", "credential": server.credential}
        for server in station.settings.webrtc.ice_servers
    ]
    return {
        "name": settings.name,
        "notice": settings.notice,
        "model": settings.model,
        "width": settings.width,
        "height": settings.height,
        "fps": settings.fps,
        "run": station.hls.token,
        "webrtc": {"ice_servers": ice_servers} if station.webrtc else None,
        "heartbeat": {"seconds": HEARTBEAT_SECONDS, "one_in": station.audience.one_in},
        "sequence": programme.sequence,
        "programme": [_item(item) for item in programme.items],
        "next_clip": _next_clip(station, now) if station.director.on_air.kind is Kind.SLATE else None,
    }


def _item(item: Item) -> dict[str, Any]:
    return {
        "kind": item.kind,
        "title": item.clip.title if item.clip else None,
        "rehearsal": bool(item.clip and item.clip.rehearsal),
        "frame": item.first_frame,
        "date": round(item.date, 3),
    }


def _next_clip(station: Station, now: float) -> dict[str, Any]:
    """How far along the clip is that will end the slate."""
    stages = list(Stage)
    job = max(station.scheduler.jobs, key=lambda job: (stages.index(job.stage), -job.started), default=None)
    first = not station.director.aired_frames[Kind.FRESH]
    if station.buffer.fresh or (job and job.stage is not Stage.GENERATING):
        return {"first": first, "stage": "preparing", "elapsed_seconds": None, "expected_seconds": None}
    if job is None or not job.accepted:
        return {"first": first, "stage": "waiting", "elapsed_seconds": None, "expected_seconds": None}
    elapsed, expected = round(now - job.started, 1), job.generator.job_seconds
    return {"first": first, "stage": "generating", "elapsed_seconds": elapsed, "expected_seconds": expected}


def _verdict(good: bool, otherwise: str) -> web.Response:
    return web.Response(status=200 if good else 503, text="ok\n" if good else f"{otherwise}\n", headers=_NEVER_CACHE)
