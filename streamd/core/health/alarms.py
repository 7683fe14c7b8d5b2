"""When a person is told: the warning that the buffer will run dry, and incidents.

Every route follows this one decision, so none pages where another is silent.
"""

from streamd.core.air.pacer import DUE_PART
from streamd.core.events import Emit, IncidentChanged
from streamd.core.health.view import Cause, View
from streamd.core.policy import CurrentPolicy
from streamd.core.values.alerts import WARN_AFTER_SECONDS, AlertName, Incident, IncidentKind

WARN_FOR_SECONDS = 60.0
"""A warning outlasts its cause by this long, so that a wavering forecast is one warning."""
STEADY_SECONDS = 30.0
"""After a relapse, an incident is called recovering only after this long, or its advice would flip with each clip."""
ROUNDS_MISSED = 3
GRACE_SECONDS = 30.0
ALL_DOWN_SECONDS = 60.0


class Alarms:
    def __init__(self, policy: CurrentPolicy, emit: Emit) -> None:
        self.warning = False
        self.incident: Incident | None = None
        self.ends_in: float | None = None
        """While an incident is recovering: how much longer that must last."""
        self._policy = policy
        self._emit = emit
        self._at_risk_for = 0.0
        self._safe_for = 0.0
        self._well_for = 0.0
        self._waited_for_first = 0.0
        self._down_for = 0.0
        self._owed = 0.0
        self._stalled_for = 0.0
        self._unfinished_seconds = 0.0
        self._excused = False
        self._has_relapsed = False

    @property
    def at_risk(self) -> bool:
        """The warning is up, and its cause has not gone."""
        return self.warning and not self._safe_for

    @property
    def is_alarmed(self) -> bool:
        return self.at_risk or bool(self.incident and not self.ends_in)

    def restore(self, incident: Incident | None) -> None:
        """An incident that is still open must not page again, and must still be seen to end."""
        self.incident = incident

    def clear_warning(self) -> None:
        self.warning = False

    def tick(self, view: View, seconds: float) -> AlertName | None:
        """`seconds` have aired since the last tick. Returns what is to be announced."""
        # A generator that is put back needs time for its first clip.
        has_caught_up = not view.reserve.spent if view.reserve else view.is_fresh
        is_by_choice = view.has(Cause.DRAINED, Cause.SHOW_CHANGE) and not view.any_stalled
        self._excused = is_by_choice or (self._excused and not (has_caught_up or view.any_stalled))
        kind = self._incident_kind(view, seconds)
        if self.incident:
            return self._recover(view, seconds, lasts=kind is not None or self._excused)
        if kind:
            self.incident, self.warning, self._at_risk_for = Incident(kind, view.now), False, 0
            self._emit(IncidentChanged(self.incident))
            return AlertName.INCIDENT_STARTED
        return self._warn(view, seconds)

    def _incident_kind(self, view: View, seconds: float) -> IncidentKind | None:
        share, reserve = view.share, view.reserve
        if not share or self._excused or view.has(Cause.IDLE, Cause.BUDGET):
            self._owed = self._down_for = self._stalled_for = 0
            return None
        if not view.has_been_fresh:
            grew, self._unfinished_seconds = view.unfinished_seconds > self._unfinished_seconds, view.unfinished_seconds
            self._waited_for_first = 0 if grew else self._waited_for_first + seconds
            # A new channel's server may still be starting. One that has aired before has no such allowance.
            self._down_for = self._down_for + seconds if view.all_down and view.has_history else 0
            too_long = self._waited_for_first >= self._policy().first_clip_seconds or self._down_for >= ALL_DOWN_SECONDS
            return IncidentKind.NO_FIRST_CLIP if too_long else None
        if share == 1:
            return IncidentKind.UNDERRUN if view.underrun else None
        # Below 1, reruns are expected. What counts is the fresh footage that is owed against the declared share.
        allowance = DUE_PART * (ROUNDS_MISSED * view.round_seconds + GRACE_SECONDS * share)
        self._owed = min(max(self._owed + (DUE_PART * share - view.is_fresh) * seconds, 0), allowance)
        self._down_for = self._down_for + seconds if view.all_down and not view.is_fresh else 0
        behind = self._owed >= allowance or self._down_for >= ALL_DOWN_SECONDS
        if not reserve:
            return IncidentKind.UNDERRUN if behind else None
        # A hang pages as the last of the reserve goes on air. With no reserve to spend, it must first have lasted.
        self._stalled_for = self._stalled_for + seconds if reserve.all_stalled else 0
        hangs = reserve.all_stalled and (view.is_fresh or self._stalled_for >= ALL_DOWN_SECONDS)
        return IncidentKind.UNDERRUN if (hangs and reserve.spent) or (behind and view.underrun) else None

    def _recover(self, view: View, seconds: float, *, lasts: bool) -> AlertName | None:
        share, supply = view.share, view.forecast.airtime_supply or 0
        if share:
            is_well = self._has_refilled(view) if view.has(Cause.IDLE) else view.has_been_fresh and not lasts
            self._well_for = self._well_for + seconds if is_well and not view.is_starved else 0
            two_rounds = 2 * view.round_seconds / share if share < 1 else 0
            will_last = share < 1 or view.has(Cause.IDLE, Cause.BUDGET) or view.buffer_is_full or supply >= 1
            left = max(self._policy().recovery_seconds, two_rounds) - self._well_for
            self._has_relapsed |= bool(self.ends_in and not self._well_for)
            is_steady = self._well_for > (STEADY_SECONDS if self._has_relapsed else 0)
            self.ends_in = left if is_steady and left > 0 else None
            if left > 0 or not (self._well_for and will_last):
                return None
        self.incident, self.ends_in, self._well_for, self._has_relapsed = None, None, 0, False
        self._emit(IncidentChanged(None))
        return AlertName.INCIDENT_ENDED

    @staticmethod
    def _has_refilled(view: View) -> bool:
        """An idle channel has no underruns, so their absence does not show that its generators are back."""
        reserve = view.reserve
        return view.buffer_is_full or bool(reserve and not reserve.spent)

    def _warn(self, view: View, seconds: float) -> AlertName | None:
        share, supply, empty_in = view.share, view.forecast.airtime_supply, view.forecast.empty_in
        reserve = view.reserve
        has_lead = not reserve.spent if reserve else view.is_fresh
        soon = has_lead and empty_in is not None and empty_in < self._policy().warning_seconds
        at_risk = soon and (share == 1 or (supply is not None and supply < share / 2))
        # A reserve may last for hours, and a hang is worth knowing of long before its end.
        at_risk |= bool(reserve and view.is_starved and view.has_been_fresh and self._policy().warning_seconds)
        at_risk &= not (self._excused or view.has(Cause.IDLE, Cause.BUDGET))
        self._at_risk_for = self._at_risk_for + seconds if at_risk else 0
        self._safe_for = 0 if at_risk else self._safe_for + seconds
        if self.warning:
            self.warning = self._safe_for < WARN_FOR_SECONDS
        elif self._at_risk_for >= WARN_AFTER_SECONDS:
            self.warning = True
            return AlertName.WARNING
        return None
