"""The event bus: hands each event to every observer, in the order in which they were added."""

import logging
from collections import Counter
from collections.abc import Iterator

from streamd.core.events import Emit, Event
from streamd.system.reports import Metric, Reporter, counter

log = logging.getLogger(__name__)

LOG_ONE_IN = 1000
"""An observer that fails on every event would otherwise flood the log."""


class Bus(Reporter):
    """Observers run inside `emit`, often on the air path, so they must not block. One that raises harms no other."""

    def __init__(self) -> None:
        self._observers: list[Emit] = []
        self._errors: Counter[str] = Counter()

    def observe(self, *observers: Emit) -> None:
        self._observers += observers

    def emit(self, event: Event) -> None:
        for observer in self._observers:
            try:
                observer(event)
            except Exception:
                name = getattr(observer, "__qualname__", type(observer).__name__)
                if self._errors[name] % LOG_ONE_IN == 0:
                    log.exception("%s failed on %s, which is a bug in streamd", name, type(event).__name__)
                self._errors[name] += 1

    def metrics(self, now: float) -> Iterator[Metric]:
        yield counter(
            "observer_errors",
            "Events that an observer failed on. It should stay 0, and the log has the traceback.",
            self._errors.total(),
        )
