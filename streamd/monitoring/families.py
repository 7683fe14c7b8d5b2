"""Metric families from values that are read at each scrape."""

from collections.abc import Mapping
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

Values = float | Mapping[Any, float | None] | None
"""One value, or one for each tuple of labels."""


def gauge(name: str, help: str, values: Values, *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"streamd_{name}", help, labels=labels), values)


def counter(name: str, help: str, values: Values, *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"streamd_{name}", help, labels=labels), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Values) -> Metric:
    """A value that is not yet measured is left out, never given as 0."""
    for labels, value in (values if isinstance(values, Mapping) else {(): values}).items():
        if value is not None:
            family.add_metric(labels, float(value))
    return family
