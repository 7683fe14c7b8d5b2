"""Supply and the time until the buffer is empty, from measured jobs, work in flight and the generators' health."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from streamd.core.air.air import Air
from streamd.core.forecast.meter import Meter
from streamd.core.forecast.sizing import more_to_keep_up
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.jobs.supply import best_case_supply, supply_of
from streamd.core.review.pending import PendingClips
from streamd.core.stages import JobStage


@dataclass(frozen=True)
class Forecast:
    """How much footage can be made, and how long the buffer will last. None means not yet measured."""

    supply: float | None = None
    empty_in: float | None = None
    """Infinite while supply keeps up."""
    bottleneck: JobStage | None = None
    """GENERATING or PREPARING."""
    more_servers: int | None = None
    """How many more, as fast as the working ones, would lift generating above real time."""
    more_workers: int | None = None
    stretch: float = 1
    """What slow motion can multiply the supply by."""
    max_stretch: float = 1

    @property
    def airtime_supply(self) -> float | None:
        return None if self.supply is None else self.supply * self.stretch


class Forecaster:
    def __init__(self, air: Air, scheduler: Scheduler, pending: PendingClips, meter: Meter) -> None:
        self._buffer, self._pacer = air.buffer, air.pacer
        self._stretcher, self._target = meter.stretcher, meter.target
        self._scheduler = scheduler
        self._pending = pending

    def forecast(self, now: float) -> Forecast:
        each = [supply_of(generator, self._scheduler, now) for generator in self._scheduler.generators.values()]
        generating, preparing = sum(filter(None, each)), self._preparing_supply(now)
        supply = min(generating, preparing)
        if None in each and not generating:
            return Forecast(empty_in=self._empty_in_unmeasured(now))
        if supply == math.inf:
            return Forecast()
        bottleneck = JobStage.GENERATING if generating <= preparing else JobStage.PREPARING
        stretch = self._stretcher.reachable
        empty_in = self._empty_in(0 if self._pending.is_stuck else supply * stretch, now)
        return Forecast(
            supply, empty_in, bottleneck, self._more_servers(), self._more_workers(), stretch, self._stretcher.most
        )

    def working_supply(self) -> float:
        """The usual airtime supply of the generators that neither hang nor are down or drained."""
        if self._pending.is_stuck:
            return 0
        working = (g for g in self._scheduler.generators.values() if g.usable and not g.is_stalled)
        part_of = self._scheduler.funding.part_of
        return sum((g.times.likely_supply or 0) * part_of(g) for g in working) * self._stretcher.reachable

    def _empty_in_unmeasured(self, now: float) -> float | None:
        """After a restart there may be lead but no times. A first job that drags on shows that it will not last."""
        at_best = sum(
            best_case_supply(g, self._scheduler, now) for g in self._scheduler.generators.values() if g.usable
        )
        return (
            self._empty_in(at_best, now)
            if at_best < 0.5 * self._pacer.spending_rate and self._buffer.lead_seconds
            else None
        )

    def _preparing_supply(self, now: float) -> float:
        usual = self._scheduler.preparing.supply or math.inf
        for job in self._scheduler.jobs:
            # A folder's file may be of any length, so a long wait for it says nothing.
            if job.stage is JobStage.PREPARING and job.generator.spec.takes_prompts and now > job.stage_started:
                usual = min(usual, job.generator.times.clip_seconds / (now - job.stage_started))
        return usual * self._scheduler.prepare_workers if self._scheduler.preparing.supply else math.inf

    def _empty_in(self, supply: float, now: float) -> float:
        """The clips in flight are counted one by one, since each must arrive in time. The rest come at `supply`."""
        if (rate := self._pacer.spending_rate) < 1:
            return math.inf if supply >= rate else self._pacer.seconds_until_spent(supply)
        covered, last_arrival, clip = self._buffer.lead_seconds, 0.0, 0.0
        for last_arrival, clip in sorted(self._arrivals(now)):
            if last_arrival > covered:
                return covered
            covered += clip
        if supply >= 1:
            return math.inf
        # Nothing is made while the lead is over the target, and the last of it is too short for a whole job.
        lead = min(covered - last_arrival, self._target.seconds)
        spare = lead - (clip / supply + clip) / 2 if supply else 0
        return covered + max(0, spare) * supply / (1 - supply)

    def _arrivals(self, now: float) -> Iterator[tuple[float, float]]:
        """For each job, the seconds until its clip is ready, and that clip's length."""
        for job in () if self._pending.is_stuck else self._scheduler.jobs:
            stalled = job.is_running and job.generator.is_stalled
            if not (stalled or job.is_overdue(now) or job.cancelled or job.withdrawn or self._buffer.fresh.get(job.id)):
                clip = job.generator.times.clip_seconds
                preparing = clip / (self._scheduler.preparing.supply or math.inf)
                spent = now - job.stage_started if job.stage is JobStage.PREPARING else 0
                yield self._scheduler.time_left(job, now) + abs(preparing - spent), clip * self._stretcher.current

    def _more_servers(self) -> int | None:
        if self._scheduler.funding.is_the_limit or any(generator.drained for generator in self._scheduler.prompted):
            return None
        working = (g for g in self._scheduler.generators.values() if g.usable and g.spec.takes_prompts)
        paces = [pace for generator in working if (pace := generator.times.supply)]
        return more_to_keep_up(sum(paces) / len(paces), len(paces)) if paces else None

    def _more_workers(self) -> int | None:
        pace = self._scheduler.preparing.supply
        return more_to_keep_up(pace, self._scheduler.prepare_workers) if pace else None
