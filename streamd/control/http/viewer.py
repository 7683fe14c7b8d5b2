"""The viewer listener. Nothing on it needs a token."""

from collections.abc import Iterable

from aiohttp import web

from streamd.control.http.requests import refusals_as_json
from streamd.control.presence import Presence


def viewer_app(routes: Iterable[web.RouteDef], presence: Presence) -> web.Application:
    app = web.Application(middlewares=[presence.on_request, refusals_as_json])
    app.add_routes(routes)
    return app
