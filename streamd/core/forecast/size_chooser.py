"""Which size ambient clips are generated at: the largest that keeps up the fresh share, or for a while the next.

A size that keeps up earns lead above the target, and the next larger one spends it. The size changes only when that
surplus is full or low, so one job's jitter changes nothing, and the target itself is left for faults.
"""

import math
from collections.abc import Sequence

from streamd.core.air.air import Air
from streamd.core.clips import AirKind
from streamd.core.dispatch.demand import Demands
from streamd.core.forecast.meter import Meter
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.jobs.supply import rung_within, supply_at
from streamd.core.policy import CurrentPolicy
from streamd.core.pool.job import CANCEL_SECONDS, TO_AIR_SECONDS, Job
from streamd.core.values.slot import Slot

SURPLUS_ROUNDS = 3
"""In scenes from each generator. A larger size may spend this much, and leaves as much again above the target, because
the size that keeps up may only just do so, and is slow to make up for a run of failures."""
LOW_LEAD, REFILLING = 0.5, 1.1
"""Under this part of the target, a size must supply this many times the share, so that the buffer refills."""


class SizeChooser:
    def __init__(self, air: Air, scheduler: Scheduler, demands: Demands, meter: Meter, policy: CurrentPolicy) -> None:
        self._buffer, self._director, self._pacer, self._schedule, _, self._idling = air
        self._scheduler = scheduler
        self._demands = demands
        self._stretcher, self._target = meter.stretcher, meter.target
        self._policy = policy
        self._areas = sorted({size.area for generator in scheduler.prompted for size in generator.spec.sizes})
        self._level = 0
        """The place in `_areas` of the most that any generator with a choice makes."""
        self._credit = 0.0
        """Fresh seconds that aired beyond a declared share. Such a channel airs its surplus, so the lead hides it."""
        self._most_credit = 0.0

    @property
    def _share(self) -> float:
        declared = self._policy().expected_fresh_share
        return 1 if declared is None else declared

    def record(self, slot: Slot) -> None:
        if self._scheduler.has_sizes and not (slot.is_forced or self._idling.active):
            gained = ((slot.kind is AirKind.FRESH) - self._share) * slot.frames / self._director.fps
            most = self._most_credit if self._share < 1 else 0
            self._credit = min(max(self._credit + gained, -most), most)

    def choose(self, now: float) -> None:
        """Call it before deciding on jobs."""
        if not self._scheduler.has_sizes:
            return
        scheduler, target_seconds = self._scheduler, self._target.seconds
        for generator in scheduler.prompted:
            generator.ladder.end_rests(now)
        for job in scheduler.jobs:
            if self._should_abandon(job, target_seconds, now):
                scheduler.cancel(job)
                self._level = 0
        if any(len(scheduler.running_on(g)) < g.spec.max_in_flight for g in scheduler.prompted):
            self._level = self._next_level(target_seconds)
            for generator in scheduler.prompted:
                generator.ambient = rung_within(scheduler, generator, self._areas[self._level])

    def _next_level(self, target_seconds: float) -> int:
        scheduler, top, level = self._scheduler, len(self._areas) - 1, self._level
        if self._idling.active:
            self._pacer.allow_for_sizes(self._cost(top))
            return top
        supplies = [(supply_at(scheduler, area) or 0) * self._stretcher.reachable for area in self._areas]
        if (sustained := _largest(supplies, self._share)) is None or not supplies[0]:
            self._pacer.allow_for_sizes(0)
            self._target.allow_for_surplus(0)
            return 0
        # An area that only a generator without a choice makes is no step for the others.
        upper = next((each for each in range(sustained + 1, top + 1) if supplies[each] != supplies[sustained]), top)
        band = SURPLUS_ROUNDS * self._round_seconds
        least = band + self._cost(upper)
        self._pacer.allow_for_sizes(least + band + self._round_seconds if upper > sustained else 0)
        self._target.allow_for_surplus(band if upper > sustained and self._share == 1 else 0)
        self._most_credit = target_seconds + least + 2 * band
        surplus = self._covered(target_seconds) - target_seconds + self._credit
        if scheduler.budget.has_room and surplus >= least + (0 if level == upper else band):
            return upper
        if surplus < -LOW_LEAD * target_seconds:
            return min(level, _largest(supplies, REFILLING * self._share) or 0)
        return sustained if surplus >= 0 else min(level, sustained)

    def _covered(self, target_seconds: float) -> float:
        return self._scheduler.covered(self._demands.present(target_seconds))

    @property
    def _round_seconds(self) -> float:
        pool = sum(generator.scene_seconds for generator in self._scheduler.prompted)
        return max(pool, self._demands.scene_seconds(self._schedule.due)) * self._stretcher.current

    def _cost(self, level: int) -> float:
        """The lead that airs while one scene is made at that level, beyond what the scene gives back."""
        scheduler, show = self._scheduler, self._schedule.due
        costs = [0.0]
        for generator in (g for g in scheduler.prompted if g.ladder.has_choice):
            times = generator.ladder.within(self._areas[level]).times
            clips = scheduler.scenes.longest(show) if show else generator.spec.chain_links
            costs.append(clips * (self._share * (times.job_seconds or 0) - times.clip_seconds))
        return max(costs)

    def _should_abandon(self, job: Job, target_seconds: float, now: float) -> bool:
        """The buffer would run dry before it ends, and the smallest size would still be in time."""
        rung, generator, lead = job.rung, job.generator, self._buffer.lead_seconds
        if rung is generator.ladder.smallest or rung.cold or job.order.prompt.id or job.order.size:
            return False
        if job.stop or not (job.is_running and generator.spec.can_cancel) or (rung.price and rung.price.per_clip):
            return False
        if self._share < 1 or self._pacer.spending_rate < 1 or job.is_late(now):
            return False
        others = self._covered(target_seconds) - rung.times.clip_seconds
        quickest = CANCEL_SECONDS + (generator.times.job_seconds or math.inf) + TO_AIR_SECONDS
        return quickest <= lead and others < self._scheduler.time_left(job, now) + TO_AIR_SECONDS


def _largest(supplies: Sequence[float], needed: float) -> int | None:
    return max((level for level, supply in enumerate(supplies) if supply >= needed), default=None)
