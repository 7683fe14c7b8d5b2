"""All the decisions, behind one object. The daemon drives it on the real clock, and `streamd plan` on a simulated one.

It builds core's parts and has the commands that take several of them. For the rest, call the part. Commands change
state, emit the events that store it, and raise `Refused` for a request that cannot be carried out. What a query returns
is read-only.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from random import Random

from streamd.core.air.air import Air
from streamd.core.air.director import Director
from streamd.core.air.idling import Idling
from streamd.core.air.opening import Opening
from streamd.core.air.pacer import Pacer
from streamd.core.air.report import AirReport
from streamd.core.air.schedule import Schedule
from streamd.core.audience import Audience
from streamd.core.clips import Clip, Prompt
from streamd.core.dispatch.dispatcher import Dispatcher
from streamd.core.events import Emit, GopCommitted
from streamd.core.forecast.meter import Meter
from streamd.core.forecast.size_chooser import SizeChooser
from streamd.core.forecast.target import BufferTarget
from streamd.core.health.coming import Coming
from streamd.core.health.health import Health
from streamd.core.health.report import HealthReport
from streamd.core.health.shows_report import ShowsReport
from streamd.core.jobs.presets import affords_slow_preset
from streamd.core.jobs.report import JobsReport
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.library.blocks import Blocks
from streamd.core.library.likes import Likes
from streamd.core.library.table import Library
from streamd.core.lifecycle import Lifecycle
from streamd.core.policy import CurrentPolicy
from streamd.core.pool.job import Decisions, Job, Order
from streamd.core.prompts.ban_list import BanList
from streamd.core.prompts.latency import Latency
from streamd.core.prompts.queue import PromptQueue
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.review.clip_actions import ClipActions
from streamd.core.review.library_report import LibraryReport
from streamd.core.review.pending import PendingClips
from streamd.core.review.report import ReviewReport
from streamd.core.review.review import Review
from streamd.core.review.takedowns import Takedowns
from streamd.core.saved import SavedState
from streamd.core.spending.report import SpendingReport
from streamd.core.values.entry import Hold
from streamd.core.values.requested import RequestedPrompt
from streamd.core.values.shows import NoShows, ShowSource
from streamd.core.values.slot import IsLoaded, Slot, Upcoming
from streamd.core.values.spec import GeneratorSpec
from streamd.media.size import Size
from streamd.system.reports import Fault, Reporter


class ChannelCore:
    def __init__(
        self,
        specs: Sequence[GeneratorSpec],
        policy: CurrentPolicy,
        *,
        fps: int,
        prepare_workers: int,
        next_ambient: Callable[[], Prompt],
        random: Random,
        emit: Emit,
        disk_problem: Callable[[], Fault | None] = lambda: None,
        shows: ShowSource | None = None,
    ) -> None:
        shows = shows or NoShows()
        self._policy, self._emit = policy, emit
        self._last_decided = 0.0

        self.prompts, self.bans, self.audience = PromptQueue(policy, emit), BanList(emit), Audience()
        self.latency = Latency(self.prompts, emit)
        self.library = library = Library(self.prompts, shows, specs, policy, random, emit)
        self.buffer = buffer = library.buffer
        self.likes = Likes(library, self.bans)
        self._blocks, pending = Blocks(library, self.bans, emit), PendingClips(library, policy)
        self.scheduler = scheduler = Scheduler(
            specs,
            policy,
            prepare_workers=prepare_workers,
            next_ambient=next_ambient,
            library=library,
            shows=shows,
            random=random,
            emit=emit,
        )

        self.target, self.schedule = BufferTarget(policy, emit), Schedule(shows, buffer, emit)
        self.opening, self.idling = Opening(buffer, policy, emit), Idling(policy, emit)
        self._pacer = Pacer(
            buffer,
            self.opening,
            self.idling,
            target_seconds=lambda: self.target.seconds,
            awaited_clips=lambda: scheduler.scenes.awaited_clips(self._last_decided),
            file_generators={spec.name for spec in specs if not spec.takes_prompts},
        )
        self.director = Director(library, self._pacer, self.opening, fps, policy, self._should_bridge, emit)
        air = Air(buffer, self.director, self._pacer, self.schedule, self.opening, self.idling)

        self.review = Review(library, self._blocks, pending, self.prompts, scheduler, policy)
        self.takedowns = Takedowns(library, self._blocks, self.prompts, self.director, scheduler, self.review, policy)
        self.clips = ClipActions(library, self._blocks, self.prompts, scheduler, self.review, self.takedowns, policy)
        self.dispatcher = Dispatcher(self.prompts, scheduler, air, pending, policy)
        self.meter = Meter(air, scheduler, self.dispatcher.demands, self.target, policy, emit)
        self._sizes = SizeChooser(air, scheduler, self.dispatcher.demands, self.meter, policy)
        self.jobs = Lifecycle(scheduler, library, self.prompts, self.review, self.meter, air, emit)
        self.health = Health(air, scheduler, pending, self.meter, disk_problem, policy, emit)
        self.coming = Coming(self.prompts, air, scheduler, self.dispatcher, pending)
        self.reporters: tuple[Reporter, ...] = (
            JobsReport(scheduler),
            AirReport(air, library, policy),
            HealthReport(self.health, self.meter, scheduler, buffer.reruns, policy),
            SpendingReport(scheduler.budget, scheduler.funding, policy, self.dispatcher.prompts_open_in),
            ReviewReport(pending, self.review, policy),
            LibraryReport(library, self.takedowns),
            self.prompts,
            self.audience,
            self.likes,
            ShowsReport(shows, self.schedule, scheduler.scenes, buffer),
        )

    def restore(self, saved: SavedState) -> None:
        clips = [entry.clip for entry in saved.clips]
        self.director.restore(saved.slate_held)
        self.scheduler.restore(saved.drained, saved.jobs)
        self.scheduler.budget.restore(saved.charges)
        self.scheduler.budget.allow_for_scenes(max(Counter(c.scene for c in clips if c.show).values(), default=1))
        self.bans.restore(saved.bans)
        self.target.restore(saved.dips)
        self.health.alarms.restore(saved.incident)
        self.meter.fresh_share.restore(saved.aired, may_have_idled=self._policy().idle_after_seconds is not None)
        self.meter.expected_share.restore(saved.learnt_supply)
        self.meter.stretcher.restore(clips)
        self.opening.restore(saved.opened)
        unaired = (entry.clip for entry in saved.clips if not entry.finished and entry.standing.hold is not Hold.DUD)
        self.prompts.restore(saved.prompts, unaired)
        self.scheduler.scenes.restore(saved.open_scenes, saved.clips)
        self._blocks.restore(saved.barred_content, saved.applied_block_list, saved.clips)
        in_order = sorted(saved.clips, key=lambda entry: 0 if entry.finished else entry.clip.running_order)
        self.clips.take_back(in_order, self._last_decided, at_start=True)
        for entry in sorted(saved.clips, key=lambda entry: entry.aired_order):
            if entry.aired_order:
                self.buffer.reruns.mark_aired(entry.clip.scene)
        self.scheduler.scenes.bring_in()
        self.schedule.restore(saved.chosen_show, saved.show_on_air)
        self.takedowns.begin_recheck()

    # Prompts and jobs

    def add_prompt(self, prompt: RequestedPrompt) -> None:
        """It starts out pending. The caller stores it, and calls `prompts.discard` if that fails."""
        self.idling.wake()
        self.prompts.add(prompt)

    def adopt_job(
        self, job_id: str, order: Order, generator: str, size: Size | None, seed: int, now: float
    ) -> Job | None:
        """Take over a job of an earlier run, unless its clip is stored or is no longer wanted."""
        return None if self.library.get(job_id) else self.dispatcher.adopt(job_id, order, generator, size, seed, now)

    def decide_jobs(self, now: float) -> Decisions:
        """Call it after every change, and at least once a second."""
        self.follow_timetable(now)
        self._sizes.choose(now)
        return self.dispatcher.decide(now, self.target.seconds)

    def follow_timetable(self, now: float) -> None:
        """`decide_jobs` does this too. Call it before the first slot, so that a start airs the right show."""
        self._last_decided = now
        self.schedule.follow(now, self.target.seconds)

    def spare_seconds(self) -> float:
        """How long preparing a clip may take at no risk. It is 0 while lead is short, or the workers are busy."""
        return self._pacer.spare_seconds if affords_slow_preset(self.scheduler) else 0

    # The air

    def next_slot(self, is_loaded: IsLoaded) -> Slot:
        """Choose the next GOP, from those that are in memory. Follow it with `slot_committed` and `health.tick`."""
        schedule = self.schedule
        if schedule.has_shows and self.director.is_between_scenes and schedule.change(self._may_air(is_loaded)):
            self._pacer.begin_show()
            self.target.forget_dip()
        self.meter.plan_pacing(waits_for_money=self.health.waits_for_money)
        slot = self.director.next(self._may_air(is_loaded))
        self.meter.measure(slot)
        self._sizes.record(slot)
        return slot

    @property
    def is_preparing_a_request(self) -> bool:
        """Its first GOP may come at any moment, or is still growing, so playout should commit as late as it can."""
        jobs = (job for job in self.scheduler.jobs if job.order.prompt.id and not job.is_running)
        entries = (self.library.get(job.id) for job in jobs if not self.review.first_hold_of(job))
        return any(not entry or entry.next_gop <= 1 for entry in entries)

    def slot_committed(self, slot: Slot, air_time: float, date: float) -> None:
        """The slot has gone to the outputs, and airs at that monotonic time and Unix date."""
        if prompt_id := slot.first_frame_of:
            self.latency.first_frame_due(prompt_id, air_time)
        self.likes.note_on_air(slot.clip.id if slot.clip else None, date)
        self._emit(GopCommitted(slot, slot.frames / self.director.fps, date))

    def cut_slot(self, frames: int, is_loaded: IsLoaded, *, must: bool = False) -> bool:
        """End the slot on air after so many frames, if something should not wait for its GOP. Returns whether so."""
        if not (must or self.director.wants_cut(frames, self._may_air(is_loaded))):
            return False
        slot = self.director.on_air
        self.meter.record_share(slot, (frames - slot.frames) / self.director.fps)
        self.director.cut_short(frames)
        return True

    def skip(self, clip_id: str | None = None) -> Clip:
        """Leave the clip on air, and return it. `clip_id` keeps a late request from skipping the clip after it."""
        if not (clip := self.director.on_air.clip):
            raise Refused(RefusalReason.CONFLICT, "the slate is on air, so there is no clip to skip")
        if clip_id not in (None, clip.id):
            raise Refused(RefusalReason.CONFLICT, "that clip is no longer on air")
        self.prompts.clip_lost(clip, "the operator skipped its clip")
        self.director.skip()
        return clip

    def upcoming(self) -> list[Upcoming]:
        """The places that are worth reading ahead."""
        return [
            Upcoming(cursor.clip, cursor.next_gop, self.buffer.readable_gops(cursor))
            for cursor in (*self.director.upcoming(), *self.schedule.upcoming())
        ]

    def _may_air(self, is_loaded: IsLoaded) -> IsLoaded:
        if self.takedowns.is_rechecking:
            return lambda clip, gop: is_loaded(clip, gop) and self.takedowns.allows(clip)
        return is_loaded

    def _should_bridge(self) -> bool:
        return self.dispatcher.is_landing(self._last_decided) and self.meter.can_spare_a_rerun
