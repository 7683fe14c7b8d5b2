"""Prometheus metrics. Counts are read from the running parts at each scrape; durations arrive as events."""

import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, disable_created_metrics, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from streamd.control.station import Station
from streamd.core.audience import TRANSPORTS
from streamd.core.events import (
    Event,
    JobDelivered,
    PlayerStalled,
    PlayerStarted,
    PromptChanged,
    PromptOnAir,
    PromptOnScreen,
    StageEnded,
)
from streamd.core.metrics import core_metrics
from streamd.core.prompts.requested import NEXT, PromptState
from streamd.monitoring.families import counter, gauge

DURATION_BUCKETS = (0.1, 0.25, 0.5, 1, 2, 3, 5, 7.5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 300, 600, 1200, 1800, 3600)


class Metrics(Collector):
    def __init__(self, station: Station) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._station = station
        self._registry = CollectorRegistry(auto_describe=False)
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self._generation = self._histogram("generation_seconds", "From a job's start to its clip in hand.", "generator")
        self._stages = self._histogram("job_stage_seconds", "Time that jobs spent in each stage.", "stage")
        self._to_air = self._histogram("input_to_air_seconds", "From a prompt's receipt to its first frame's air time.")
        self._to_screen = self._histogram("input_to_screen_seconds", "From there to a player's report.", "transport")
        self._prompt_stages = self._histogram("prompt_stage_seconds", "The parts of that time.", "stage")
        self._startup = self._histogram("player_startup_seconds", "From tuning in to the first frame.", "transport")
        self._stalls: Counter[tuple[str]] = Counter({(transport,): 0 for transport in TRANSPORTS})
        self._ended: Counter[tuple[str]] = Counter({(state,): 0 for state in PromptState if state.final})

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def on_event(self, event: Event) -> None:
        match event:
            case JobDelivered(generator, seconds):
                self._generation.labels(generator).observe(seconds)
            case StageEnded(stage, seconds):
                self._stages.labels(stage).observe(seconds)
            case PromptOnAir(_, seconds, stages):
                self._to_air.observe(seconds)
                for stage, spent in stages.items():
                    self._prompt_stages.labels(stage).observe(spent)
            case PromptOnScreen(transport, seconds, delivery_seconds):
                self._to_screen.labels(transport).observe(seconds)
                self._prompt_stages.labels("delivery").observe(delivery_seconds)
            case PromptChanged(_, state) if state.final:
                self._ended[(state,)] += 1
            case PlayerStarted(transport, seconds):
                self._startup.labels(transport).observe(seconds)
            case PlayerStalled(transport):
                self._stalls[(transport,)] += 1

    def collect(self) -> Iterator[Metric]:
        yield from core_metrics(self._station.core, time.monotonic())
        yield from self._playout()
        yield from self._preparing()
        yield from self._outputs()
        yield from self._prompts()

    def _playout(self) -> Iterator[Metric]:
        station = self._station
        yield counter("late_gops", "GOPs that were committed after their air time.", station.playout.late_gops)
        dropped = {(output,): count for output, count in station.feed.dropped.items()}
        yield counter("output_dropped_gops", "GOPs that an output was too slow to take.", dropped, "output")

    def _preparing(self) -> Iterator[Metric]:
        station = self._station
        yield counter("clips_unreadable", "Clips that could not be prepared.", station.preparer.unreadable)
        yield counter("clips_damaged", "Stored clips that were set aside.", station.clip_store.damaged)
        yield counter("worker_crashes", "Preparing workers that had to be replaced.", station.preparer.crashes)
        yield gauge(
            "store_writable", "0 while the state directory refuses writes.", station.core.disk_problem() is None
        )
        yield gauge("disk_free_bytes", "Free space on the state directory's disk.", station.state.free_bytes)

    def _outputs(self) -> Iterator[Metric]:
        station, webrtc = self._station, self._station.webrtc
        viewers = {(transport,): count for transport, count in station.audience.viewers(time.monotonic()).items()}
        yield gauge("viewers", "Viewer pages that are playing, by their heartbeats.", viewers, "transport")
        yield gauge("webrtc_sessions", "WHEP sessions, of any client.", webrtc.sessions if webrtc else None)
        yield counter("webrtc_restarts", "WebRTC processes that were replaced.", webrtc.restarts if webrtc else None)
        up = {(push.name,): push.up for push in station.pushes}
        yield gauge("push_up", "1 while a push target takes the stream.", up, "target")
        reconnects = {(push.name,): push.reconnects for push in station.pushes}
        yield counter("push_reconnects", "Push connections that failed or broke.", reconnects, "target")

    def _prompts(self) -> Iterator[Metric]:
        open_now = {(state,): len(self._station.core.prompts.having(state)) for state in NEXT}
        yield gauge("prompts_open", "Requested prompts that have not ended.", open_now, "state")
        yield counter("prompts_ended", "Requested prompts by their final state.", self._ended, "state")
        yield counter("player_stalls", "Stalls that viewer pages reported.", self._stalls, "transport")
        webhook = self._station.webhook
        yield gauge("webhook_up", "0 while the alert webhook fails.", webhook.problem is None if webhook else None)
        yield gauge("mqtt_up", "1 while the broker is connected.", self._station.broker.up)

    def _histogram(self, name: str, help: str, *labels: str) -> Histogram:
        return Histogram(f"streamd_{name}", help, labels, registry=self._registry, buckets=DURATION_BUCKETS)
