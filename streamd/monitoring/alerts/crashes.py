"""Tells of a start that follows a crash, and pages once for a run of them."""

from collections.abc import Iterator

from streamd.core.events import AlertRaised, Emit
from streamd.core.values.alerts import Alert, AlertName
from streamd.monitoring.alerts.watch import Watch
from streamd.store.meta import Meta, MetaStore
from streamd.system.clock import Clock
from streamd.system.durations import format_duration
from streamd.system.reports import NEEDS_A_PERSON, Problem, Reporter

CRASHES_TO_PAGE = 3
STEADY_SECONDS = 1800
"""After so long without another, a run of crashes is over."""
_ADVICE = "Look for the cause in streamd's log. If that has none, see whether `dmesg` shows a lack of memory."


class Crashes(Reporter):
    def __init__(self, meta: MetaStore, clock: Clock, emit: Emit) -> None:
        self._meta = meta
        self._clock = clock
        self._emit = emit
        self._in_a_row, self._last = 0, 0.0

    def begin_run(self, stored: Meta, watch: Watch) -> None:
        """A loop may be too quick for `watch` to take its first look."""
        date = self._clock.date()
        self._in_a_row, self._last = stored.get("crashes", (0, 0))
        if stored.get("running"):
            self._in_a_row, self._last = 1 + self._in_a_row * (date - self._last < STEADY_SECONDS), date
            if self._in_a_row < CRASHES_TO_PAGE:
                off_air = format_duration(max(0, date - stored.get("sequence_date", date)))
                summary = f"streamd is back after a crash. It was off air for {off_air}."
                self._emit(AlertRaised(Alert(AlertName.CRASHED, summary, action=_ADVICE, subject="crash")))
            for problem in self.problems_to_alert(self._clock.now()):
                watch.announce(problem)
        self._meta.write(running=True, crashes=(self._in_a_row, self._last))

    def end_run(self) -> None:
        """It was asked to stop."""
        self._meta.write(running=False)

    def problems_to_alert(self, now: float) -> Iterator[Problem]:
        if self._in_a_row >= CRASHES_TO_PAGE and self._clock.date() - self._last < STEADY_SECONDS:
            cause = f"It has crashed {self._in_a_row} times, each within {format_duration(STEADY_SECONDS)} of the last."
            yield Problem("crash loop", "streamd keeps crashing.", cause, _ADVICE, NEEDS_A_PERSON, 0, pages=True)
