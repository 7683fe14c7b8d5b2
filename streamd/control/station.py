"""The running parts of the daemon, as the routes, the status and the metrics see them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from streamd.config import Settings
from streamd.control.chronicle import Chronicle
from streamd.control.durations import Durations
from streamd.control.tuning import Tuning
from streamd.control.webhook import Webhook
from streamd.core.audience import Audience
from streamd.core.latency import Latency
from streamd.core.mind import Mind
from streamd.deliver.hls.output import HlsOutput
from streamd.deliver.push.output import PushOutput
from streamd.deliver.webrtc.output import WebRtcOutput
from streamd.generate.filler import Filler
from streamd.generate.pool import Pool
from streamd.generate.restore import Reencoder
from streamd.playout.clock import Playout
from streamd.playout.feed import Feed
from streamd.prepare.preparer import Preparer
from streamd.prompts.ambient import AmbientPrompts
from streamd.prompts.intake import Intake
from streamd.store.history import History
from streamd.store.library import Library
from streamd.store.notes import Notes
from streamd.store.state import State


@dataclass
class BrokerState:
    up: bool | None = None
    problem: str | None = None


@dataclass(frozen=True, kw_only=True)
class Station:
    tuning: Tuning
    mind: Mind
    state: State
    notes: Notes
    history: History
    library: Library
    ambient: AmbientPrompts
    intake: Intake
    pool: Pool
    preparer: Preparer
    filler: Filler | None
    reencoder: Reencoder
    playout: Playout
    feed: Feed
    hls: HlsOutput
    webrtc: WebRtcOutput | None
    pushes: Sequence[PushOutput]
    latency: Latency
    chronicle: Chronicle
    durations: Durations
    webhook: Webhook | None
    audience: Audience = field(default_factory=Audience)
    started: float = field(default_factory=time.monotonic)
    broker: BrokerState = field(default_factory=BrokerState)

    @property
    def settings(self) -> Settings:
        return self.tuning.current
