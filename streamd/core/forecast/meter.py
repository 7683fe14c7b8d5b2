"""Measures the channel as it airs, and sets its pacing from that."""

from streamd.core.air.air import Air
from streamd.core.air.pacer import DUE_PART
from streamd.core.clips import AirKind
from streamd.core.dispatch.demand import Demands
from streamd.core.events import Emit
from streamd.core.forecast.expected_share import SHARE_THRESHOLD, ExpectedShare
from streamd.core.forecast.fresh_share import FreshShare
from streamd.core.forecast.target import BufferTarget
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.jobs.stretcher import Stretcher
from streamd.core.jobs.supply import usual_supply
from streamd.core.policy import CurrentPolicy
from streamd.core.pool.generator_state import GeneratorState
from streamd.core.values.alerts import WARN_AFTER_SECONDS
from streamd.core.values.slot import Slot


class Meter:
    def __init__(
        self, air: Air, scheduler: Scheduler, demands: Demands, target: BufferTarget, policy: CurrentPolicy, emit: Emit
    ) -> None:
        self.target = target
        self.stretcher = Stretcher(scheduler, policy)
        self.expected_share = ExpectedShare(scheduler, self.stretcher, policy, emit)
        self.fresh_share = FreshShare()
        self._buffer, self._director, self._pacer, self._schedule, _, self._idling = air
        self._scheduler = scheduler
        self._demands = demands
        self._policy = policy

    @property
    def least_fresh_share(self) -> float:
        """The fresh share under which it counts as low. A reserve that is being filled keeps footage off the air."""
        if self._pacer.waits_for_money:
            return 0
        expected, supply = self.expected_share, (usual_supply(self._scheduler) or 0) * self.stretcher.reachable
        is_short = self._buffer.lead_seconds < self.target.seconds
        is_filling = self._pacer.share and is_short and supply >= expected.least_supply
        return SHARE_THRESHOLD * expected.value * (DUE_PART if is_filling else 1)

    @property
    def can_spare_a_rerun(self) -> bool:
        """Whether one that is not needed may air. Without pacing it lowers the fresh share, which must not get low."""
        share, floor = self.fresh_share.value, (1 + SHARE_THRESHOLD) / 2 * self.expected_share.value
        return self._pacer.share is not None or share is None or share >= floor

    @property
    def round_seconds(self) -> float:
        """The footage of one scene from each generator. A pool's clips can all arrive together."""
        pool = sum(generator.scene_seconds for generator in self._scheduler.generators.values())
        return max(self._show_scene_seconds, pool) * self.stretcher.current

    def plan_pacing(self, *, waits_for_money: bool) -> None:
        """Call it before each slot."""
        self._pacer.set_waiting_for_money(waits_for_money)
        if not (share := self.expected_share.paced_share):
            self._pacer.follow(None, 0)
            self.target.allow_for_warning(0)
            return
        prompted = self._scheduler.prompted
        scene = max(self._show_scene_seconds, *(g.scene_seconds for g in prompted)) * self.stretcher.current
        self._pacer.follow(share, scene)
        until_overdue = max(generator.ladder.overdue_seconds for generator in prompted) + WARN_AFTER_SECONDS
        self.target.allow_for_warning(DUE_PART * share * (until_overdue + self._policy().warning_seconds) + scene)

    def measure(self, slot: Slot) -> None:
        """Take the measurements that go by airtime. The wait for the first clip and a forced slate do not count."""
        seconds, fresh, idle = slot.frames / self._director.fps, slot.kind is AirKind.FRESH, self._idling.active
        self._idling.record(seconds, seconds * self._generators_spared() if idle else 0)
        self.expected_share.record(seconds)
        self.record_share(slot, seconds)
        if not self._director.has_been_fresh or slot.is_forced:
            return
        missed = seconds * self._pacer.spending_rate if self._director.in_underrun else 0
        self.target.observe(self._buffer.lead_seconds, seconds, missed_seconds=missed)
        all_drained = not fresh and all(generator.drained for generator in self._scheduler.generators.values())
        if all_drained or self._pacer.waits_for_money:
            self.target.forget_dip()  # The operator caused it.

    def record_share(self, slot: Slot, seconds: float) -> None:
        """A cut takes seconds back."""
        if not slot.is_forced and (self._director.has_been_fresh or self.fresh_share.value is not None):
            self.fresh_share.record(seconds, fresh=slot.kind is AirKind.FRESH, idle=self._idling.active)

    def count_clip(self, show: str | None, generated_seconds: float) -> None:
        if show != self._schedule.on_air:
            self.expected_share.discount(generated_seconds)
        self.expected_share.learn()

    def count_cancellation(self, lost_seconds: float, generator: GeneratorState) -> None:
        self.target.discount(lost_seconds)
        self.expected_share.discount(lost_seconds * (generator.times.likely_supply or 0))

    @property
    def _show_scene_seconds(self) -> float:
        return self._demands.scene_seconds(show) if (show := self._schedule.on_air) else 0

    def _generators_spared(self) -> float:
        """How many fewer generators are at work than a watched channel would keep busy."""
        usable = [generator for generator in self._scheduler.prompted if generator.usable]
        needed = len(usable) / max(usual_supply(self._scheduler) or 1, 1)
        return max(0, needed - sum(bool(self._scheduler.running_on(generator)) for generator in usable))
