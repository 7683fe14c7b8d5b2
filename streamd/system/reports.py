"""How a part describes itself. Monitoring loops over the parts, and knows none of them by name."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

LOOK_AT_THE_LOG = "Put that right; the log has more."
NEEDS_A_PERSON = "needs_a_person"
"""The kind of the problems that page, and that only the daemon can judge."""

MetricValues = float | Mapping[Any, float | None] | None
"""One value, or one for each label value or tuple of label values. None means not measured, and is left out."""


@dataclass(frozen=True)
class Metric:
    type: Literal["gauge", "counter"]
    name: str
    help: str
    values: MetricValues
    labels: tuple[str, ...]


def gauge(name: str, help: str, values: MetricValues, *labels: str) -> Metric:
    return Metric("gauge", name, help, values, labels)


def counter(name: str, help: str, values: MetricValues, *labels: str) -> Metric:
    return Metric("counter", name, help, values, labels)


@dataclass(frozen=True)
class Fault:
    cause: str
    fix: str
    """A clause in lower case, as is the cause."""

    def __str__(self) -> str:
        return f"{self.cause}; {self.fix}"


@dataclass(frozen=True)
class Problem:
    """Something that a person is told of, once it has lasted `after_seconds`. The texts are whole sentences."""

    subject: str
    summary: str
    cause: str | None = None
    action: str | None = None
    kind: str = "other"
    """Every other kind has a rule of its own in config/alerts.yml."""
    after_seconds: float = 30
    pages: bool = False


class Reporter:
    """A part overrides what it has to report. These run on the event loop, and must not block."""

    def status(self, now: float) -> dict[str, Any]:
        """Its fields of /api/status. Objects that two parts give under one key are merged.

        A field whose list grows with the library is an iterator over a copy, for `sliced_json`.
        """
        return {}

    def metrics(self, now: float) -> Iterable[Metric]:
        return ()

    def problems(self) -> Mapping[str, str | None]:
        """By subject, what an operator should look into, in plain words. None means that all is well."""
        return {}

    def problems_to_alert(self, now: float) -> Iterable[Problem]:
        """What calls for an alert if it lasts. Unless a part says otherwise, each of its problems does."""
        return [
            Problem(subject, f"There is a problem: {subject}.", f"{problem[0].upper()}{problem[1:]}.", LOOK_AT_THE_LOG)
            for subject, problem in self.problems().items()
            if problem
        ]


def rounded(value: float | None, digits: int) -> float | None:
    """For the status. JSON has no infinity, so that becomes null."""
    return None if value is None or value == math.inf else round(value, digits)
