"""The report over HTTP."""

from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from streamd.control.http.requests import read_choice, read_number
from streamd.core.refusals import RefusalReason, Refused
from streamd.system.clock import Clock
from streamd.system.helper import HelperFailed

DAY = 86_400
MakeReport = Callable[..., Awaitable[dict[str, Any]]]
"""From a Unix time and `replay`."""


class ReportRoutes:
    def __init__(self, make_report: MakeReport, clock: Clock) -> None:
        self._make_report = make_report
        self._clock = clock

    def table(self) -> list[web.RouteDef]:
        return [web.get("/api/report", self._report)]

    async def _report(self, request: web.Request) -> web.Response:
        since = self._clock.date() - read_number(request, "seconds", DAY, 60, 366 * DAY)
        replay = read_choice(request, "replay", ("true", "false")) != "false"
        try:
            return web.json_response(await self._make_report(since, replay=replay))
        except HelperFailed as error:
            raise Refused(RefusalReason.UNAVAILABLE, f"the report cannot be made: {error}") from error
