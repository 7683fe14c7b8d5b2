"""Measures the channel as it airs, raises alerts, and gives the verdict."""

from collections.abc import Callable

from streamd.core.air.buffer import Buffer
from streamd.core.air.director import Director
from streamd.core.air.slot import Slot
from streamd.core.clips import AirKind
from streamd.core.events import AlertRaised, Emit
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.outlook.advice import Advice, diagnose, judge
from streamd.core.outlook.alarms import Alarms, Reading
from streamd.core.outlook.alerts import Alert
from streamd.core.outlook.forecast import Forecast, Outlook
from streamd.core.outlook.fresh_share import FreshShare
from streamd.core.outlook.target import BufferTarget
from streamd.core.outlook.verdict import Verdict
from streamd.core.policy import CurrentPolicy
from streamd.system.durations import format_duration


class Assessor:
    def __init__(
        self,
        buffer: Buffer,
        director: Director,
        scheduler: Scheduler,
        target: BufferTarget,
        policy: CurrentPolicy,
        disk_problem: Callable[[], str | None],
        emit: Emit,
    ) -> None:
        self.forecast = Forecast(scheduler, buffer, target)
        self.fresh_share = FreshShare()
        self.alarms = Alarms(policy, emit)
        self._buffer = buffer
        self._director = director
        self._scheduler = scheduler
        self._target = target
        self._policy = policy
        self._disk_problem = disk_problem
        self._emit = emit

    def measure(self, slot: Slot) -> None:
        """Take the measurements that go by airtime. The wait for the first clip and a held slate do not count."""
        if not self._director.has_been_fresh or slot.held:
            return
        seconds, fresh = slot.frames / self._director.fps, slot.kind is AirKind.FRESH
        self.fresh_share.record(seconds, fresh=fresh)
        self._target.observe(self._buffer.lead_seconds, seconds, dry=not fresh)
        if not fresh and all(generator.drained for generator in self._scheduler.generators.values()):
            self._target.forget_dip()  # The operator caused it.

    def review(self, now: float) -> None:
        """Raise or clear the alarms. Call it once for each slot."""
        slot, generators = self._director.on_air, self._scheduler.generators.values()
        if slot.held:
            self.alarms.clear_warning()
            return
        reading = Reading(
            outlook=self.forecast.outlook(now),
            fresh=slot.kind is AirKind.FRESH,
            has_been_fresh=self._director.has_been_fresh,
            buffer_is_full=self._buffer.lead_seconds >= self._target.seconds,
            all_down=not any(generator.usable for generator in generators),
            round_seconds=sum(generator.pace.clip_seconds for generator in generators),
        )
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
        outlook = self.forecast.outlook(now)
        return judge(self._director, self.alarms, outlook, self._advice(outlook, now), self._policy())

    def _advice(self, outlook: Outlook, now: float) -> Advice | None:
        # A missing folder fails writes too, and freeing space would not help.
        if problem := self._buffer.problem:
            fix = "Check the clips folder of the state directory, and its disk. The clips air again by themselves."
            return Advice(f"streamd {problem}.", fix)
        if problem := self._disk_problem():
            return Advice(f"The state directory takes no writes: {problem}.", "Free space on its disk.")
        alarmed, target = bool(self.alarms.incident or self.alarms.warning), self._target
        if advice := diagnose(self._scheduler, outlook, self._policy(), now, alarmed=alarmed):
            return advice
        if alarmed and outlook.supply is not None and min(target.needed, target.automatic_seconds) > target.seconds:
            return Advice("The target may be too small.", "Let streamd size it: streamd set target_seconds=auto")
        return None
