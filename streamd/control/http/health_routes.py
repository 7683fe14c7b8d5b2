"""The liveness and readiness checks."""

from aiohttp import web

from streamd.deliver.hls.output import HlsOutput
from streamd.playout.air_loop import AirLoop


class HealthRoutes:
    def __init__(self, air_loop: AirLoop, hls: HlsOutput) -> None:
        self._air_loop = air_loop
        self._hls = hls

    def table(self) -> list[web.RouteDef]:
        return [web.get("/healthz", self._health), web.get("/readyz", self._readiness)]

    async def _health(self, request: web.Request) -> web.Response:
        return _answer(self._air_loop.advancing, "the timeline has stopped")

    async def _readiness(self, request: web.Request) -> web.Response:
        return _answer(is_playing(self._air_loop, self._hls), "viewers cannot play yet")


def is_playing(air_loop: AirLoop, hls: HlsOutput) -> bool:
    return air_loop.advancing and hls.window.playable


def _answer(good: bool, otherwise: str) -> web.Response:
    text = "ok\n" if good else f"{otherwise}\n"
    return web.Response(status=200 if good else 503, text=text, headers={"Cache-Control": "no-store"})
