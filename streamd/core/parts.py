"""Builds the parts of core, joins them up, and gives them what the last run stored. `ChannelCore` drives them."""

from collections.abc import Callable, Sequence
from random import Random

from streamd.core.air.buffer import Buffer
from streamd.core.air.director import Director
from streamd.core.air.grounds import Grounds
from streamd.core.air.idling import Idling
from streamd.core.air.opening import Opening
from streamd.core.air.pacer import Pacer
from streamd.core.air.report import AirReport
from streamd.core.audience import Audience
from streamd.core.clips import Prompt
from streamd.core.events import Emit
from streamd.core.interface.jobs import JobsInterface
from streamd.core.interface.players import PlayersInterface
from streamd.core.interface.prompts import PromptsInterface
from streamd.core.interface.review import ReviewInterface
from streamd.core.jobs.dispatcher import Dispatcher
from streamd.core.jobs.report import JobsReport
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.jobs.spec import GeneratorSpec
from streamd.core.jobs.stretcher import Stretcher
from streamd.core.outlook.assessor import Assessor
from streamd.core.outlook.coming import Coming
from streamd.core.outlook.report import OutlookReport
from streamd.core.outlook.target import BufferTarget
from streamd.core.policy import CurrentPolicy
from streamd.core.prompts.ban_list import BanList
from streamd.core.prompts.latency import Latency
from streamd.core.prompts.queue import PromptQueue
from streamd.core.review.complaints import Complaints
from streamd.core.review.held_clips import HeldClips
from streamd.core.review.report import ReviewReport
from streamd.core.review.review import Review
from streamd.core.saved import SavedState
from streamd.core.shows.demand import Demands
from streamd.core.shows.open_scenes import OpenScenes
from streamd.core.shows.report import ShowsReport
from streamd.core.shows.schedule import Schedule
from streamd.core.shows.source import ShowSource
from streamd.core.spending.report import SpendingReport
from streamd.core.takedowns import Takedowns
from streamd.system.reports import Fault, Reporter


class CoreParts:
    def __init__(
        self,
        specs: Sequence[GeneratorSpec],
        policy: CurrentPolicy,
        fps: int,
        prepare_workers: int,
        next_ambient: Callable[[], Prompt],
        random: Random,
        emit: Emit,
        disk_problem: Callable[[], Fault | None],
        shows: ShowSource,
    ) -> None:
        self.policy = policy
        self.prompts = PromptQueue(policy, emit)
        self.bans = BanList(emit)
        self.complaints, self.held_clips = Complaints(policy, emit), HeldClips(policy)
        grounds = Grounds(self.bans, self.complaints)
        self.latency = Latency(self.prompts, emit)
        self.audience = Audience()
        self.buffer = Buffer(self.prompts, grounds, shows, policy, random, emit)
        self.schedule = Schedule(shows, self.buffer, emit)
        self.scenes = OpenScenes(shows, self.buffer, sum(spec.max_in_flight for spec in specs), random, emit)
        self.opening, self.idling = Opening(self.buffer, policy, emit), Idling(policy, emit)
        self.target = BufferTarget(policy, emit)
        self.last_decided = 0.0
        self.pacer = Pacer(
            self.buffer,
            self.opening,
            self.idling,
            target_seconds=lambda: self.target.seconds,
            awaited_clips=lambda: self.scheduler.awaited_clips(self.last_decided),
            file_generators={spec.name for spec in specs if not spec.takes_prompts},
        )
        self.director = Director(self.buffer, self.pacer, self.opening, fps, policy, self._should_bridge, emit)
        self.scheduler: Scheduler = Scheduler(
            specs,
            policy,
            prepare_workers=prepare_workers,
            next_ambient=next_ambient,
            scenes=self.scenes,
            has_picture=shows.has_picture,
            random=random,
            emit=emit,
        )
        self.stretcher = Stretcher(self.scheduler, policy)
        demands = Demands(self.schedule, self.scenes, self.buffer, self.pacer, self.scheduler)
        self.dispatcher = Dispatcher(
            self.prompts, self.scheduler, self.buffer, self.director, self.schedule, demands, self.held_clips, policy
        )
        self.review = Review(self.held_clips, self.prompts, grounds, self.buffer, self.scheduler.orders, policy, emit)
        review = self.held_clips, self.review, self.complaints
        self.takedowns = Takedowns(self.prompts, grounds, self.buffer, self.director, self.scheduler, *review, emit)
        self.coming = Coming(
            self.prompts,
            self.buffer,
            self.director,
            self.opening,
            self.scheduler,
            self.dispatcher,
            self.schedule,
            self.scenes,
            self.held_clips,
        )
        air = self.buffer, self.director, self.pacer, self.opening, self.idling
        self.assessor = Assessor(
            *air,
            self.scheduler,
            self.stretcher,
            self.target,
            self.schedule,
            demands,
            self.held_clips,
            policy,
            disk_problem,
            emit,
        )
        self.jobs_interface = JobsInterface(
            self.scheduler,
            self.buffer,
            self.held_clips,
            self.scenes,
            self.dispatcher,
            self.prompts,
            self.stretcher,
            self.target,
            self.review,
            self.complaints,
            self.schedule,
            self.assessor,
            self.takedowns,
            self.director,
        )
        self.review_interface = ReviewInterface(
            self.scheduler, self.held_clips, self.review, self.complaints, self.takedowns
        )
        self.prompts_interface = PromptsInterface(self.dispatcher, self.prompts, self.takedowns, self.idling, self.bans)
        self.players_interface = PlayersInterface(self.idling, self.latency, self.audience)
        self.reporters: tuple[Reporter, ...] = (
            JobsReport(self.scheduler),
            AirReport(*air, policy),
            OutlookReport(self.assessor, self.target, self.stretcher, self.buffer.reruns, policy),
            SpendingReport(self.scheduler.budget, self.scheduler.funding, policy, self.prompts_interface.open_in),
            ReviewReport(self.held_clips, self.review, policy),
            self.complaints,
            self.prompts,
            self.audience,
            *([ShowsReport(shows, self.schedule, self.scenes, self.buffer)] if shows.names else []),
        )

    def restore(self, saved: SavedState) -> None:
        self.director.restore(saved.slate_held)
        self.scheduler.restore(saved.drained, saved.jobs)
        self.scheduler.budget.restore(saved.charges)
        self.assessor.fresh_share.restore(saved.aired, may_have_idled=self.policy().idle_after_seconds is not None)
        self.bans.restore(saved.bans)
        self.target.restore(saved.dips)
        self.assessor.alarms.restore(saved.incident)
        self.assessor.expected_share.restore(saved.learnt_supply)
        self.opening.restore(saved.opened)
        self.stretcher.restore([entry.clip for entry in saved.clips])
        all_clips = (*saved.clips, *saved.outdated_clips)
        self.prompts.restore(saved.prompts, unaired=(entry.clip for entry in all_clips if not entry.has_aired))
        for entry in saved.clips:
            self.takedowns.restore(entry, outdated=False)
        for entry in saved.outdated_clips:
            self.takedowns.restore(entry, outdated=True)
        waiting = {entry.clip.running_order for entry in all_clips if entry.hold and entry.hold.waits}
        self.scenes.restore(saved.open_scenes, [*(entry.clip for entry in all_clips), *saved.shelved_clips], waiting)
        passed = [entry for entry in saved.clips if not entry.hold]
        self.buffer.restore(passed, pinned=(entry.clip.scene for entry in all_clips if entry.pinned))
        for entry in (entry for entry in all_clips if entry.hold):
            self.review.restore(entry, outdated=entry.clip.id in self.takedowns.outdated, now=self.last_decided)
        self.scenes.release()
        self.schedule.restore(saved.chosen_show, saved.show_on_air)
        for clip in saved.shelved_clips:
            self.buffer.reruns.shelve(clip)
        self.takedowns.begin_recheck()

    def follow_timetable(self, now: float) -> None:
        self.last_decided = now
        self.schedule.follow(now, self.target.seconds)

    def _should_bridge(self) -> bool:
        return self.dispatcher.is_landing(self.last_decided) and self.assessor.can_spare_a_rerun
