"""The admin listener. Everything but /metrics needs the token."""

import hmac
import time

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST

from streamd.control.metrics import Metrics
from streamd.control.prompt_routes import PromptRoutes, refusals_as_json
from streamd.control.station import Station
from streamd.control.status import status

OPEN_PATHS = frozenset({"/metrics"})


def admin_app(station: Station, metrics: Metrics, token: str) -> web.Application:
    @web.middleware
    async def require_token(request: web.Request, handler: Handler) -> web.StreamResponse:
        scheme, _, offered = request.headers.get("Authorization", "").partition(" ")
        matches = hmac.compare_digest(offered.strip().encode(errors="replace"), token.encode())
        if request.path in OPEN_PATHS or (scheme.lower() == "bearer" and matches):
            return await handler(request)
        fix = "send 'Authorization: Bearer <token>'; unless you set one, it is in admin-token in the state directory"
        return web.json_response({"error": fix}, status=401, headers={"WWW-Authenticate": "Bearer"})

    async def get_metrics(request: web.Request) -> web.Response:
        return web.Response(body=metrics.render(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def get_status(request: web.Request) -> web.Response:
        return web.json_response(status(station, time.monotonic()), headers={"Cache-Control": "no-store"})

    app = web.Application(middlewares=[require_token, refusals_as_json], client_max_size=64 * 1024)
    app.add_routes([web.get("/metrics", get_metrics), web.get("/api/status", get_status)])
    app.add_routes(PromptRoutes(station).for_operators())
    return app
