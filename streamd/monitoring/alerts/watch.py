"""Raises an alert for each problem that has lasted, and another when it has gone."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from streamd.core.events import AlertRaised, Emit, OpenAlertsChanged
from streamd.core.values.alerts import Alert, AlertName, OpenAlert
from streamd.system.clock import Clock
from streamd.system.durations import format_duration
from streamd.system.reports import Metric, Problem, Reporter, gauge

LOOK_SECONDS = 5
CLEAR_SECONDS = 60
"""So that a part which keeps failing and recovering is one alert, and a restart ends none."""


class Watch(Reporter):
    def __init__(self, reporters: Sequence[Reporter], clock: Clock, emit: Emit) -> None:
        self._reporters = reporters
        self._clock = clock
        self._emit = emit
        self._open: dict[str, OpenAlert] = {}
        self._since: dict[str, float] = {}
        self._last_seen: dict[str, float] = {}

    def restore(self, alerts: Iterable[OpenAlert]) -> None:
        self._open = {alert.subject: alert for alert in alerts}
        self._last_seen = dict.fromkeys(self._open, self._clock.now())
        self._since = dict(self._last_seen)  # Their causes are taken to last until the first look.

    def announce(self, problem: Problem) -> None:
        """At once, unless it is open already."""
        if problem.subject not in self._open:
            self._since[problem.subject] = self._last_seen[problem.subject] = now = self._clock.now()
            self._begin(problem, now)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            self._look(self._clock.now())

    def status(self, now: float) -> dict[str, Any]:
        alerts = [
            {"subject": alert.subject, "severity": "page" if alert.pages else "ticket", "summary": alert.summary}
            | {"seconds": round(self._clock.date() - alert.date, 1), "clearing": alert.subject not in self._since}
            for alert in self._open.values()
        ]
        return {"alerts": {"open": alerts}}

    def metrics(self, now: float) -> Iterator[Metric]:
        alerts = {(alert.kind, alert.subject): 1 for alert in self._open.values()}
        yield gauge(
            "alert_open",
            "1 for each problem that the daemon has alerted on. The kind is other if it has no rule of its own.",
            alerts,
            "kind",
            "subject",
        )

    def _look(self, now: float) -> None:
        problems = {
            problem.subject: problem for reporter in self._reporters for problem in reporter.problems_to_alert(now)
        }
        self._since = {subject: self._since.get(subject, now) for subject in problems}
        for subject, problem in problems.items():
            if subject not in self._open and now - self._since[subject] >= problem.after_seconds:
                self._begin(problem, now)
        self._last_seen = {subject: now if subject in problems else self._last_seen[subject] for subject in self._open}
        for subject in [subject for subject, seen in self._last_seen.items() if now - seen >= CLEAR_SECONDS]:
            self._end(self._open.pop(subject))

    def _begin(self, problem: Problem, now: float) -> None:
        subject, began = problem.subject, self._clock.date_of(self._since[problem.subject])
        self._open[subject] = OpenAlert(subject, problem.kind, problem.summary, problem.pages, began)
        texts = problem.summary, problem.cause, problem.action
        self._announce(Alert(AlertName.PROBLEM_STARTED, *texts, subject=subject, urgent=problem.pages))

    def _end(self, alert: OpenAlert) -> None:
        lasted = format_duration(max(0, self._clock.date() - CLEAR_SECONDS - alert.date))
        summary = f"This is over, after about {lasted}: {alert.summary}"
        self._announce(Alert(AlertName.PROBLEM_ENDED, summary, subject=alert.subject, urgent=alert.pages))

    def _announce(self, alert: Alert) -> None:
        self._emit(AlertRaised(alert))
        self._emit(OpenAlertsChanged(list(self._open.values())))
