"""Builds the view of the channel at each tick, and raises the alerts and gives the verdict from it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from streamd.core.air.air import Air
from streamd.core.air.pacer import DUE_PART
from streamd.core.events import AlertRaised, Emit
from streamd.core.forecast.forecast import Forecaster
from streamd.core.forecast.meter import Meter
from streamd.core.health.advice import advise
from streamd.core.health.alarms import Alarms
from streamd.core.health.summary import judge
from streamd.core.health.view import Cause, Reserve, View
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.jobs.supply import best_case_supply
from streamd.core.policy import CurrentPolicy
from streamd.core.pool.generator_state import GeneratorState
from streamd.core.pool.job_times import OVERDUE
from streamd.core.review.pending import PendingClips
from streamd.core.stages import Delay
from streamd.core.values.alerts import Alert
from streamd.core.values.verdict import Advice, Verdict
from streamd.system.durations import format_duration
from streamd.system.reports import Fault


class Health:
    def __init__(
        self,
        air: Air,
        scheduler: Scheduler,
        pending: PendingClips,
        meter: Meter,
        disk_problem: Callable[[], Fault | None],
        policy: CurrentPolicy,
        emit: Emit,
    ) -> None:
        self.alarms = Alarms(policy, emit)
        self._forecaster = Forecaster(air, scheduler, pending, meter)
        self._buffer, self._director, self._pacer, self._schedule, self._opening, self._idling = air
        self._scheduler = scheduler
        self._pending = pending
        self._meter = meter
        self._disk_problem = disk_problem
        self._emit = emit

    @property
    def waits_for_money(self) -> bool:
        if not self._scheduler.funding.is_the_limit or self._scheduler.preparing_is_behind:
            return False
        return not any(self._faults().values())

    def tick(self, now: float) -> None:
        """Raise or clear the alarms. Call it once for each slot."""
        slot, before = self._director.on_air, self.alarms.incident
        if slot.is_forced:
            self.alarms.clear_warning()
            return
        self._scheduler.note_hangs(now)
        if not (name := self.alarms.tick(self.view(now), slot.frames / self._director.fps)):
            return
        if before:
            alert = Alert(name, f"The incident is over, {format_duration(now - before.opened)} after it began.")
        else:
            verdict = self.verdict(now)
            alert = Alert(name, verdict.summary, verdict.cause, verdict.action)
        self._emit(AlertRaised(alert))

    def verdict(self, now: float) -> Verdict:
        view, alarms = self.view(now), self.alarms
        advice = advise(view, self._scheduler, self._pending, self._meter.target, is_alarmed=alarms.is_alarmed)
        return judge(view, alarms, self._opening, advice)

    def view(self, now: float) -> View:
        generators, director, meter = self._scheduler.generators.values(), self._director, self._meter
        in_use, lead = [generator for generator in generators if not generator.drained], self._buffer.lead_seconds
        forecast, working = self._forecaster.forecast(now), self._forecaster.working_supply()
        if not lead and (director.in_underrun or self.alarms.is_alarmed):
            forecast = replace(forecast, empty_in=0)
        share, least_supply = meter.expected_share.value, meter.expected_share.least_supply
        causes = self._faults() | {
            Cause.FORCED_SLATE: director.slate_is_forced,
            Cause.DRAINED: len(in_use) < len(generators) and working < least_supply,
            Cause.BUDGET: self._pacer.waits_for_money,
            Cause.SHOW_CHANGE: self._schedule.is_settling(now),
            Cause.OPENING: self._opening.pending,
            Cause.IDLE: self._idling.active,
            Cause.NO_RERUNS: not self._buffer.reruns.on_air.scene_count,
            Cause.SLOW: forecast.airtime_supply is not None and forecast.airtime_supply < least_supply,
        }
        stalled = self._stalled(now)
        return View(
            now=now,
            causes=frozenset(cause for cause, holds in causes.items() if holds),
            storage_fault=self._storage_fault(),
            in_use=in_use,
            delay=self._delay(in_use, now),
            is_starved=any(stalled) and working < (1 if share == 1 else DUE_PART * share),
            forecast=forecast,
            share=share,
            least_supply=least_supply,
            on_air=director.on_air.kind,
            underrun=director.in_underrun,
            has_been_fresh=director.has_been_fresh,
            has_history=meter.fresh_share.value is not None,
            lead_seconds=lead,
            buffer_is_full=lead >= meter.target.seconds,
            round_seconds=meter.round_seconds,
            unfinished_seconds=self._buffer.fresh.unfinished_seconds(self._schedule.due)
            + (self._opening.ready_seconds if self._opening.pending else 0),
            reserve=Reserve(self._reserve_is_spent(), any(stalled) and all(stalled)) if self._pacer.share else None,
        )

    def _faults(self) -> dict[Cause, bool]:
        in_use = [generator for generator in self._scheduler.generators.values() if not generator.drained]
        return {
            Cause.STORAGE: self._storage_fault() is not None,
            Cause.DOWN: any(generator.up is False for generator in in_use),
            Cause.HUNG: any(generator.hangs for generator in in_use),
            Cause.REVIEW: self._pending.is_full or bool(self._pending.failures),
        }

    def _stalled(self, now: float) -> list[bool]:
        """For each generator that takes prompts and is in use, whether no clip can be expected of it."""
        in_use = [generator for generator in self._scheduler.prompted if not generator.drained]
        all_stalled = self._pending.is_stuck
        if all(generator.times.job_seconds is None for generator in in_use):
            # Until a job has been timed, only the expected share says what is overdue.
            at_best = sum(best_case_supply(generator, self._scheduler, now) for generator in in_use)
            all_stalled |= at_best * self._meter.stretcher.current * OVERDUE < self._meter.expected_share.value
        return [all_stalled or generator.is_stalled for generator in in_use]

    def _delay(self, in_use: Sequence[GeneratorState], now: float) -> Delay | None:
        if not (prompted := [generator for generator in in_use if generator.spec.takes_prompts]):
            return Delay.PAUSED if self._scheduler.prompted or not in_use else None
        if not any(generator.usable for generator in prompted):
            return Delay.DOWN
        is_late = any(job.is_in_doubt(now) for job in self._scheduler.jobs if job.generator.up is not False)
        return Delay.OVERDUE if is_late else None

    def _reserve_is_spent(self) -> bool:
        on_air = self._director.on_air.clip
        return all(on_air and cursor.clip.scene == on_air.scene for cursor in self._buffer.fresh.readable())

    def _storage_fault(self) -> Advice | None:
        # A missing folder fails writes too, and freeing space would not help.
        if problem := self._buffer.problem:
            fix = "Check the clips folder of the state directory, and its disk. The clips air again by themselves."
            return Advice(f"streamd {problem}.", fix)
        if fault := self._disk_problem():
            fix = f"{fault.fix[0].upper()}{fault.fix[1:]}."
            return Advice(f"The state directory takes no writes: {fault.cause}.", fix)
        return None
