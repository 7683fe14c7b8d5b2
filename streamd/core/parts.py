"""Builds the parts of core, joins them up, and gives them what the last run stored. `ChannelCore` drives them."""

from collections.abc import Callable, Sequence
from random import Random

from streamd.core.air.buffer import Buffer
from streamd.core.air.director import Director
from streamd.core.air.idling import Idling
from streamd.core.air.opening import Opening
from streamd.core.air.pacer import Pacer
from streamd.core.air.report import AirReport
from streamd.core.audience import Audience
from streamd.core.clips import Prompt
from streamd.core.events import Emit
from streamd.core.interface.jobs import JobsInterface
from streamd.core.interface.library import LibraryInterface
from streamd.core.interface.players import PlayersInterface
from streamd.core.interface.prompts import PromptsInterface
from streamd.core.jobs.dispatcher import Dispatcher
from streamd.core.jobs.report import JobsReport
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.jobs.spec import GeneratorSpec
from streamd.core.jobs.stretcher import Stretcher
from streamd.core.library.blocks import Blocks
from streamd.core.library.entry import ClipState, Hold
from streamd.core.library.report import LibraryReport
from streamd.core.library.table import Library
from streamd.core.outlook.assessor import Assessor
from streamd.core.outlook.coming import Coming
from streamd.core.outlook.report import OutlookReport
from streamd.core.outlook.target import BufferTarget
from streamd.core.policy import CurrentPolicy
from streamd.core.prompts.ban_list import BanList
from streamd.core.prompts.latency import Latency
from streamd.core.prompts.queue import PromptQueue
from streamd.core.review.pending import PendingClips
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
        self.latency = Latency(self.prompts, emit)
        self.audience = Audience()
        self.buffer = Buffer(shows.names, random)
        self.library = library = Library(self.buffer, self.prompts, shows, policy, emit)
        self.blocks, self.pending = Blocks(library, self.bans, emit), PendingClips(library, policy)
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
        self.director = Director(library, self.buffer, self.pacer, self.opening, fps, policy, self._should_bridge, emit)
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
            self.prompts, self.scheduler, self.buffer, self.director, self.schedule, demands, self.pending, policy
        )
        self.review = Review(library, self.blocks, self.pending, self.prompts, self.scheduler, policy)
        self.takedowns = Takedowns(
            library, self.blocks, self.prompts, self.director, self.scheduler, self.review, policy
        )
        self.coming = Coming(
            self.prompts,
            self.buffer,
            self.director,
            self.opening,
            self.scheduler,
            self.dispatcher,
            self.schedule,
            self.scenes,
            self.pending,
        )
        air = self.buffer, self.director, self.pacer, self.opening, self.idling
        self.assessor = Assessor(
            *air,
            self.scheduler,
            self.stretcher,
            self.target,
            self.schedule,
            demands,
            self.pending,
            policy,
            disk_problem,
            emit,
        )
        self.jobs_interface = JobsInterface(
            self.scheduler,
            self.buffer,
            library,
            self.scenes,
            self.dispatcher,
            self.prompts,
            self.stretcher,
            self.target,
            self.review,
            self.schedule,
            self.assessor,
            self.director,
        )
        self.library_interface = LibraryInterface(
            library, self.blocks, self.buffer, self.prompts, self.scheduler, self.review, self.takedowns, policy
        )
        self.prompts_interface = PromptsInterface(self.dispatcher, self.prompts, self.takedowns, self.idling, self.bans)
        self.players_interface = PlayersInterface(self.idling, self.latency, self.audience)
        self.reporters: tuple[Reporter, ...] = (
            JobsReport(self.scheduler),
            AirReport(*air, policy),
            OutlookReport(self.assessor, self.target, self.stretcher, self.buffer.reruns, policy),
            SpendingReport(self.scheduler.budget, self.scheduler.funding, policy, self.prompts_interface.open_in),
            ReviewReport(self.pending, self.review, policy),
            LibraryReport(library, self.takedowns),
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
        self.stretcher.restore(clips := [entry.clip for entry in saved.clips])
        self.prompts.restore(
            saved.prompts,
            unaired=(entry.clip for entry in saved.clips if not entry.finished and entry.standing.hold is not Hold.DUD),
        )
        pending = {entry.clip.running_order for entry in saved.clips if entry.state is ClipState.PENDING}
        self.scenes.restore(saved.open_scenes, clips, pending)
        self.blocks.restore(saved.barred_content, saved.applied_block_list, saved.clips)
        in_order = sorted(saved.clips, key=lambda entry: 0 if entry.finished else entry.clip.running_order)
        self.library_interface.take_back(in_order, self.last_decided, at_start=True)
        for entry in sorted(saved.clips, key=lambda entry: entry.aired_order):
            if entry.aired_order:
                self.buffer.reruns.mark_aired(entry.clip.scene)
        self.scenes.release()
        self.schedule.restore(saved.chosen_show, saved.show_on_air)
        self.takedowns.begin_recheck()

    def follow_timetable(self, now: float) -> None:
        self.last_decided = now
        self.schedule.follow(now, self.target.seconds)

    def _should_bridge(self) -> bool:
        return self.dispatcher.is_landing(self.last_decided) and self.assessor.can_spare_a_rerun
