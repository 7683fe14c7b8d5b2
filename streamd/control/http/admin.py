"""The admin listener. Everything but /metrics and the console's sign-in page needs a token."""

from collections.abc import Iterable, Sequence

from aiohttp import web
from aiohttp.typedefs import Handler

from streamd.control.http.clients import Clients
from streamd.control.http.requests import VIA, bears, refusals_as_json


def admin_app(
    pages: Sequence[web.RouteDef], routes: Iterable[web.RouteDef], clients: Clients, token: str, local_token: str
) -> web.Application:
    """`local_token` is the one that commands on this host find in the state directory."""
    open_paths = {"/metrics", *(page.path for page in pages)}

    @web.middleware
    async def require_token(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path == "/metrics":
            clients.refuse_a_foreign_host(request)
        if request.path in open_paths:
            return await handler(request)
        if bears(request, local_token):
            request[VIA] = "command line"
        elif bears(request, token):
            request[VIA] = "console" if request.headers.get("X-Requested-With") == "console" else "API"
        else:
            fix = "send 'Authorization: Bearer <token>'; unless you set one, it is admin-token in the state directory"
            return web.json_response({"error": fix}, status=401, headers={"WWW-Authenticate": "Bearer"})
        response = await handler(request)
        response.headers["Cache-Control"] = "no-store"
        return response

    app = web.Application(middlewares=[refusals_as_json, require_token])
    app.add_routes([*pages, *routes])
    return app
