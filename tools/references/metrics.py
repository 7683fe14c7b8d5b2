"""The page that lists the metrics. They are read from the source, since no one channel has them all."""

import ast
from collections.abc import Iterator
from pathlib import Path

import streamd

_HEAD = """\
# Metrics

`GET /metrics` on the admin port gives these in Prometheus's format, and needs no token. Counters start at zero with the
daemon, and histograms have buckets up to an hour. A value that is not yet measured is absent, as are the metrics of a
feature that is off. [config/grafana.json](../../config/grafana.json) is a dashboard of them.

| Metric | Type | |
|---|---|---|
"""
_MAKERS = {"gauge": ("gauge", "", 3), "counter": ("counter", "_total", 3), "_histogram": ("histogram", "", 2)}
"""For each function, the type, the name's suffix, and the argument at which the labels begin."""


def page() -> str:
    return _HEAD + "".join(sorted(row for path in Path(streamd.__file__).parent.rglob("*.py") for row in _rows(path)))


def _rows(path: Path) -> Iterator[str]:
    source = path.read_text()
    for node in ast.walk(ast.parse(source)) if any(f"{maker}(" in source for maker in _MAKERS) else ():
        if isinstance(node, ast.Call) and (maker := _MAKERS.get(ast.unparse(node.func).removeprefix("self."))):
            kind, suffix, first_label = maker
            name, help, *labels = map(ast.literal_eval, [*node.args[:2], *node.args[first_label:]])
            yield f"| `streamd_{name}{suffix}{'{' + ','.join(labels) + '}' if labels else ''}` | {kind} | {help} |\n"
