"""Samples the lead, the target and the underruns for the console's chart."""

import math

from streamd.core.channel import ChannelCore
from streamd.core.events import Emit, Event, GopCommitted, LeadSampled
from streamd.store.history import SAMPLE_SECONDS


class LeadSampler:
    def __init__(self, core: ChannelCore, emit: Emit) -> None:
        self._core = core
        self._emit = emit
        self._unsampled_seconds = 0.0
        self._lowest_lead = math.inf
        self._underruns_sampled = 0

    def on_event(self, event: Event) -> None:
        if not isinstance(event, GopCommitted):
            return
        core = self._core
        self._unsampled_seconds += event.seconds
        self._lowest_lead = min(self._lowest_lead, core.buffer.lead_seconds)
        if self._unsampled_seconds >= SAMPLE_SECONDS:
            underruns = core.director.underruns - self._underruns_sampled
            self._emit(LeadSampled(round(self._lowest_lead, 1), core.target.seconds, underruns))
            self._unsampled_seconds -= SAMPLE_SECONDS
            self._lowest_lead, self._underruns_sampled = math.inf, core.director.underruns
