"""The share of airtime that should be fresh: as the operator declared it, or as learnt from the first warm jobs."""

import math

from streamd.core.events import Emit, SupplyLearnt
from streamd.core.forecast.sizing import round_share
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.jobs.stretcher import Stretcher
from streamd.core.jobs.supply import afforded_supply, supply_at, usual_supply
from streamd.core.policy import CurrentPolicy
from streamd.core.values.learnt_supply import LearntSupply

SHARE_THRESHOLD = 0.9
"""Under this part of what is expected, a share or a supply is reported as low."""
CLIPS_TO_LEARN = 5
UNMEASURED_SHARE = 0.01
"""Stands in for "auto" until a job has been timed. It is the slowest published supply, so it pages nobody in vain."""
AMPLE_SUPPLY, MOST_LEARNT_SHARE = 1.2, 0.95
"""A share of 1 pages at any underrun, so "auto" takes it only where the generators alone have supply to spare."""
LEAST_AFFORDED_SHARE = 0.0001
"""A budget that pays for no ambient clip must not give a share of 0, which would turn off pacing and the alarms."""
LOSS_CLIPS = 20
"""Work that was cancelled is averaged over the airtime in which this many clips are expected."""


class ExpectedShare:
    def __init__(self, scheduler: Scheduler, stretcher: Stretcher, policy: CurrentPolicy, emit: Emit) -> None:
        self.learnt: LearntSupply | None = None
        self._cancelled_share = 0.0
        self._scheduler = scheduler
        self._stretcher = stretcher
        self._policy = policy
        self._emit = emit
        self._prompted = scheduler.prompted
        self._generators = ", ".join(
            f"{g.name} {g.spec.clip_seconds:.2f} s{f' down to {g.ladder.smallest.size}' if g.ladder.has_choice else ''}"
            for g in self._prompted
        )

    @property
    def known(self) -> float | None:
        """None while "auto" has nothing to go by. It is never more than the budget pays for."""
        share, afforded = self._at_any_cost, afforded_supply(self._scheduler)
        if not share or afforded is None:
            return share
        return min(share, max(round_share(afforded * self._stretcher.mean), LEAST_AFFORDED_SHARE))

    @property
    def _at_any_cost(self) -> float | None:
        """Until "auto" has learnt, it follows the measured supply."""
        if (declared := self._policy().expected_fresh_share) is not None:
            return declared
        if not self._prompted:
            return 0
        supply = self.learnt.supply if self.learnt else usual_supply(self._scheduler, at_any_cost=True)
        if supply is None:
            return None
        return 1 if supply >= AMPLE_SUPPLY else min(MOST_LEARNT_SHARE, round_share(supply * self._stretcher.mean))

    @property
    def value(self) -> float:
        """What the channel is held to: under 1, less what requested prompts cost, since those are no fault."""
        if (share := self.known) is None:
            return UNMEASURED_SHARE
        if share in (0, 1):
            return share
        if (most := self._policy().max_stretch) > 1 and self._policy().expected_fresh_share is not None:
            # A declared share may count on slow motion, which requested clips do not get.
            stretch = 1 + (most - 1) * self._stretcher.stretchable_part
            share = min(share, stretch * max(share / most, usual_supply(self._scheduler) or 0))
        return max(share - self._cancelled_share * self._stretcher.mean, share / 2)

    def discount(self, footage_seconds: float) -> None:
        """That much was not made, because a job was cancelled for a requested prompt, or was for a later show."""
        self._cancelled_share += footage_seconds / self._loss_seconds

    def record(self, aired_seconds: float) -> None:
        if self._cancelled_share:
            self._cancelled_share *= math.exp(-aired_seconds / self._loss_seconds)

    @property
    def _loss_seconds(self) -> float:
        clip = max(generator.times.clip_seconds for generator in self._prompted)
        return LOSS_CLIPS * clip / (self.known or UNMEASURED_SHARE)

    @property
    def least_supply(self) -> float:
        """A channel that must always be fresh has no allowance."""
        return 1 if self.value == 1 else SHARE_THRESHOLD * self.value

    @property
    def paced_share(self) -> float | None:
        """None if the channel is not to be paced, as when its generators can keep up with real time."""
        if not (self._policy().pacing and self._prompted and 0 < (share := self.value) < 1):
            return None
        # What a declared share leaves over goes into larger sizes.
        is_declared = self._policy().expected_fresh_share is not None
        supply = supply_at(self._scheduler, math.inf) if is_declared else usual_supply(self._scheduler)
        return share if (supply or 0) * self._stretcher.reachable < 1 else None

    def restore(self, learnt: LearntSupply | None) -> None:
        self.learnt = learnt if learnt and learnt.generators == self._generators else None

    def forget(self) -> None:
        self.learnt = None
        self._emit(SupplyLearnt(None))

    def learn(self) -> None:
        """Call it after each clip. What is learnt is kept, so that a lasting drop shows as one."""
        if self.learnt or self._policy().expected_fresh_share is not None:
            return
        counts = [generator.ladder.warm_clips for generator in self._prompted if generator.usable]
        enough = sum(counts) >= CLIPS_TO_LEARN * (1 if all(counts) else len(counts))
        if enough and (supply := usual_supply(self._scheduler, at_any_cost=True)):
            preparing = (self._scheduler.preparing.supply or math.inf) * self._scheduler.prepare_workers
            self.learnt = LearntSupply(min(supply, preparing), self._generators)
            self._emit(SupplyLearnt(self.learnt))
