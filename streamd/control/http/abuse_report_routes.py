"""Viewers' reports of what is on screen."""

from http import HTTPStatus
from typing import Annotated

from aiohttp import web
from pydantic import BaseModel, Field

from streamd.control.http.clients import Clients
from streamd.control.http.requests import read_body
from streamd.core.channel import ChannelCore
from streamd.core.prompts.cooldown import Cooldown
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.values.entry import AbuseReport
from streamd.prompts.senders import Senders
from streamd.settings.live import LiveSettings
from streamd.system.clock import Clock
from streamd.system.durations import format_duration
from streamd.system.plain_text import one_line

HOUR = 3600


class AbuseReportBody(BaseModel, strict=True):
    """{}, or {"reason": "what is wrong, in up to 200 characters"}"""

    reason: Annotated[str, Field(max_length=200)] | None = None


class AbuseReportRoutes:
    def __init__(self, core: ChannelCore, live: LiveSettings, clients: Clients, senders: Senders, clock: Clock) -> None:
        self._core = core
        self._live = live
        self._clients = clients
        self._senders = senders
        self._clock = clock
        self._turns = Cooldown()

    def table(self) -> list[web.RouteDef]:
        return [web.post("/api/clips/{id}/reports", self._report)]

    async def _report(self, request: web.Request) -> web.Response:
        if not self._live.current.audience.reports:
            raise Refused(RefusalReason.NOT_FOUND, "this channel takes no reports")
        sender, body = self._senders.of(self._clients.of(request)), await read_body(request, AbuseReportBody)
        if self._core.bans.covering(sender, None):
            raise Refused(RefusalReason.FORBIDDEN, "this channel no longer takes reports from you")
        entry = self._core.library.require(request.match_info["id"])
        if not (is_repeat := any(earlier.sender == sender for earlier in entry.standing.reports)):
            self._take_a_turn(sender)
            report = AbuseReport(sender, self._clock.date(), one_line(body.reason or "") or None)
            self._core.takedowns.report(entry, report)
        return web.json_response({"received": True, "repeated": is_repeat}, status=HTTPStatus.ACCEPTED)

    def _take_a_turn(self, sender: str) -> None:
        """Each of a sender's turns comes back an hour after it was taken."""
        waits = []
        for turn in range(self._live.current.audience.reports_per_hour):
            if not (wait := self._turns.take(f"{sender} {turn}", HOUR, self._clock.now())):
                return
            waits.append(wait)
        raise Refused(
            RefusalReason.TOO_SOON, f"you can send another report in {format_duration(min(waits))}", min(waits)
        )
