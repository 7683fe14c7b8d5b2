"""The life of a job. Whoever runs one reports it through these commands, in their order here."""

from streamd.core.air.buffer import Buffer
from streamd.core.air.director import Director
from streamd.core.clips import Clip
from streamd.core.jobs.dispatcher import Dispatcher
from streamd.core.jobs.failures import JobFailed
from streamd.core.jobs.job import Job, Order
from streamd.core.jobs.presets import at_fast_preset
from streamd.core.jobs.progress import JobProgress
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.jobs.stretcher import Stretcher
from streamd.core.library.table import Library
from streamd.core.outlook.assessor import Assessor
from streamd.core.outlook.target import BufferTarget
from streamd.core.prompts.queue import PromptQueue
from streamd.core.prompts.requested import CLIP_REMOVED
from streamd.core.review.review import Review
from streamd.core.shows.open_scenes import OpenScenes
from streamd.core.shows.schedule import Schedule
from streamd.core.spending.charge import Charge
from streamd.core.stages import JobStage


class JobsInterface:
    def __init__(
        self,
        scheduler: Scheduler,
        buffer: Buffer,
        library: Library,
        scenes: OpenScenes,
        dispatcher: Dispatcher,
        prompts: PromptQueue,
        stretcher: Stretcher,
        target: BufferTarget,
        review: Review,
        schedule: Schedule,
        assessor: Assessor,
        director: Director,
    ) -> None:
        self._scheduler = scheduler
        self._buffer = buffer
        self._library = library
        self._scenes = scenes
        self._dispatcher = dispatcher
        self._prompts = prompts
        self._stretcher = stretcher
        self._target = target
        self._review = review
        self._schedule = schedule
        self._assessor = assessor
        self._director = director

    # Commands

    def adopt(self, job_id: str, order: Order, generator: str, seed: int, now: float) -> Job | None:
        """Take over a job of an earlier run, unless its generator or its prompt has gone, or its clip is stored."""
        if job_id in self._library.entries or (order.prompt.scene_id and self._scenes.is_in_hand(order.prompt)):
            return None
        return self._dispatcher.adopt(job_id, order, generator, seed, now)

    def accepted(self, job: Job, earlier_seconds: float = 0) -> None:
        """`earlier_seconds` is how long before this run its server took it, if it has been there all along."""
        self._scheduler.accepted(job, earlier_seconds)

    def progressed(self, job: Job, progress: JobProgress) -> None:
        self._scheduler.progressed(job, progress)

    def reached(self, job: Job, stage: JobStage, now: float) -> None:
        """FETCHING may be left out, and reaching the same stage again changes nothing."""
        if job.stage is not stage:
            self._scheduler.advance(job, stage, now)
        if stage is JobStage.AWAITING_WORKER:
            self._prompts.note_generated(job.order.prompt.id, now)

    def choose_stretch(self, job: Job, *, has_speech: bool) -> float:
        """How much to slow the job's footage. Call it once, when that is in hand."""
        return self._stretcher.choose(job, self._buffer.lead_seconds / self._target.seconds, has_speech=has_speech)

    def playable(self, job: Job, clip: Clip, ready_gops: int, now: float) -> None:
        """The first GOPs of the job's clip may air, while the rest is encoded. Call it again for each GOP."""
        if not (clip.running_order or clip.subtitles):  # Those would be cut short if the encoder fell behind.
            self._review.grow(job, clip, ready_gops, now)

    def prepared(self, job: Job, clip: Clip, last_frame: bytes | None, now: float, *, slow: bool = False) -> None:
        """The clip is stored whole, with `review.first_hold`. A job that `will_be_continued` needs `last_frame`."""
        if job.order.has_twin and not (job.withdrawn or self._scenes.is_missing(job.order.prompt)):
            self._review.forget(job)
            self._library.drop(clip)  # The other take has its place in the scene.
        else:
            self._scheduler.orders.made(job, last_frame)
            self._review.take(job, clip, now)
        generated, preparing = clip.seconds / clip.stretch, at_fast_preset(now - job.stage_started, slow=slow)
        self._stretcher.prepared(job, generated, preparing)
        self._scheduler.prepared(job, generated, preparing, now)
        self._scheduler.budget.count_footage(job, clip.seconds, now)
        if clip.show != self._schedule.on_air:
            self._assessor.expected_share.discount(generated)
        self._assessor.expected_share.learn()

    def failed(self, job: Job, failure: JobFailed, now: float) -> None:
        """The job has ended without a clip, at any stage. If core had cancelled it, that counts as no failure."""
        self._review.forget(job)
        if job.cancelled:
            self._target.discount(lost := self._scheduler.cancelled(job, now, unbilled=failure.unbilled))
            self._assessor.expected_share.discount(lost * (job.generator.pace.likely_supply or 0))
            return
        prompt = self._prompts.get(job.order.prompt.id)
        may_retry = not (job.withdrawn or (prompt and prompt.state.final))
        will_retry = self._scheduler.failed(job, failure, now, may_retry=may_retry)
        self._prompts.attempt_failed(job.order.prompt.id, failure.reason, will_retry=will_retry)

    def removed(self, job: Job) -> None:
        """The operator has stopped the preparing of its clip. That is no failure, and it is not tried again."""
        self._prompts.fail(job.order.prompt.id, CLIP_REMOVED)
        self._review.forget(job)
        self._director.leave(lambda playing: playing.id == job.id)
        self._scheduler.removed(job)

    def set_availability(self, generator: str, has_work: bool, problem: str | None) -> None:
        """For a generator that takes no prompts: whether it has a clip to give, and what is wrong with it."""
        self._scheduler.generators[generator].set_availability(has_work, problem)

    def drain(self, generator: str, drained: bool) -> None:
        self._scheduler.drain(generator, drained)

    # Queries

    @property
    def spent_in_all(self) -> float:
        """On the jobs that have ended in this run."""
        return sum(self._scheduler.budget.totals.values())

    def charge_for(self, job: Job) -> Charge | None:
        """It must be stored before the job is sent. None if the job is free."""
        return self._scheduler.budget.ledger.get(job.id)
