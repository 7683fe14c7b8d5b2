"""POST /api/alerts/test."""

from aiohttp import web

from streamd.control.http.requests import VIA
from streamd.core.events import Emit, OperatorActed
from streamd.monitoring.alerts.routes import AlertRoutes


class AlertTestRoutes:
    def __init__(self, alerts: AlertRoutes, emit: Emit) -> None:
        self._alerts = alerts
        self._emit = emit

    def table(self) -> list[web.RouteDef]:
        return [web.post("/api/alerts/test", self._test)]

    async def _test(self, request: web.Request) -> web.Response:
        routes = await self._alerts.test()
        took = f"{sum(route['ok'] for route in routes)} of {len(routes)} routes took it"
        self._emit(OperatorActed(request[VIA], "test alert", took))
        return web.json_response({"routes": routes})
