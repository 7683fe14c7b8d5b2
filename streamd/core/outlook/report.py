"""The status and metrics of the forecast, the target and the alarms."""

import math
from collections.abc import Iterator
from typing import Any

from streamd.core.air.reruns import Reruns
from streamd.core.jobs.stretcher import Stretcher
from streamd.core.outlook.alerts import Trouble
from streamd.core.outlook.assessor import Assessor
from streamd.core.outlook.forecast import Outlook
from streamd.core.outlook.sizing import round_share, stretch_to_keep_up
from streamd.core.outlook.target import BufferTarget
from streamd.core.policy import CurrentPolicy
from streamd.core.stages import JobStage
from streamd.system.reports import Concern, Metric, Reporter, gauge, rounded


class OutlookReport(Reporter):
    def __init__(
        self, assessor: Assessor, target: BufferTarget, stretcher: Stretcher, reruns: Reruns, policy: CurrentPolicy
    ) -> None:
        self._assessor = assessor
        self._expected = assessor.expected_share
        self._stretcher = stretcher
        self._reruns = reruns
        self._forecast = assessor.forecast
        self._fresh_share = assessor.fresh_share
        self._alarms = assessor.alarms
        self._target = target
        self._policy = policy

    def status(self, now: float) -> dict[str, Any]:
        outlook, incident, policy = self._forecast.outlook(now), self._alarms.incident, self._policy()
        airtime = outlook.airtime_supply
        return {
            "target_seconds": self._target.seconds,
            "target_is_auto": policy.target_seconds is None,
            "auto_target": {"seconds": self._target.automatic_seconds, "reason": self._target.reason},
            "supply": rounded(outlook.supply, 4),
            "least_supply": round(self._expected.least_supply, 4),
            "empty_in_seconds": rounded(outlook.empty_in, 1),
            "keeping_up": None if outlook.empty_in is None else outlook.empty_in == math.inf,
            "bottleneck": outlook.bottleneck,
            "more_servers": outlook.more_servers,
            "more_workers": outlook.more_workers,
            "fresh_share": rounded(self._fresh_share.value, 4),
            "expected_fresh_share": self._expected.known,
            "share_is_auto": policy.expected_fresh_share is None,
            "share_is_learnt": policy.expected_fresh_share is None and self._expected.learnt is not None,
            "suggested_fresh_share": round_share(airtime) if airtime and airtime < 1 else None,
            "stretch": self._stretch(outlook),
            "reruns": {"round_seconds": rounded(self._rerun_round_seconds(), 0)},
            "least_fresh_share": round(self._assessor.least_fresh_share, 4),
            "warning": self._alarms.warning,
            "incident": incident and {"trouble": incident.trouble, "seconds": round(now - incident.opened, 1)},
        }

    def metrics(self, now: float) -> Iterator[Metric]:
        outlook, incident = self._forecast.outlook(now), self._alarms.incident
        yield gauge("buffer_target_seconds", "The lead that generation aims for.", self._target.seconds)
        yield gauge("buffer_empty_in_seconds", "The forecast; +Inf while supply keeps up.", outlook.empty_in)
        yield gauge("supply_ratio", "Seconds of footage that can be made ready each second.", outlook.supply)
        yield gauge("fresh_share", "Of the last hour's airtime.", self._fresh_share.value)
        yield gauge("expected_fresh_share", "As declared, or as learnt.", self._expected.known)
        yield gauge("stretch_ratio", "How much the last ambient clip was slowed.", self._stretcher.current)
        yield gauge("least_fresh_share", "A fresh share under this counts as low.", self._assessor.least_fresh_share)
        yield gauge("underrun_warning", "1 while an underrun is expected soon.", self._alarms.warning)
        troubles = {trouble: bool(incident and incident.trouble is trouble) for trouble in Trouble}
        yield gauge("incident", "1 while an incident is open.", troubles, "trouble")

    def concerns(self, now: float) -> Iterator[Concern]:
        share, least = self._fresh_share.value, self._assessor.least_fresh_share
        if share is not None and share < least and not self._fresh_share.covers_idling:
            summary, cause = "Less airtime is fresh than was declared.", f"{share:.0%} of the last hour was."
            action = "Look at the status, which names the cause."
            yield Concern("fresh share", summary, cause, action, "fresh_share_low", 1800)

    def _stretch(self, outlook: Outlook) -> dict[str, Any]:
        most = self._policy().max_stretch
        would_close = outlook.supply and outlook.supply * most < 1 and outlook.bottleneck is JobStage.GENERATING
        return {
            "current": round(self._stretcher.current, 3),
            "max": most,
            "limited_by_preparing": self._stretcher.limited_by_preparing,
            "suggested_max": stretch_to_keep_up(outlook.supply) if outlook.supply and would_close else None,
        }

    def _rerun_round_seconds(self) -> float | None:
        """How long a scene takes to come round on average, at the last hour's share of reruns."""
        share = self._fresh_share.value or 0
        return seconds / (1 - share) if (seconds := self._reruns.on_air.seconds) and share < 1 else None
