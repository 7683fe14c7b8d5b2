"""All the decisions, wired together. The daemon runs them on the real clock, and `streamd plan` on a simulated one."""

from collections.abc import Callable, Iterable
from random import Random

from streamd.core.air.buffer import Buffer
from streamd.core.air.director import Director, IsLoaded, Slot
from streamd.core.clips import AirKind, Prompt
from streamd.core.events import Alert, Bus, Event, JobCancelled
from streamd.core.jobs.dispatcher import Dispatcher
from streamd.core.jobs.generator_state import GeneratorSpec
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.outlook.advice import Advice, Verdict, diagnose, format_duration, judge
from streamd.core.outlook.alarms import Alarms, Reading
from streamd.core.outlook.forecast import Forecast, Outlook
from streamd.core.outlook.fresh_share import FreshShare
from streamd.core.outlook.target import AutoTarget
from streamd.core.policy import Policy
from streamd.core.prompts.queue import PromptQueue


class ChannelCore:
    def __init__(
        self,
        specs: Iterable[GeneratorSpec],
        policy: Policy,
        *,
        fps: int,
        prepare_workers: int,
        next_ambient: Callable[[], Prompt],
        random: Random,
        bus: Bus,
        disk_problem: Callable[[], str | None] = lambda: None,
    ) -> None:
        self.disk_problem = disk_problem
        self.fps = fps
        self.buffer = Buffer(policy.rerun_bytes, bus.emit)
        self.director = Director(self.buffer, fps, bus.emit)
        self.scheduler = Scheduler(
            specs, prepare_workers=prepare_workers, next_ambient=next_ambient, random=random, emit=bus.emit
        )
        self.prompts = PromptQueue(policy.queue_limit, bus.emit)
        self.dispatcher = Dispatcher(self.prompts, self.scheduler, self.buffer, self.director)
        self.forecast = Forecast(self.scheduler, self.buffer)
        self.auto_target = AutoTarget(policy.target_bounds)
        self.fresh_share = FreshShare()
        self.alarms = Alarms(policy)
        self._emit = bus.emit
        self.follow(policy)
        bus.listen(self.prompts.on_event, self.dispatcher.on_event, self.forecast.on_event, self._on_event)

    def follow(self, policy: Policy) -> None:
        self.policy = self.alarms.policy = policy
        self.auto_target.bounds = policy.target_bounds
        self.scheduler.target_seconds = policy.target_seconds or self.auto_target.seconds
        self.director.cut_after_seconds = policy.cut_after_seconds
        self.dispatcher.may_cancel = policy.cancel_ambient
        self.prompts.limit = policy.queue_limit
        self.buffer.rerun_bytes = policy.rerun_bytes
        self.buffer.trim_reruns()

    def next_slot(self, is_loaded: IsLoaded) -> Slot:
        """Commit the next GOP, and take the measurements that go by airtime."""
        slot = self.director.next(is_loaded)
        if self.director.has_been_fresh and not slot.held:
            seconds, fresh = slot.frames / self.fps, slot.kind is AirKind.FRESH
            self.fresh_share.record(seconds, fresh=fresh)
            self.auto_target.observe(self.buffer.lead_seconds, self.scheduler.target_seconds, seconds, dry=not fresh)
            if not fresh and all(generator.drained for generator in self.scheduler.generators.values()):
                self.auto_target.forget_dip()  # The operator made it.
            self.scheduler.target_seconds = self.policy.target_seconds or self.auto_target.seconds
        return slot

    def review(self, now: float) -> None:
        """Raise or clear the alarms. Call it once for each slot."""
        slot, generators = self.director.on_air, self.scheduler.generators.values()
        if slot.held:
            self.alarms.warning = False
            return
        round_seconds = sum(map(self.forecast.clip_seconds, generators))
        reading = Reading(
            outlook=self.forecast.outlook(now),
            fresh=slot.kind is AirKind.FRESH,
            has_been_fresh=self.director.has_been_fresh,
            buffer_is_full=self.buffer.lead_seconds >= self.scheduler.target_seconds,
            all_down=not any(generator.usable for generator in generators),
            round_seconds=round_seconds,
        )
        before = self.alarms.incident
        if not (name := self.alarms.review(reading, slot.frames / self.fps, now)):
            return
        if before:
            self._emit(Alert(name, f"The incident is over, {format_duration(now - before.opened)} after it began."))
        else:
            verdict = self.verdict(reading.outlook, now)
            self._emit(Alert(name, verdict.summary, verdict.cause, verdict.action))

    def verdict(self, outlook: Outlook, now: float) -> Verdict:
        alarmed = bool(self.alarms.incident or self.alarms.warning)
        advice = diagnose(self.scheduler, outlook, self.policy.expected_fresh_share, now, alarmed=alarmed)
        could_be_deeper = (
            outlook.supply is not None
            and min(self.auto_target.needed, self.auto_target.seconds) > self.scheduler.target_seconds
        )
        if problem := self.disk_problem():
            advice = Advice(f"The state directory takes no writes: {problem}.", "Free space on its disk.")
        elif problem := self.buffer.problem:
            fix = "Check the clips folder of the state directory, and its disk. The clips air again by themselves."
            advice = Advice(f"streamd {problem}.", fix)
        elif alarmed and could_be_deeper and not advice:
            advice = Advice("The target may be too small.", "Let streamd size it: streamd set target_seconds=auto")
        return judge(self.director, self.alarms, outlook, advice)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, JobCancelled):
            self.auto_target.discount(event.wasted_seconds)
