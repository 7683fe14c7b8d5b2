"""The running parts of the daemon, as the routes, the status and the metrics see them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from streamd.config import Settings
from streamd.core.audience import Audience
from streamd.core.buffer import Buffer
from streamd.core.director import Director
from streamd.core.dispatcher import Dispatcher
from streamd.core.latency import Latency
from streamd.core.prompt_queue import PromptQueue
from streamd.core.scheduler import Scheduler
from streamd.deliver.hls.output import HlsOutput
from streamd.deliver.push.output import PushOutput
from streamd.deliver.webrtc.output import WebRtcOutput
from streamd.generate.filler import Filler
from streamd.playout.clock import Playout
from streamd.playout.feed import Feed
from streamd.prepare.preparer import Preparer
from streamd.prompts.intake import Intake
from streamd.store.library import Library
from streamd.store.state import State


@dataclass
class BrokerState:
    up: bool | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Station:
    settings: Settings
    state: State
    library: Library
    buffer: Buffer
    director: Director
    scheduler: Scheduler
    preparer: Preparer
    filler: Filler | None
    playout: Playout
    feed: Feed
    hls: HlsOutput
    webrtc: WebRtcOutput | None
    pushes: Sequence[PushOutput]
    audience: Audience
    prompts: PromptQueue
    dispatcher: Dispatcher
    intake: Intake
    latency: Latency
    started: float = field(default_factory=time.monotonic)
    broker: BrokerState = field(default_factory=BrokerState)

    @property
    def disk_problem(self) -> str | None:
        return self.preparer.disk_problem or self.state.database.problem
