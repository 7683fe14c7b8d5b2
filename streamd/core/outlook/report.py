"""The status and metrics of the forecast, the target and the alarms."""

import math
from collections.abc import Iterator
from typing import Any

from streamd.core.outlook.alerts import Trouble
from streamd.core.outlook.assessor import Assessor
from streamd.core.outlook.target import BufferTarget
from streamd.core.policy import CurrentPolicy
from streamd.system.reports import Metric, Reporter, gauge, rounded


class OutlookReport(Reporter):
    def __init__(self, assessor: Assessor, target: BufferTarget, policy: CurrentPolicy) -> None:
        self._forecast = assessor.forecast
        self._fresh_share = assessor.fresh_share
        self._alarms = assessor.alarms
        self._target = target
        self._policy = policy

    def status(self, now: float) -> dict[str, Any]:
        outlook, incident, policy = self._forecast.outlook(now), self._alarms.incident, self._policy()
        return {
            "target_seconds": self._target.seconds,
            "target_is_auto": policy.target_seconds is None,
            "auto_target": {"seconds": self._target.automatic_seconds, "reason": self._target.reason},
            "supply": rounded(outlook.supply, 4),
            "least_supply": round(policy.least_supply, 4),
            "empty_in_seconds": rounded(outlook.empty_in, 1),
            "keeping_up": None if outlook.empty_in is None else outlook.empty_in == math.inf,
            "bottleneck": outlook.bottleneck,
            "more_servers": outlook.more_servers,
            "more_workers": outlook.more_workers,
            "fresh_share": rounded(self._fresh_share.value, 4),
            "expected_fresh_share": policy.expected_fresh_share,
            "least_fresh_share": round(policy.least_fresh_share, 4),
            "warning": self._alarms.warning,
            "incident": incident and {"trouble": incident.trouble, "seconds": round(now - incident.opened, 1)},
        }

    def metrics(self, now: float) -> Iterator[Metric]:
        outlook, incident, policy = self._forecast.outlook(now), self._alarms.incident, self._policy()
        yield gauge("buffer_target_seconds", "The lead that generation aims for.", self._target.seconds)
        yield gauge("buffer_empty_in_seconds", "The forecast; +Inf while supply keeps up.", outlook.empty_in)
        yield gauge("supply_ratio", "Seconds of footage that can be made ready each second.", outlook.supply)
        yield gauge("fresh_share", "Of the last hour's airtime.", self._fresh_share.value)
        yield gauge("expected_fresh_share", "As the operator declared it.", policy.expected_fresh_share)
        yield gauge("least_fresh_share", "A fresh share under this counts as low.", policy.least_fresh_share)
        yield gauge("underrun_warning", "1 while an underrun is expected soon.", self._alarms.warning)
        troubles = {trouble: bool(incident and incident.trouble is trouble) for trouble in Trouble}
        yield gauge("incident", "1 while an incident is open.", troubles, "trouble")
