"""Prometheus metrics. Counts are read from the running parts at each scrape; durations arrive as events."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, disable_created_metrics, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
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
from streamd.core.failures import Reason
from streamd.core.health import Activity
from streamd.core.jobs import Stage
from streamd.core.requested import NEXT, State

DURATION_BUCKETS = (0.1, 0.25, 0.5, 1, 2, 3, 5, 7.5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 300, 600, 1200, 1800, 3600)
Values = float | Mapping[Any, float | None] | None
"""One value, or one for each tuple of labels."""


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
        self._ended: Counter[tuple[str]] = Counter({(state,): 0 for state in State if state.final})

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
        yield from self._playout()
        yield from self._generators()
        yield from self._preparing()
        yield from self._outputs()
        yield from self._prompts()

    def _playout(self) -> Iterator[Metric]:
        station = self._station
        director, fps = station.director, station.settings.channel.fps
        yield _gauge(
            "buffer_lead_seconds", "Fresh footage that is ready and has not aired.", station.buffer.lead_seconds
        )
        yield _gauge("buffer_target_seconds", "The lead that generation aims for.", station.scheduler.target_seconds)
        yield _counter("underruns", "Falls from fresh footage to a rerun or the slate.", director.underruns)
        aired = {(str(kind),): frames / fps for kind, frames in director.aired_frames.items()}
        yield _counter("aired_seconds", "Airtime by kind.", aired, "kind")
        on_air = {(str(kind),): kind is director.on_air.kind for kind in director.aired_frames}
        yield _gauge("on_air", "1 for the kind that is on air.", on_air, "kind")
        yield _counter("late_gops", "GOPs that were committed after their air time.", station.playout.late_gops)
        dropped = {(output,): count for output, count in station.feed.dropped.items()}
        yield _counter("output_dropped_gops", "GOPs that an output was too slow to take.", dropped, "output")

    def _generators(self) -> Iterator[Metric]:
        scheduler, now = self._station.scheduler, time.monotonic()
        generators = scheduler.generators.items()
        up = {(name,): generator.up for name, generator in generators}
        yield _gauge("generator_up", "0 while a generator is unreachable or keeps failing.", up, "generator")
        states = {(name, str(s)): s is scheduler.activity(g, now) for name, g in generators for s in Activity}
        yield _gauge("generator_state", "1 for what a generator is doing.", states, "generator", "state")
        retries = {(name, str(reason)): g.retries[reason] for name, g in generators for reason in Reason}
        yield _counter("generation_retries", "Failed jobs that were tried again.", retries, "generator", "reason")
        failures = {(name, str(reason)): g.failures[reason] for name, g in generators for reason in Reason}
        yield _counter("generation_failures", "Failed jobs, retried or not.", failures, "generator", "reason")
        wasted = {(name,): generator.wasted_seconds for name, generator in generators}
        yield _counter(
            "generation_wasted_seconds", "Generator time spent on failed and cancelled jobs.", wasted, "generator"
        )
        yield _counter("prompts_dropped", "Prompts that were given up on.", scheduler.dropped_prompts)
        jobs = {(str(stage),): sum(job.stage is stage for job in scheduler.jobs) for stage in Stage}
        yield _gauge("jobs", "Jobs in each stage.", jobs, "stage")

    def _preparing(self) -> Iterator[Metric]:
        station = self._station
        yield _counter("clips_unreadable", "Clips that could not be prepared.", station.preparer.unreadable)
        yield _counter("clips_damaged", "Stored clips that were set aside.", station.library.damaged)
        yield _counter("worker_crashes", "Preparing workers that had to be replaced.", station.preparer.crashes)
        yield _gauge("store_writable", "0 while the state directory refuses writes.", station.disk_problem is None)

    def _outputs(self) -> Iterator[Metric]:
        station, webrtc = self._station, self._station.webrtc
        viewers = {(transport,): count for transport, count in station.audience.viewers(time.monotonic()).items()}
        yield _gauge("viewers", "Viewer pages that are playing, by their heartbeats.", viewers, "transport")
        yield _gauge("webrtc_sessions", "WHEP sessions, of any client.", webrtc.sessions if webrtc else None)
        yield _counter("webrtc_restarts", "WebRTC processes that were replaced.", webrtc.restarts if webrtc else None)
        up = {(push.name,): push.up for push in station.pushes}
        yield _gauge("push_up", "1 while a push target takes the stream.", up, "target")
        reconnects = {(push.name,): push.reconnects for push in station.pushes}
        yield _counter("push_reconnects", "Push connections that failed or broke.", reconnects, "target")

    def _prompts(self) -> Iterator[Metric]:
        open_now = {(state,): len(self._station.prompts.having(state)) for state in NEXT}
        yield _gauge("prompts_open", "Requested prompts that have not ended.", open_now, "state")
        yield _counter("prompts_ended", "Requested prompts by their final state.", self._ended, "state")
        yield _counter("player_stalls", "Stalls that viewer pages reported.", self._stalls, "transport")
        yield _gauge("mqtt_up", "1 while the broker is connected.", self._station.broker.up)

    def _histogram(self, name: str, help: str, *labels: str) -> Histogram:
        return Histogram(f"streamd_{name}", help, labels, registry=self._registry, buckets=DURATION_BUCKETS)


def _gauge(name: str, help: str, values: Values, *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"streamd_{name}", help, labels=labels), values)


def _counter(name: str, help: str, values: Values, *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"streamd_{name}", help, labels=labels), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Values) -> Metric:
    """A value that is not yet measured is left out, never given as 0."""
    for labels, value in (values if isinstance(values, Mapping) else {(): values}).items():
        if value is not None:
            family.add_metric(labels, float(value))
    return family
