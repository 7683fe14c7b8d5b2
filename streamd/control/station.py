"""The running parts of the daemon, as the routes, the status and the metrics see them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from streamd.core.audience import Audience
from streamd.core.channel import ChannelCore
from streamd.core.prompts.latency import Latency
from streamd.deliver.hls.output import HlsOutput
from streamd.deliver.push.output import PushOutput
from streamd.deliver.webrtc.output import WebRtcOutput
from streamd.ingest.filler import Filler
from streamd.ingest.reencoder import Reencoder
from streamd.ingest.runner import JobRunner
from streamd.monitoring.durations import Durations
from streamd.monitoring.lead_sampler import LeadSampler
from streamd.monitoring.webhook import Webhook
from streamd.playout.air_loop import AirLoop
from streamd.playout.feed import Feed
from streamd.prepare.preparer import Preparer
from streamd.prompts.ambient import AmbientPrompts
from streamd.prompts.intake import Intake
from streamd.settings.live import LiveSettings
from streamd.settings.model import Settings
from streamd.store.clips import ClipStore
from streamd.store.directory import StateDirectory
from streamd.store.history import History
from streamd.store.meta import MetaStore


@dataclass
class BrokerState:
    up: bool | None = None
    problem: str | None = None


@dataclass(frozen=True, kw_only=True)
class Station:
    live: LiveSettings
    core: ChannelCore
    state: StateDirectory
    notes: MetaStore
    history: History
    clip_store: ClipStore
    ambient: AmbientPrompts
    intake: Intake
    pool: JobRunner
    preparer: Preparer
    filler: Filler | None
    reencoder: Reencoder
    playout: AirLoop
    feed: Feed
    hls: HlsOutput
    webrtc: WebRtcOutput | None
    pushes: Sequence[PushOutput]
    latency: Latency
    chronicle: LeadSampler
    durations: Durations
    webhook: Webhook | None
    audience: Audience = field(default_factory=Audience)
    started: float = field(default_factory=time.monotonic)
    broker: BrokerState = field(default_factory=BrokerState)

    @property
    def settings(self) -> Settings:
        return self.live.current
