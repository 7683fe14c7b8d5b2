"""How a part describes itself. Monitoring loops over the parts, and knows none of them by name."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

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


def rounded(value: float | None, digits: int) -> float | None:
    """For the status. JSON has no infinity, so that becomes null."""
    return None if value is None or value == math.inf else round(value, digits)
