"""The viewer listener: the page, what it shows, the stream, and the health checks."""

import json
import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from aiohttp import web

from streamd.control.http.prompt_routes import ViewerPromptRoutes
from streamd.control.http.prompt_views import PromptViews
from streamd.control.http.requests import refusals_as_json
from streamd.control.station import Station
from streamd.core.audience import HEARTBEAT_SECONDS
from streamd.core.clips import AirKind
from streamd.core.jobs.job import JobStage
from streamd.deliver.hls.routes import HlsRoutes
from streamd.deliver.webrtc.routes import WhepRoutes
from streamd.playout.programme import Item

LONG_POLL_SECONDS = 3
FRESH_SECONDS = 0.1
_NEVER_CACHE = {"Cache-Control": "no-store"}


def viewer_app(station: Station, pages: Iterable[web.RouteDef]) -> web.Application:
    @lru_cache(maxsize=1)
    def channel_json(sequence: int, moment: int) -> bytes:
        """Written once for the whole audience, which asks at the same instant."""
        return json.dumps(channel(station, time.monotonic())).encode()

    async def get_channel(request: web.Request) -> web.Response:
        """With `after`, waits for the next GOP. All viewers then ask for the same URL, which a cache can merge."""
        if request.query.get("after") == str(station.playout.programme.sequence):
            await station.playout.programme.wait_for_next(LONG_POLL_SECONDS)
        body = channel_json(station.playout.programme.sequence, int(time.monotonic() / FRESH_SECONDS))
        return web.Response(body=body, content_type="application/json", headers={"Cache-Control": "max-age=1"})

    async def get_health(request: web.Request) -> web.Response:
        return _verdict(station.playout.advancing, "the timeline has stopped")

    async def get_readiness(request: web.Request) -> web.Response:
        return _verdict(station.playout.advancing and station.hls.window.playable, "viewers cannot play yet")

    app = web.Application(middlewares=[refusals_as_json])
    app.add_routes([*pages, *HlsRoutes(station.hls).table()])
    app.add_routes([web.get("/api/channel", get_channel), web.get("/healthz", get_health)])
    app.add_routes([web.get("/readyz", get_readiness), *ViewerPromptRoutes(station).table()])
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
        "prompts": {
            "closed": station.intake.closed_to_viewers_because,
            "max_characters": station.settings.prompts.max_characters,
            **PromptViews(station, now).public(),
        },
        "sequence": programme.sequence,
        "programme": [_item(item) for item in programme.items],
        "next_clip": _next_clip(station, now) if station.core.director.on_air.kind is AirKind.SLATE else None,
    }


def _item(item: Item) -> dict[str, Any]:
    return {
        "kind": item.kind,
        "title": item.clip.title if item.clip else None,
        "rehearsal": bool(item.clip and item.clip.rehearsal),
        "prompt": item.first_frame_of,
        "frame": item.first_frame,
        "date": round(item.date, 3),
    }


def _next_clip(station: Station, now: float) -> dict[str, Any]:
    """How far along the clip is that will end the slate."""
    stages = list(JobStage)
    job = max(station.core.scheduler.jobs, key=lambda job: (stages.index(job.stage), -job.started), default=None)
    first = not station.core.director.has_been_fresh
    if station.core.director.on_air.held:
        return {"first": first, "stage": "held", "elapsed_seconds": None, "expected_seconds": None}
    if station.core.buffer.fresh or (job and job.stage is not JobStage.GENERATING):
        return {"first": first, "stage": "preparing", "elapsed_seconds": None, "expected_seconds": None}
    if job is None or not job.accepted:
        return {"first": first, "stage": "waiting", "elapsed_seconds": None, "expected_seconds": None}
    elapsed, expected = round(now - job.started, 1), job.generator.job_seconds
    return {"first": first, "stage": "generating", "elapsed_seconds": elapsed, "expected_seconds": expected}


def _verdict(good: bool, otherwise: str) -> web.Response:
    return web.Response(status=200 if good else 503, text="ok\n" if good else f"{otherwise}\n", headers=_NEVER_CACHE)
