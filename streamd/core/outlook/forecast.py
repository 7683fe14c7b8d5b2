"""Supply and the time until the buffer is empty, from measured jobs, work in flight and the generators' health."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from streamd.core.air.buffer import Buffer
from streamd.core.events import Event, GeneratorChanged, JobMeasured
from streamd.core.jobs.generator_state import GeneratorState
from streamd.core.jobs.job import JobStage
from streamd.core.jobs.scheduler import Scheduler

JOBS_KEPT = 50


class Bottleneck(StrEnum):
    GENERATING = "generating"
    PREPARING = "preparing"


@dataclass(frozen=True)
class Outlook:
    """None means not yet measured."""

    supply: float | None = None
    empty_in: float | None = None
    """Infinite while supply keeps up."""
    bottleneck: Bottleneck | None = None
    more_servers: int | None = None
    """How many more, as fast as the working ones, would lift generating above real time."""
    more_workers: int | None = None


class _Pace:
    """The footage that the last jobs gave, and the time that they took. A failed job takes time and gives none."""

    def __init__(self) -> None:
        self.ratio: float | None = None
        self.clip_seconds: float | None = None
        self._jobs: deque[tuple[float, float]] = deque(maxlen=JOBS_KEPT)

    def record(self, footage: float, spent: float) -> None:
        self._jobs.append((footage, spent))
        self._sum_up()

    def forget_last_failures(self) -> None:
        while self._jobs and not self._jobs[-1][0]:
            self._jobs.pop()
        self._sum_up()

    def _sum_up(self) -> None:
        made, took = map(sum, zip((0, 0), *self._jobs, strict=True))
        self.ratio = made / max(took, 0.001) if self._jobs else None
        if made:
            self.clip_seconds = made / sum(footage > 0 for footage, _ in self._jobs)


class Forecast:
    def __init__(self, scheduler: Scheduler, buffer: Buffer) -> None:
        self._scheduler = scheduler
        self._buffer = buffer
        self._generating: defaultdict[str, _Pace] = defaultdict(_Pace)
        self._preparing = _Pace()

    def on_event(self, event: Event) -> None:
        if isinstance(event, JobMeasured):
            self._generating[event.generator].record(event.clip_seconds, event.generating_seconds)
            if event.clip_seconds:
                self._preparing.record(event.clip_seconds, event.preparing_seconds)
        elif isinstance(event, GeneratorChanged) and not event.up:
            self._generating[event.generator].forget_last_failures()  # They were an outage, not its usual pace.

    def clip_seconds(self, generator: GeneratorState) -> float:
        return self._generating[generator.name].clip_seconds or generator.spec.clip_seconds

    def outlook(self, now: float) -> Outlook:
        each = [self.supply_of(generator, now) for generator in self._scheduler.generators.values()]
        generating, preparing = sum(filter(None, each)), self._preparing_supply(now)
        supply = min(generating, preparing)
        if None in each and not generating:
            return Outlook(empty_in=self._empty_in_unmeasured(now))
        if supply == math.inf:
            return Outlook()
        bottleneck = Bottleneck.GENERATING if generating <= preparing else Bottleneck.PREPARING
        return Outlook(supply, self._empty_in(supply, now), bottleneck, self._more_servers(), self._more_workers())

    def supply_of(self, generator: GeneratorState, now: float) -> float | None:
        """Its usual pace, but no more than it would show if the clips that it owes came this instant."""
        if not generator.usable:
            return 0
        if generator.has_work and not generator.spec.takes_prompts:
            return math.inf  # A folder with files waiting.
        usual = self._generating[generator.name].ratio
        return None if usual is None else min(usual, self._at_best(generator, now))

    def _at_best(self, generator: GeneratorState, now: float) -> float:
        running = self._scheduler.running_on(generator)
        waited = generator.fruitless_seconds
        if running:
            waited += now - max(running[0].started, generator.last_freed)
        elif not generator.spec.takes_prompts:
            waited = now - generator.last_freed
        return self.clip_seconds(generator) * max(1, len(running)) / waited if waited > 0 else math.inf

    def _empty_in_unmeasured(self, now: float) -> float | None:
        """After a restart there may be lead but no pace. A first job that drags on shows that it will not last."""
        at_best = sum(self._at_best(g, now) for g in self._scheduler.generators.values() if g.usable)
        return self._empty_in(at_best, now) if at_best < 0.5 and self._buffer.lead_seconds else None

    def _preparing_supply(self, now: float) -> float:
        usual = self._preparing.ratio or math.inf
        for job in self._scheduler.jobs:
            # A folder's file may be of any length, so a long wait for it says nothing.
            if job.stage is JobStage.PREPARING and job.generator.spec.takes_prompts and now > job.stage_started:
                usual = min(usual, self.clip_seconds(job.generator) / (now - job.stage_started))
        return usual * self._scheduler.prepare_workers if self._preparing.ratio else math.inf

    def _empty_in(self, supply: float, now: float) -> float:
        """The clips in flight are counted one by one, since each must arrive in time. The rest come at `supply`."""
        covered, last_arrival, clip = self._buffer.lead_seconds, 0.0, 0.0
        for last_arrival, clip in sorted(self._arrivals(now)):
            if last_arrival > covered:
                return covered
            covered += clip
        if supply >= 1:
            return math.inf
        # Nothing is made while the lead is over the target, and the last of it is too short for a whole job.
        lead = min(covered - last_arrival, self._scheduler.target_seconds)
        spare = lead - (clip / supply + clip) / 2 if supply else 0
        return covered + max(0, spare) * supply / (1 - supply)

    def _arrivals(self, now: float) -> Iterator[tuple[float, float]]:
        """For each job, the seconds until its clip is ready, and that clip's length."""
        airing_early = {cursor.clip.id for cursor in self._buffer.fresh if cursor.ready_gops is not None}
        for job in self._scheduler.jobs:
            on_trial = job.stage is JobStage.GENERATING and job.generator.up is False
            if not (on_trial or job.cancelled or job.id in airing_early):
                clip = self.clip_seconds(job.generator)
                preparing = clip / (self._preparing.ratio or math.inf)
                spent = now - job.stage_started if job.stage is JobStage.PREPARING else 0
                yield self._scheduler.time_left(job, now) + abs(preparing - spent), clip

    def _more_servers(self) -> int | None:
        working = (g for g in self._scheduler.generators.values() if g.usable and g.spec.takes_prompts)
        paces = [pace for generator in working if (pace := self._generating[generator.name].ratio)]
        return more_to_keep_up(sum(paces) / len(paces), len(paces)) if paces else None

    def _more_workers(self) -> int | None:
        pace = self._preparing.ratio
        return more_to_keep_up(pace, self._scheduler.prepare_workers) if pace else None


def more_to_keep_up(supply_of_each: float, present: int = 0) -> int:
    """Supply must exceed 1: at exactly 1, a buffer that has drained never fills again."""
    return max(0, math.floor(1 / supply_of_each) + 1 - present)
