"""When a person is told: the warning that the buffer will run dry, and incidents.

Every route follows this one decision, so none pages where another is silent.
"""

from dataclasses import dataclass

from streamd.core.air.pacer import DUE_PART
from streamd.core.events import Emit, IncidentChanged
from streamd.core.outlook.alerts import AlertName, Incident, Trouble
from streamd.core.outlook.forecast import Outlook
from streamd.core.policy import CurrentPolicy

WARN_AFTER_SECONDS = 3.0
WARN_FOR_SECONDS = 60.0
"""A warning outlasts its cause by this long, so that a wavering forecast is one warning."""
ROUNDS_MISSED = 3
GRACE_SECONDS = 30.0
ALL_DOWN_SECONDS = 60.0


@dataclass(frozen=True)
class Reserve:
    spent: bool
    """No fresh scene is left but the one on air, if that."""
    stalled: bool
    """Generators hang or are down, and the others cannot keep the reserve up."""
    all_stalled: bool


@dataclass(frozen=True)
class Reading:
    """The channel at one moment."""

    outlook: Outlook
    share: float
    """As expected."""
    fresh: bool
    underrun: bool
    has_been_fresh: bool
    buffer_is_full: bool
    all_down: bool
    any_stalled: bool
    short_by_choice: bool
    """The operator has drained so many generators that the rest cannot keep up, or the shows are changing."""
    waits_for_money: bool
    """Everything works, and only the budget keeps fresh footage short."""
    has_history: bool
    """Fresh footage has aired, in this run or an earlier one."""
    round_seconds: float
    """The footage of one scene from each generator. A pool's clips can all arrive together."""
    idle: bool
    opening_seconds: float
    """The footage so far of a channel that is waiting to open, or for the rest of a show's scene."""
    reserve: Reserve | None
    """None unless the channel is paced."""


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
        self._opening_seconds = 0.0
        self._excused = False

    @property
    def at_risk(self) -> bool:
        """The warning is up, and its cause has not gone."""
        return self.warning and not self._safe_for

    def restore(self, incident: Incident | None) -> None:
        """An incident that is still open must not page again, and must still be seen to end."""
        self.incident = incident

    def clear_warning(self) -> None:
        self.warning = False

    def review(self, reading: Reading, seconds: float, now: float) -> AlertName | None:
        """`seconds` have aired since the last review. Returns what is to be announced."""
        # A generator that is put back needs time for its first clip.
        has_caught_up = not reading.reserve.spent if reading.reserve else reading.fresh
        self._excused = reading.short_by_choice or (self._excused and not (has_caught_up or reading.any_stalled))
        trouble = self._trouble(reading, seconds)
        if self.incident:
            return self._recover(reading, seconds, troubled=trouble is not None or self._excused)
        if trouble:
            self.incident, self.warning, self._at_risk_for = Incident(trouble, now), False, 0
            self._emit(IncidentChanged(self.incident))
            return AlertName.INCIDENT_STARTED
        return self._warn(reading, seconds)

    def _trouble(self, reading: Reading, seconds: float) -> Trouble | None:
        share, reserve = reading.share, reading.reserve
        if not share or reading.idle or self._excused or reading.waits_for_money:
            self._owed = self._down_for = self._stalled_for = 0
            return None
        if not reading.has_been_fresh:
            grew, self._opening_seconds = reading.opening_seconds > self._opening_seconds, reading.opening_seconds
            self._waited_for_first = 0 if grew else self._waited_for_first + seconds
            # A new channel's server may still be starting. One that has aired before has no such allowance.
            self._down_for = self._down_for + seconds if reading.all_down and reading.has_history else 0
            too_long = self._waited_for_first >= self._policy().first_clip_seconds or self._down_for >= ALL_DOWN_SECONDS
            return Trouble.NO_FIRST_CLIP if too_long else None
        if share == 1:
            return Trouble.UNDERRUN if reading.underrun else None
        # Below 1, reruns are expected. What counts is the fresh footage that is owed against the declared share.
        allowance = DUE_PART * (ROUNDS_MISSED * reading.round_seconds + GRACE_SECONDS * share)
        self._owed = min(max(self._owed + (DUE_PART * share - reading.fresh) * seconds, 0), allowance)
        self._down_for = self._down_for + seconds if reading.all_down and not reading.fresh else 0
        behind = self._owed >= allowance or self._down_for >= ALL_DOWN_SECONDS
        if not reserve:
            return Trouble.UNDERRUN if behind else None
        # A hang pages as the last of the reserve goes on air. With no reserve to spend, it must first have lasted.
        self._stalled_for = self._stalled_for + seconds if reserve.all_stalled else 0
        hangs = reserve.all_stalled and (reading.fresh or self._stalled_for >= ALL_DOWN_SECONDS)
        return Trouble.UNDERRUN if (hangs and reserve.spent) or (behind and reading.underrun) else None

    def _recover(self, reading: Reading, seconds: float, *, troubled: bool) -> AlertName | None:
        share, supply = reading.share, reading.outlook.airtime_supply or 0
        if share:
            is_well = self._has_refilled(reading) if reading.idle else reading.has_been_fresh and not troubled
            self._well_for = self._well_for + seconds if is_well else 0
            two_rounds = 2 * reading.round_seconds / share if share < 1 else 0
            will_last = share < 1 or reading.idle or reading.waits_for_money or reading.buffer_is_full or supply >= 1
            left = max(self._policy().recovery_seconds, two_rounds) - self._well_for
            self.ends_in = left if self._well_for and left > 0 else None
            if left > 0 or not (self._well_for and will_last):
                return None
        self.incident, self.ends_in, self._well_for = None, None, 0
        self._emit(IncidentChanged(None))
        return AlertName.INCIDENT_ENDED

    @staticmethod
    def _has_refilled(reading: Reading) -> bool:
        """An idle channel has no underruns, so their absence does not show that its generators are back."""
        reserve = reading.reserve
        return reading.buffer_is_full or bool(reserve and not (reserve.spent or reserve.stalled))

    def _warn(self, reading: Reading, seconds: float) -> AlertName | None:
        share, supply, empty_in = reading.share, reading.outlook.airtime_supply, reading.outlook.empty_in
        reserve = reading.reserve
        has_lead = not reserve.spent if reserve else reading.fresh
        soon = has_lead and empty_in is not None and empty_in < self._policy().warning_seconds
        at_risk = soon and (share == 1 or (supply is not None and supply < share / 2))
        # A reserve may last for hours, and a hang is worth knowing of long before its end.
        at_risk |= bool(reserve and reserve.stalled and reading.has_been_fresh and self._policy().warning_seconds)
        at_risk &= not (reading.idle or self._excused or reading.waits_for_money)
        self._at_risk_for = self._at_risk_for + seconds if at_risk else 0
        self._safe_for = 0 if at_risk else self._safe_for + seconds
        if self.warning:
            self.warning = self._safe_for < WARN_FOR_SECONDS
        elif self._at_risk_for >= WARN_AFTER_SECONDS:
            self.warning = True
            return AlertName.WARNING
        return None
