"""The viewer listener. Nothing on it needs a token."""

from collections.abc import Iterable

from aiohttp import web

from streamd.control.http.requests import refusals_as_json


def viewer_app(routes: Iterable[web.RouteDef]) -> web.Application:
    app = web.Application(middlewares=[refusals_as_json])
    app.add_routes(routes)
    return app
