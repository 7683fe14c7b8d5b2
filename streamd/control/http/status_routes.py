"""The status and the metrics over HTTP."""

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from streamd.monitoring.metrics import Metrics
from streamd.monitoring.status import Status
from streamd.system.sliced_json import sliced_json


class StatusRoutes:
    def __init__(self, status: Status, metrics: Metrics) -> None:
        self._status = status
        self._metrics = metrics

    def table(self) -> list[web.RouteDef]:
        return [web.get("/api/status", self._get_status), web.get("/metrics", self._get_metrics)]

    async def _get_status(self, request: web.Request) -> web.Response:
        return web.json_response(text=await sliced_json(self._status.read()))

    async def _get_metrics(self, request: web.Request) -> web.Response:
        return web.Response(body=self._metrics.render(), headers={"Content-Type": CONTENT_TYPE_LATEST})
