"""The admin listener. Everything but /metrics and the console's sign-in page needs a token."""

import hmac
import time
from collections.abc import Sequence

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST

from streamd.control.actions import OperatorActions
from streamd.control.http.action_routes import ActionRoutes
from streamd.control.http.history_routes import HistoryRoutes
from streamd.control.http.prompt_routes import OperatorPromptRoutes
from streamd.control.http.requests import VIA, refusals_as_json
from streamd.control.station import Station
from streamd.core.status import status
from streamd.deliver.hls.routes import HlsRoutes
from streamd.monitoring.metrics import Metrics


def admin_app(
    station: Station,
    actions: OperatorActions,
    metrics: Metrics,
    pages: Sequence[web.RouteDef],
    token: str,
    local_token: str,
) -> web.Application:
    """`local_token` is the one that commands on this host find in the state directory."""
    open_paths = {"/metrics", *(page.path for page in pages)}

    @web.middleware
    async def require_token(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in open_paths:
            return await handler(request)
        if _bears(request, local_token):
            request[VIA] = "command line"
        elif _bears(request, token):
            request[VIA] = "console" if request.headers.get("X-Requested-With") == "console" else "API"
        else:
            fix = "send 'Authorization: Bearer <token>'; unless you set one, it is admin-token in the state directory"
            return web.json_response({"error": fix}, status=401, headers={"WWW-Authenticate": "Bearer"})
        response = await handler(request)
        response.headers["Cache-Control"] = "no-store"
        return response

    async def get_metrics(request: web.Request) -> web.Response:
        return web.Response(body=metrics.render(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def get_status(request: web.Request) -> web.Response:
        return web.json_response(status(station, time.monotonic()))

    app = web.Application(middlewares=[require_token, refusals_as_json])
    app.add_routes([*pages, web.get("/metrics", get_metrics), web.get("/api/status", get_status)])
    app.add_routes([*OperatorPromptRoutes(station, actions).table(), *ActionRoutes(station, actions).table()])
    # The console's picture comes from here, since the viewer port may be out of its reach.
    app.add_routes([*HistoryRoutes(station.history).table(), *HlsRoutes(station.hls).table()])
    return app


def _bears(request: web.Request, token: str) -> bool:
    scheme, _, offered = request.headers.get("Authorization", "").partition(" ")
    return hmac.compare_digest(offered.strip().encode(errors="replace"), token.encode()) and scheme.lower() == "bearer"
