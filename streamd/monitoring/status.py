"""The operator's view of the channel, put together from what each part reports."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

from streamd import __version__
from streamd.core.values.verdict import Level, Verdict
from streamd.system.clock import Clock
from streamd.system.reports import LOOK_AT_THE_LOG, Reporter


class Status:
    def __init__(self, reporters: Sequence[Reporter], core_verdict: Callable[[float], Verdict], clock: Clock) -> None:
        """Problems are listed in the order of `reporters`."""
        self._reporters = reporters
        self._core_verdict = core_verdict
        self._clock = clock
        self._started = clock.now()

    def read(self) -> dict[str, Any]:
        """The body of /api/status, for `sliced_json`. What is not yet measured is null."""
        now = self._clock.now()
        status: dict[str, Any] = {"version": __version__, "uptime_seconds": round(now - self._started, 1)}
        status["verdict"] = asdict(self.verdict())
        for reporter in self._reporters:
            for key, value in reporter.status(now).items():
                status[key] = status[key] | value if key in status else value
        return status | {"problems": self.problems()}

    def verdict(self) -> Verdict:
        """Core's own, but never "ok" while some part has a problem."""
        verdict = self._core_verdict(self._clock.now())
        if verdict.cause or not (problems := self.problems()):
            return verdict
        level = Level.ATTENTION if verdict.level is Level.OK else verdict.level
        return replace(verdict, level=level, cause=f"{problems[0]}.", advice=LOOK_AT_THE_LOG)

    def summary(self) -> str:
        verdict = self.verdict()
        return f"{verdict.summary} {verdict.cause or ''}"

    def problems(self) -> list[str]:
        found = (item for reporter in self._reporters for item in reporter.problems().items())
        return [f"{subject}: {problem}" for subject, problem in found if problem]
