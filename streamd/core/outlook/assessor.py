"""Measures the channel as it airs, sets its pacing, raises alerts, and gives the verdict."""

from collections.abc import Callable

from streamd.core.air.buffer import Buffer
from streamd.core.air.director import Director
from streamd.core.air.idling import Idling
from streamd.core.air.opening import Opening
from streamd.core.air.pacer import DUE_PART, Pacer
from streamd.core.air.slot import Slot
from streamd.core.clips import AirKind
from streamd.core.events import AlertRaised, Emit
from streamd.core.jobs.pace import OVERDUE
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.jobs.stretcher import Stretcher
from streamd.core.jobs.supply import best_case_supply, is_stalled, usual_supply
from streamd.core.outlook.advice import Advice, diagnose, find_fault, held_in_review, review_failure
from streamd.core.outlook.alarms import WARN_AFTER_SECONDS, Alarms, Reading, Reserve
from streamd.core.outlook.alerts import Alert
from streamd.core.outlook.expected_share import SHARE_THRESHOLD, ExpectedShare
from streamd.core.outlook.forecast import Forecast, Outlook
from streamd.core.outlook.fresh_share import FreshShare
from streamd.core.outlook.summary import judge
from streamd.core.outlook.target import BufferTarget
from streamd.core.outlook.verdict import Level, Remedy, Verdict
from streamd.core.policy import CurrentPolicy
from streamd.core.review.pending import PendingClips
from streamd.core.shows.demand import Demands
from streamd.core.shows.schedule import Schedule
from streamd.system.durations import format_duration
from streamd.system.reports import Fault


class Assessor:
    def __init__(
        self,
        buffer: Buffer,
        director: Director,
        pacer: Pacer,
        opening: Opening,
        idling: Idling,
        scheduler: Scheduler,
        stretcher: Stretcher,
        target: BufferTarget,
        schedule: Schedule,
        demands: Demands,
        held: PendingClips,
        policy: CurrentPolicy,
        disk_problem: Callable[[], Fault | None],
        emit: Emit,
    ) -> None:
        self.forecast = Forecast(scheduler, buffer, held, target, pacer, stretcher)
        self.expected_share = ExpectedShare(scheduler, stretcher, policy, emit)
        self.fresh_share = FreshShare()
        self.alarms = Alarms(policy, emit)
        self._buffer = buffer
        self._director = director
        self._pacer = pacer
        self._opening = opening
        self._idling = idling
        self._scheduler = scheduler
        self._stretcher = stretcher
        self._prompted = scheduler.prompted
        self._target = target
        self._schedule = schedule
        self._demands = demands
        self._held = held
        self._policy = policy
        self._disk_problem = disk_problem
        self._emit = emit

    @property
    def least_fresh_share(self) -> float:
        """A measured share under this counts as low. A reserve that is being filled keeps some footage off the air."""
        if self._pacer.waits_for_money:
            return 0
        expected, supply = self.expected_share, (usual_supply(self._scheduler) or 0) * self._stretcher.reachable
        filling = (
            self._pacer.share and self._buffer.lead_seconds < self._target.seconds and supply >= expected.least_supply
        )
        return SHARE_THRESHOLD * expected.value * (DUE_PART if filling else 1)

    @property
    def can_spare_a_rerun(self) -> bool:
        """Whether one that is not needed may air. Without pacing it lowers the fresh share, which must not get low."""
        share, floor = self.fresh_share.value, (1 + SHARE_THRESHOLD) / 2 * self.expected_share.value
        return self._pacer.share is not None or share is None or share >= floor

    @property
    def _show_scene_seconds(self) -> float:
        return self._demands.scene_seconds(show) if (show := self._schedule.on_air) else 0

    def plan_pacing(self, now: float) -> None:
        """Call it before each slot."""
        self._pacer.set_waiting_for_money(self._scheduler.funding.is_the_limit and not self._has_a_fault(now))
        if not (share := self.expected_share.paced_share):
            self._pacer.follow(None, 0)
            self._target.allow_for_warning(0)
            return
        scene = max(self._show_scene_seconds, *(g.scene_seconds for g in self._prompted)) * self._stretcher.current
        self._pacer.follow(share, scene)
        until_overdue = max(generator.pace.overdue_seconds or 0 for generator in self._prompted) + WARN_AFTER_SECONDS
        self._target.allow_for_warning(DUE_PART * share * (until_overdue + self._policy().warning_seconds) + scene)

    def measure(self, slot: Slot) -> None:
        """Take the measurements that go by airtime. The wait for the very first clip and a held slate do not count."""
        seconds, fresh, idle = slot.frames / self._director.fps, slot.kind is AirKind.FRESH, self._idling.active
        self._idling.record(seconds, seconds * self._generators_spared() if idle else 0)
        self.expected_share.record(seconds)
        self._record_share(slot, seconds)
        if not self._director.has_been_fresh or slot.held:
            return
        missed = seconds * self._pacer.spending_rate if self._director.in_underrun else 0
        self._target.observe(self._buffer.lead_seconds, seconds, missed_seconds=missed)
        all_drained = not fresh and all(generator.drained for generator in self._scheduler.generators.values())
        if all_drained or self._pacer.waits_for_money:
            self._target.forget_dip()  # The operator caused it.

    def measure_cut(self, slot: Slot, frames: int) -> None:
        self._record_share(slot, (frames - slot.frames) / self._director.fps)

    def review(self, now: float) -> None:
        """Raise or clear the alarms. Call it once for each slot."""
        slot = self._director.on_air
        if slot.held:
            self.alarms.clear_warning()
            return
        reading = self._reading(now)
        before = self.alarms.incident
        if not (name := self.alarms.review(reading, slot.frames / self._director.fps, now)):
            return
        if before:
            alert = Alert(name, f"The incident is over, {format_duration(now - before.opened)} after it began.")
        else:
            verdict = self.verdict(now)
            alert = Alert(name, verdict.summary, verdict.cause, verdict.action)
        self._emit(AlertRaised(alert))

    def verdict(self, now: float) -> Verdict:
        if self._director.holding_slate:
            return self._held_verdict(now)
        reading = self._reading(now)
        return judge(self._director.on_air, reading, self.alarms, self._opening, self._advice(reading.outlook, now))

    def _record_share(self, slot: Slot, seconds: float) -> None:
        if not slot.held and (self._director.has_been_fresh or self.fresh_share.value is not None):
            self.fresh_share.record(seconds, fresh=slot.kind is AirKind.FRESH, idle=self._idling.active)

    def _held_verdict(self, now: float) -> Verdict:
        """The slate must not hide a fault that the operator would go back on air into."""
        back = (Remedy("Go back on air", "slate_off"),)
        if not (fault := self._storage_fault() or find_fault(self._scheduler, now) or review_failure(self._held)):
            return Verdict(Level.HELD, "The slate is on air.", "An operator asked for it.", remedies=back)
        level = Level.INCIDENT if self.alarms.incident else Level.HELD
        return Verdict(level, "An operator holds the slate on air.", fault.cause, fault.action, back)

    def _is_short_by_choice(self, now: float) -> bool:
        """Generators are drained, and those in use work but are too few. Or the shows are changing."""
        if self._schedule.is_settling(now):
            return not self._any_stalled(now)
        generators = self._scheduler.generators.values()
        if not any(generator.drained for generator in generators) or self._any_stalled(now):
            return False
        return self.forecast.working_supply(now) < self.expected_share.least_supply

    def _has_a_fault(self, now: float) -> bool:
        is_held_up = self._scheduler.preparing_is_behind or self._held.is_full or bool(self._held.failures)
        return is_held_up or self._any_stalled(now) or self._storage_fault() is not None

    def _any_stalled(self, now: float) -> bool:
        return any(is_stalled(g, self._scheduler, now) for g in self._scheduler.generators.values() if not g.drained)

    def _reading(self, now: float) -> Reading:
        generators = self._scheduler.generators.values()
        return Reading(
            outlook=self.forecast.outlook(now),
            share=self.expected_share.value,
            fresh=self._director.on_air.kind is AirKind.FRESH,
            underrun=self._director.in_underrun,
            has_been_fresh=self._director.has_been_fresh,
            buffer_is_full=self._buffer.lead_seconds >= self._target.seconds,
            all_down=not any(generator.usable for generator in generators),
            any_stalled=self._any_stalled(now),
            short_by_choice=self._is_short_by_choice(now),
            waits_for_money=self._pacer.waits_for_money,
            has_history=self.fresh_share.value is not None,
            round_seconds=max(self._show_scene_seconds, sum(g.scene_seconds for g in generators))
            * self._stretcher.current,
            idle=self._idling.active,
            opening_seconds=self._buffer.fresh.held_seconds(self._schedule.due)
            + (self._opening.ready_seconds if self._opening.pending else 0),
            reserve=self._reserve(now) if self._pacer.share else None,
        )

    def _reserve(self, now: float) -> Reserve:
        on_air = self._director.on_air.clip
        in_use = [generator for generator in self._prompted if not generator.drained]
        # Until a job has been timed, only the expected share says what is overdue.
        at_best = sum(best_case_supply(generator, self._scheduler, now) for generator in in_use)
        untimed = all(generator.pace.job_seconds is None for generator in in_use)
        overdue = untimed and at_best * self._stretcher.current * OVERDUE < self.expected_share.value
        stalled = [overdue or self._held.is_stuck or is_stalled(g, self._scheduler, now) for g in in_use]
        return Reserve(
            spent=all(on_air and cursor.clip.scene == on_air.scene for cursor in self._buffer.fresh.readable()),
            stalled=any(stalled) and self.forecast.working_supply(now) < self._pacer.spending_rate,
            all_stalled=any(stalled) and all(stalled),
        )

    def _generators_spared(self) -> float:
        """How many fewer generators are at work than a watched channel would keep busy."""
        usable = [generator for generator in self._prompted if generator.usable]
        needed = len(usable) / max(usual_supply(self._scheduler) or 1, 1)
        return max(0, needed - sum(bool(self._scheduler.running_on(generator)) for generator in usable))

    def _storage_fault(self) -> Advice | None:
        # A missing folder fails writes too, and freeing space would not help.
        if problem := self._buffer.problem:
            fix = "Check the clips folder of the state directory, and its disk. The clips air again by themselves."
            return Advice(f"streamd {problem}.", fix)
        if fault := self._disk_problem():
            fix = f"{fault.fix[0].upper()}{fault.fix[1:]}."
            return Advice(f"The state directory takes no writes: {fault.cause}.", fix)
        return None

    def _advice(self, outlook: Outlook, now: float) -> Advice | None:
        alarms, target = self.alarms, self._target
        alarmed = bool(alarms.at_risk or (alarms.incident and not alarms.ends_in))
        if self._pacer.waits_for_money:
            return None
        in_review = held_in_review(self._held, is_short=alarmed or not self._buffer.lead_seconds)
        if advice := self._storage_fault() or (in_review and (find_fault(self._scheduler, now) or in_review)):
            return advice
        if advice := diagnose(self._scheduler, outlook, self.expected_share, now, alarmed=alarmed):
            return advice
        if alarmed and outlook.supply is not None and min(target.needed, target.automatic_seconds) > target.seconds:
            automatic = Remedy("Let streamd size it", "set", "buffer.target_seconds", "auto")
            return Advice("The target may be too small.", "Raise it.", (automatic,))
        return None
