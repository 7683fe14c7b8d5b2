"""When a person is told: the warning that the buffer will run dry, and incidents.

Every route (Prometheus, the webhook, MQTT) follows this one decision, so none pages where another is silent.
"""

from dataclasses import dataclass

from streamd.core.events import Emit, IncidentChanged
from streamd.core.outlook.alerts import AlertName, Incident, Trouble
from streamd.core.outlook.forecast import Outlook
from streamd.core.policy import CurrentPolicy

WARN_AFTER_SECONDS = 3.0
WARN_FOR_SECONDS = 60.0
"""A warning outlasts its cause by this long, so that a wavering forecast is one warning."""
TOLERANCE = 0.8
"""The part of a declared share below 1 that must be delivered."""
ROUNDS_MISSED = 3
GRACE_SECONDS = 30.0
ALL_DOWN_SECONDS = 60.0


@dataclass(frozen=True)
class Reading:
    """The channel at one moment."""

    outlook: Outlook
    fresh: bool
    has_been_fresh: bool
    buffer_is_full: bool
    all_down: bool
    round_seconds: float
    """The footage of one clip from each generator. A pool's clips can all arrive together."""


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

    def restore(self, incident: Incident | None) -> None:
        """An incident that is still open must not page again, and must still be seen to end."""
        self.incident = incident

    def clear_warning(self) -> None:
        self.warning = False

    def review(self, reading: Reading, seconds: float, now: float) -> AlertName | None:
        """`seconds` have aired since the last review. Returns what is to be announced."""
        trouble = self._trouble(reading, seconds)
        if self.incident:
            return self._recover(reading, seconds, troubled=trouble is not None)
        if trouble:
            self.incident, self.warning, self._at_risk_for = Incident(trouble, now), False, 0
            self._emit(IncidentChanged(self.incident))
            return AlertName.INCIDENT_STARTED
        return self._warn(reading, seconds)

    def _trouble(self, reading: Reading, seconds: float) -> Trouble | None:
        share = self._policy().expected_fresh_share
        if not share:
            return None
        if not reading.has_been_fresh:
            self._waited_for_first += seconds
            return Trouble.NO_FIRST_CLIP if self._waited_for_first >= self._policy().first_clip_seconds else None
        if share == 1:
            return None if reading.fresh else Trouble.UNDERRUN
        # Below 1, reruns are expected. What counts is the fresh footage that is owed against the declared share.
        allowance = TOLERANCE * (ROUNDS_MISSED * reading.round_seconds + GRACE_SECONDS * share)
        self._owed = min(max(self._owed + (TOLERANCE * share - reading.fresh) * seconds, 0), allowance)
        self._down_for = self._down_for + seconds if reading.all_down and not reading.fresh else 0
        return Trouble.UNDERRUN if self._owed >= allowance or self._down_for >= ALL_DOWN_SECONDS else None

    def _recover(self, reading: Reading, seconds: float, *, troubled: bool) -> AlertName | None:
        share, supply = self._policy().expected_fresh_share, reading.outlook.supply or 0
        if share:
            self._well_for = self._well_for + seconds if reading.has_been_fresh and not troubled else 0
            two_rounds = 2 * reading.round_seconds / share if share < 1 else 0
            will_last = share < 1 or reading.buffer_is_full or supply >= 1
            left = max(self._policy().recovery_seconds, two_rounds) - self._well_for
            self.ends_in = left if self._well_for and left > 0 else None
            if left > 0 or not (self._well_for and will_last):
                return None
        self.incident, self.ends_in, self._well_for = None, None, 0
        self._emit(IncidentChanged(None))
        return AlertName.INCIDENT_ENDED

    def _warn(self, reading: Reading, seconds: float) -> AlertName | None:
        share, supply, empty_in = self._policy().expected_fresh_share, reading.outlook.supply, reading.outlook.empty_in
        soon = reading.fresh and empty_in is not None and empty_in < self._policy().warning_seconds
        at_risk = soon and (share == 1 or (supply is not None and supply < share / 2))
        self._at_risk_for = self._at_risk_for + seconds if at_risk else 0
        self._safe_for = 0 if at_risk else self._safe_for + seconds
        if self.warning:
            self.warning = self._safe_for < WARN_FOR_SECONDS
        elif self._at_risk_for >= WARN_AFTER_SECONDS:
            self.warning = True
            return AlertName.WARNING
        return None
