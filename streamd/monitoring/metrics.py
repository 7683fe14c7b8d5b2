"""Prometheus metrics. Counts are read from the running parts at each scrape; durations arrive as events."""

from collections import Counter
from collections.abc import Iterator, Sequence

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, disable_created_metrics, generate_latest
from prometheus_client.core import Metric as MetricFamily
from prometheus_client.registry import Collector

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
from streamd.core.stages import PromptStage
from streamd.core.values.requested import PromptState
from streamd.monitoring.families import families
from streamd.system.clock import Clock
from streamd.system.reports import Metric, Reporter, counter

DURATION_BUCKETS = (0.1, 0.25, 0.5, 1, 2, 3, 5, 7.5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 300, 600, 1200, 1800, 3600)


class Metrics(Collector, Reporter):
    def __init__(self, reporters: Sequence[Reporter], clock: Clock) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._reporters = reporters
        self._clock = clock
        self._registry = CollectorRegistry(auto_describe=False)
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self._generation = self._histogram("generation_seconds", "From a job's start to its clip in hand.", "generator")
        self._stages = self._histogram("job_stage_seconds", "Time that jobs spent in each stage.", "stage")
        self._to_air = self._histogram("input_to_air_seconds", "From a prompt's receipt to its first frame's air time.")
        self._to_screen = self._histogram(
            "input_to_screen_seconds",
            "From a prompt's receipt to a player's report that it showed the first frame.",
            "transport",
        )
        self._prompt_stages = self._histogram(
            "prompt_stage_seconds",
            "A prompt's time in waiting, generating, preparing, waiting_for_air and delivery.",
            "stage",
        )
        self._startup = self._histogram("player_startup_seconds", "From tuning in to the first frame.", "transport")
        self._stalls: Counter[str] = Counter(dict.fromkeys(TRANSPORTS, 0))
        self._ended: Counter[str] = Counter({state: 0 for state in PromptState if state.final})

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
                for part, spent in stages.items():
                    self._prompt_stages.labels(part).observe(spent)
            case PromptOnScreen(transport, seconds, delivery_seconds):
                self._to_screen.labels(transport).observe(seconds)
                self._prompt_stages.labels(PromptStage.DELIVERY).observe(delivery_seconds)
            case PromptChanged(_, state) if state.final:
                self._ended[state] += 1
            case PlayerStarted(transport, seconds):
                self._startup.labels(transport).observe(seconds)
            case PlayerStalled(transport):
                self._stalls[transport] += 1

    def metrics(self, now: float) -> Iterator[Metric]:
        yield counter("prompts_ended", "Requested prompts by their final state.", self._ended, "state")
        yield counter(
            "player_stalls",
            "Stalls that viewer pages reported. One is half a second without a new frame.",
            self._stalls,
            "transport",
        )

    def collect(self) -> Iterator[MetricFamily]:
        return families([*self._reporters, self], self._clock.now())

    def _histogram(self, name: str, help: str, *labels: str) -> Histogram:
        return Histogram(f"streamd_{name}", help, labels, registry=self._registry, buckets=DURATION_BUCKETS)
