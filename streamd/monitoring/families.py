"""Turns what the parts report into Prometheus metric families."""

from collections.abc import Iterable, Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from streamd.system.reports import Reporter

_FAMILIES: dict[str, type[GaugeMetricFamily | CounterMetricFamily]] = {
    "gauge": GaugeMetricFamily,
    "counter": CounterMetricFamily,
}


def families(reporters: Iterable[Reporter], now: float) -> Iterator[GaugeMetricFamily | CounterMetricFamily]:
    """A value that is not yet measured is left out, never given as 0."""
    for metric in (metric for reporter in reporters for metric in reporter.metrics(now)):
        family = _FAMILIES[metric.type](f"streamd_{metric.name}", metric.help, labels=metric.labels)
        for labels, value in (metric.values if isinstance(metric.values, Mapping) else {(): metric.values}).items():
            if value is not None:
                family.add_metric(list(map(str, labels if isinstance(labels, tuple) else [labels])), float(value))
        yield family
