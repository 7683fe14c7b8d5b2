"""The status and metrics of the forecast, the target and the alarms."""

import math
from collections.abc import Iterator
from typing import Any

from streamd.core.clips import AirKind
from streamd.core.forecast.forecast import Forecast
from streamd.core.forecast.meter import Meter
from streamd.core.forecast.sizing import round_share, stretch_to_keep_up
from streamd.core.health.health import Health
from streamd.core.health.view import Cause
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.jobs.supply import supply_at_smaller_sizes
from streamd.core.library.reruns import Reruns
from streamd.core.policy import CurrentPolicy
from streamd.core.stages import JobStage
from streamd.core.values.alerts import IncidentKind
from streamd.system.reports import Metric, Problem, Reporter, gauge, rounded

_SLATE = "Viewers see the slate."


class HealthReport(Reporter):
    def __init__(
        self, health: Health, meter: Meter, scheduler: Scheduler, reruns: Reruns, policy: CurrentPolicy
    ) -> None:
        self._health, self._alarms = health, health.alarms
        self._meter, self._target, self._stretcher = meter, meter.target, meter.stretcher
        self._expected, self._fresh_share = meter.expected_share, meter.fresh_share
        self._scheduler = scheduler
        self._reruns = reruns
        self._policy = policy

    def status(self, now: float) -> dict[str, Any]:
        forecast, incident, policy = self._health.view(now).forecast, self._alarms.incident, self._policy()
        airtime = forecast.airtime_supply
        return {
            "target_seconds": self._target.seconds,
            "target_is_auto": policy.target_seconds is None,
            "auto_target": {"seconds": self._target.automatic_seconds, "reason": self._target.reason},
            "supply": rounded(forecast.supply, 4),
            "least_supply": round(self._expected.least_supply, 4),
            "empty_in_seconds": rounded(forecast.empty_in, 1),
            "keeping_up": None if forecast.empty_in is None else forecast.empty_in == math.inf,
            "bottleneck": forecast.bottleneck,
            "more_servers": forecast.more_servers,
            "more_workers": forecast.more_workers,
            "fresh_share": rounded(self._fresh_share.value, 4),
            "expected_fresh_share": self._expected.known,
            "share_is_auto": policy.expected_fresh_share is None,
            "share_is_learnt": policy.expected_fresh_share is None and self._expected.learnt is not None,
            "suggested_fresh_share": round_share(airtime) if airtime and airtime < 1 else None,
            "stretch": self._stretch(forecast),
            "smaller_sizes": self._smaller_sizes(forecast),
            "reruns": {"round_seconds": rounded(self._rerun_round_seconds(), 0)},
            "least_fresh_share": round(self._meter.least_fresh_share, 4),
            "warning": self._alarms.warning,
            "incident": incident and {"trouble": incident.kind, "seconds": round(now - incident.opened, 1)},
        }

    def metrics(self, now: float) -> Iterator[Metric]:
        forecast, incident = self._health.view(now).forecast, self._alarms.incident
        yield gauge("buffer_target_seconds", "The lead that generation aims for.", self._target.seconds)
        yield gauge(
            "buffer_empty_in_seconds",
            "The time until the lead is forecast to be spent; +Inf while supply keeps up.",
            forecast.empty_in,
        )
        yield gauge(
            "supply_ratio",
            "Seconds of footage that can be made ready each second, without slow motion.",
            forecast.supply,
        )
        yield gauge(
            "fresh_share", "The fresh share of the last hour's airtime, less any held slate.", self._fresh_share.value
        )
        yield gauge("expected_fresh_share", "The fresh share that is declared or learnt.", self._expected.known)
        yield gauge("stretch_ratio", "How much the last ambient clip was slowed.", self._stretcher.current)
        yield gauge(
            "least_fresh_share",
            "A fresh share under this is low: 90% of the expected one, less what prompts and a filling reserve cost.",
            self._meter.least_fresh_share,
        )
        yield gauge("underrun_warning", "1 while an underrun is expected soon.", self._alarms.warning)
        kinds = {kind: bool(incident and incident.kind is kind) for kind in IncidentKind}
        yield gauge("incident", "1 while an incident is open: underrun or no_first_clip.", kinds, "trouble")

    def problems_to_alert(self, now: float) -> Iterator[Problem]:
        share, least = self._fresh_share.value, self._meter.least_fresh_share
        if share is not None and share < least and not self._fresh_share.covers_idling:
            summary, cause = "Less airtime is fresh than was declared.", f"{share:.0%} of the last hour was."
            action = "Look at the status, which names the cause."
            yield Problem("fresh share", summary, cause, action, "fresh_share_low", 1800)
        view = self._health.view(now)
        if view.on_air is AirKind.SLATE and not view.has(Cause.OPENING, Cause.IDLE):
            if view.has(Cause.FORCED_SLATE):
                yield Problem("slate", _SLATE, "An operator holds it on air.", "Go back on air.", "slate_on_air", 60)
            elif view.has_been_fresh:
                cause = "There is no rerun to air." if view.has(Cause.NO_RERUNS) else "No rerun can be read."
                yield Problem("slate", _SLATE, cause, "Add filler, or raise rerun_megabytes.", "slate_on_air", 60)

    def _stretch(self, forecast: Forecast) -> dict[str, Any]:
        most = self._policy().max_stretch
        would_close = forecast.supply and forecast.supply * most < 1 and forecast.bottleneck is JobStage.GENERATING
        return {
            "current": round(self._stretcher.current, 3),
            "max": most,
            "limited_by_preparing": self._stretcher.limited_by_preparing,
            "suggested_max": stretch_to_keep_up(forecast.supply) if forecast.supply and would_close else None,
        }

    def _smaller_sizes(self, forecast: Forecast) -> list[dict[str, Any]]:
        """Down to the first that would make all airtime fresh."""
        found: list[dict[str, Any]] = []
        if forecast.bottleneck is JobStage.GENERATING and 0 < (share := forecast.airtime_supply or 0) < 1:
            for size, supply in supply_at_smaller_sizes(self._scheduler).items():
                if share < 1 and supply * forecast.stretch > share:
                    share = min(1, supply * forecast.stretch)
                    found.append({"size": str(size), "supply": round(supply, 2), "fresh_share": round_share(share)})
        return found

    def _rerun_round_seconds(self) -> float | None:
        """How long a scene takes to come round on average, at the last hour's share of reruns."""
        share = self._fresh_share.value or 0
        return seconds / (1 - share) if (seconds := self._reruns.on_air.seconds) and share < 1 else None
