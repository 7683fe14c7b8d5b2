"""Writes down how the decisions stand, for the next run and the console: the lead, its dips and the open incident."""

import math
import time

from streamd.core.channel import ChannelCore
from streamd.core.events import Alert, Event, GopCommitted
from streamd.core.outlook.alarms import Incident, Trouble
from streamd.store.history import SAMPLE_SECONDS, History
from streamd.store.meta import MetaStore


class LeadSampler:
    def __init__(self, core: ChannelCore, notes: MetaStore, history: History) -> None:
        self._core = core
        self._notes = notes
        self._history = history
        self._unsampled_seconds = 0.0
        self._lowest_lead = math.inf
        self._underruns_sampled = 0

    def restore(self) -> None:
        """An incident that is still open must not page again, and must still be seen to end."""
        self._core.auto_target.restore(self._notes.get("dips", []))
        self._core.follow(self._core.policy)
        if incident := self._notes.get("incident", None):
            age = max(0, time.time() - incident["opened"])
            self._core.alarms.incident = Incident(Trouble(incident["trouble"]), time.monotonic() - age)

    def on_event(self, event: Event) -> None:
        match event:
            case GopCommitted(seconds=seconds):
                self._sample(seconds)
            case Alert():
                incident = self._core.alarms.incident
                self._notes.save_soon("incident", incident and {"trouble": incident.trouble, "opened": time.time()})

    def _sample(self, seconds: float) -> None:
        core = self._core
        self._unsampled_seconds += seconds
        self._lowest_lead = min(self._lowest_lead, core.buffer.lead_seconds)
        if self._unsampled_seconds >= SAMPLE_SECONDS:
            underruns = core.director.underruns - self._underruns_sampled
            self._history.add_sample(round(self._lowest_lead, 1), core.scheduler.target_seconds, underruns)
            self._notes.save_soon("dips", [round(dip, 1) for dip in core.auto_target.deepest_by_hour])
            self._unsampled_seconds -= SAMPLE_SECONDS
            self._lowest_lead, self._underruns_sampled = math.inf, core.director.underruns
