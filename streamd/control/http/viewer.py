"""The viewer listener. Only the bot's routes need a token."""

from collections.abc import Collection, Iterable
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from streamd.control.http.clients import Clients
from streamd.control.http.prompt_routes import KEY_HEADER
from streamd.control.http.requests import refusals_as_json
from streamd.control.presence import Presence

_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST, DELETE",
    "Access-Control-Allow-Headers": f"Content-Type, {KEY_HEADER}",
    "Access-Control-Max-Age": "600",
}


def viewer_app(
    routes: Iterable[web.RouteDef], presence: Presence, clients: Clients, allowed_origins: Collection[str]
) -> web.Application:
    @web.middleware
    async def check_host(request: web.Request, handler: Handler) -> web.StreamResponse:
        clients.refuse_a_foreign_host(request)
        return await presence.on_request(request, handler)

    opening = [_open_to(allowed_origins)] if allowed_origins else []
    app = web.Application(middlewares=[*opening, refusals_as_json, check_host])
    app.add_routes(routes)
    return app


def _open_to(origins: Collection[str]) -> Middleware:
    """Lets pages of those sites use the viewer API. A bot's token has no place in a page."""

    @web.middleware
    async def allow_origins(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not request.path.startswith("/api/") or request.path.startswith("/api/bot/"):
            return await handler(request)
        is_allowed = (origin := request.headers.get("Origin", "")) in origins
        if request.method == "OPTIONS" and is_allowed:
            response: web.StreamResponse = web.Response(status=HTTPStatus.NO_CONTENT, headers=_PREFLIGHT)
        else:
            response = await handler(request)
        response.headers.add("Vary", "Origin")
        if is_allowed:
            response.headers["Access-Control-Allow-Origin"] = origin
            response.headers["Access-Control-Expose-Headers"] = "Retry-After"
        return response

    return allow_origins
