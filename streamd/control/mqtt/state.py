"""Whether the broker is connected. A channel without one has this too, so that its status has the same fields."""

import logging
from collections.abc import Iterator
from typing import Any

from streamd.system.reports import Metric, Reporter, gauge

log = logging.getLogger(__name__)


class BrokerState(Reporter):
    def __init__(self) -> None:
        self._up: bool | None = None
        self._problem: str | None = None

    @property
    def is_up(self) -> bool:
        return bool(self._up)

    def connected(self) -> None:
        log.info("connected to the MQTT broker")
        self._up, self._problem = True, None

    def refused(self, topic: str) -> None:
        problem = f"the broker refuses the subscription to {topic}; let this user read it"
        self._problem = "; ".join(filter(None, [self._problem, problem]))
        log.error("MQTT: %s", problem)

    def disconnected(self, cause: object) -> None:
        self._problem = f"no connection to the broker: {cause}"
        if self._up is not False:
            log.warning("MQTT: %s; will keep trying", self._problem)
        self._up = False

    def status(self, now: float) -> dict[str, Any]:
        return {"mqtt_up": self._up}

    def metrics(self, now: float) -> Iterator[Metric]:
        yield gauge("mqtt_up", "1 while the broker is connected.", self._up)

    def problems(self) -> dict[str, str | None]:
        return {"MQTT": self._problem}
