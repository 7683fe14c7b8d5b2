"""Hands each alert to every route that wants its severity, and tries the routes on request."""

import asyncio
import html
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from streamd.core.events import AlertRaised, Emit, Event, UnsentAlertsChanged
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.values.alerts import Alert, AlertName
from streamd.monitoring.alerts import webhook
from streamd.monitoring.alerts.apprise_route import AppriseRoute
from streamd.monitoring.alerts.outbox import Answer, Body, Outbox, Route
from streamd.settings.notify_list import NotifyUrl
from streamd.system.clock import Clock
from streamd.system.reports import Metric, Reporter, gauge

PROCESSES_AT_ONCE = 4
TEST = Alert(AlertName.TEST, "This is a test alert.", action="Nothing is wrong.", subject="test")

Trial = Callable[[Alert], Awaitable[Answer]]


def body_of(alert: Alert, channel: str, date: float) -> Body:
    # Chat services show `text`. A cause may quote a server, whose "<!channel>" must stay text.
    text = html.escape(f"{channel}: {alert.text}", quote=False)
    return {"event": alert.name, "time": round(date, 3), "channel_name": channel, "text": text} | alert.details


class AlertRoutes(Reporter):
    def __init__(
        self, webhook_url: str | None, notify: Sequence[NotifyUrl], channel: str, clock: Clock, emit: Emit
    ) -> None:
        places = asyncio.Semaphore(PROCESSES_AT_ONCE)
        routes: list[Route] = [webhook.Webhook(webhook_url)] if webhook_url else []
        routes += (AppriseRoute(address, places) for address in notify)
        self._outboxes = {route.name: Outbox(route, self._store) for route in routes}
        self._trials: dict[str, Trial] = {name: partial(self._try, box) for name, box in self._outboxes.items()}
        self._channel = channel
        self._clock = clock
        self._emit = emit

    def add_trial(self, name: str, trial: Trial) -> None:
        """For a route that queues its alerts itself."""
        self._trials[name] = trial

    def restore(self, unsent: Sequence[Body]) -> None:
        """Format 2 stored only the webhook's, with no route. Formats 2 and 3 have the name as `channel`."""
        for name, outbox in self._outboxes.items():
            own = (body for body in unsent if body.get("route", webhook.NAME) == name)
            fields = ({key: value for key, value in body.items() if key not in ("route", "channel")} for body in own)
            outbox.restore({"channel_name": self._channel} | body for body in fields)

    def on_event(self, event: Event) -> None:
        if isinstance(event, AlertRaised):
            for outbox in self._outboxes.values():
                if event.alert.pages or outbox.route.least_severity == "ticket":
                    outbox.add(self._body(event.alert))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for outbox in self._outboxes.values():
                tasks.create_task(outbox.run())

    async def test(self) -> list[dict[str, Any]]:
        """Every route's answer to a test alert, whatever its least severity."""
        if not self._trials:
            fix = "set alerts.notify_env, alerts.notify_file or alerts.webhook_url, and restart"
            raise Refused(RefusalReason.CONFLICT, f"this channel has no alert route; {fix}")
        answers = await asyncio.gather(*(trial(TEST) for trial in self._trials.values()))
        return [
            {"name": name, "ok": not answer.problem, "answer": answer.problem or "it took the message"}
            for name, answer in zip(self._trials, answers, strict=True)
        ]

    def status(self, now: float) -> dict[str, Any]:
        routes = [
            {
                "name": name,
                "least_severity": box.route.least_severity,
                "problem": box.problem,
                "unsent": len(box.unsent),
            }
            for name, box in self._outboxes.items()
        ]
        return {"alerts": {"routes": routes}}

    def metrics(self, now: float) -> Iterator[Metric]:
        up = {name: outbox.problem is None for name, outbox in self._outboxes.items()}
        yield gauge("alert_route_up", "0 while an alert route fails.", up, "route")

    def problems(self) -> Mapping[str, str | None]:
        return {f"alerts to {name}": outbox.problem for name, outbox in self._outboxes.items()}

    async def _try(self, outbox: Outbox, alert: Alert) -> Answer:
        return await outbox.send_now(self._body(alert))

    def _body(self, alert: Alert) -> Body:
        return body_of(alert, self._channel, self._clock.date())

    def _store(self) -> None:
        unsent = [body | {"route": name} for name, outbox in self._outboxes.items() for body in outbox.unsent]
        self._emit(UnsentAlertsChanged(unsent))
