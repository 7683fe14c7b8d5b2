"""The life of a job. Whoever runs one reports it through these commands, in their order here."""

from collections import deque
from dataclasses import replace
from typing import assert_never

from streamd.core.air.air import Air
from streamd.core.clips import Clip
from streamd.core.events import AttemptFailed, Emit, JobDelivered, JobEnded, JobMeasured, StageEnded
from streamd.core.forecast.meter import Meter
from streamd.core.jobs.presets import at_fast_preset
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.library.table import Library
from streamd.core.pool.job import Job, JobState
from streamd.core.prompts.queue import PromptQueue
from streamd.core.review.review import Review
from streamd.core.stages import JobStage
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.outcomes import Dud, Made, Outcome, Removed
from streamd.core.values.progress import JobProgress
from streamd.core.values.requested import CLIP_REMOVED, PromptState

GOOD_PROMPTS_KEPT = 16


class Lifecycle:
    def __init__(
        self,
        scheduler: Scheduler,
        library: Library,
        prompts: PromptQueue,
        review: Review,
        meter: Meter,
        air: Air,
        emit: Emit,
    ) -> None:
        self._scheduler = scheduler
        self._library = library
        self._prompts = prompts
        self._review = review
        self._meter = meter
        self._director = air.director
        self._emit = emit
        self._good_prompts: deque[str] = deque(maxlen=GOOD_PROMPTS_KEPT)

    def accepted(self, job: Job, earlier_seconds: float = 0) -> None:
        """`earlier_seconds` is how long before this run its server took it, if it has been there all along."""
        job.state = JobState.GENERATING if job.is_running else job.state
        if job.earlier_seconds is not None:
            # Capped, because the job may well have ended while the daemon was away.
            job.earlier_seconds = min(earlier_seconds, job.rung.times.job_seconds or 0)
        job.generator.accepted()

    def progressed(self, job: Job, progress: JobProgress) -> None:
        job.server_progress = progress if progress.is_known else None

    def paused(self, job: Job, now: float, *, loading: str | None = None) -> None:
        job.paused_at, job.loading = now if job.paused_at is None else job.paused_at, loading
        job.paused_while_cold |= job.rung.cold and not (loading or job.order.prompt.id)

    def resumed(self, job: Job, now: float) -> None:
        if job.is_paused:
            job.loading_seconds = job.paused_seconds(now) if job.loading else job.loading_seconds
            job.earlier_pauses, job.paused_at, job.loading = job.paused_seconds(now), None, None

    def has_first_pieces(self, job: Job, now: float, *, has_speech: bool) -> bool:
        """The rest will come in time for air. Returns whether to prepare the clip now, and not once it is whole.

        A review must see all of a clip, and speech must not be cut short if the rest fails after all.
        """
        if self._review.first_hold_of(job):
            return False
        job.first_pieces_after = job.busy_seconds(now)
        job.is_prepared_early = bool(job.order.prompt.id) and not (job.stop or has_speech)
        if job.is_prepared_early:
            self._prompts.note_generated(job.order.prompt.id, now)
        return job.is_prepared_early

    def reached(self, job: Job, stage: JobStage, now: float) -> None:
        """Its generator is free from FETCHING on, which may be left out. Reaching a stage again changes nothing."""
        if stage is JobStage.AWAITING_WORKER and not job.is_prepared_early:
            self._prompts.note_generated(job.order.prompt.id, now)
        if job.stage is stage:
            return
        is_timed = job.earlier_seconds is None
        if job.is_running:
            job.rendered_at, job.server_progress = now, None
            self._charge(job, now)
            if is_timed and (job.rung.cold or not job.paused_while_cold):
                job.generator.rendered(job.rung, seconds := job.busy_seconds(now))
                job.rung.head_start = seconds - (job.first_pieces_after or seconds)
        if stage is JobStage.AWAITING_WORKER:
            job.generator.count_delivery()
            if is_timed:
                self._emit(JobDelivered(job.generator.name, job.age(now)))
        self._emit(StageEnded(job.stage, now - job.stage_started))
        job.state, job.stage_started = JobState(stage), now

    def choose_stretch(self, job: Job, *, has_speech: bool) -> float:
        """How much to slow the job's footage. Call it once, when that is in hand."""
        lead_share = self._library.buffer.lead_seconds / self._meter.target.seconds
        return self._meter.stretcher.choose(job, lead_share, has_speech=has_speech)

    def playable(self, job: Job, clip: Clip, ready_gops: int, now: float) -> None:
        """The first GOPs of the job's clip may air, while the rest is encoded. Call it again for each GOP."""
        if not (clip.running_order or clip.subtitles):  # Those would be cut short if the encoder fell behind.
            self._review.grow(job, clip, ready_gops, now)

    def finish(self, job: Job, outcome: Outcome, now: float) -> None:
        """The one end of every job, from any state."""
        self._scheduler.remove(job)
        self.resumed(job, now)
        match outcome:
            case Made():
                self._made(job, outcome, now)
            case Dud(clip, what, failure):
                self._review.take_dud(clip, what)
                self._failed(job, failure, now, what)
            case JobFailed():
                self._failed(job, outcome, now)
            case Removed():
                self._prompts.end(job.order.prompt.id, PromptState.FAILED, CLIP_REMOVED)
                self._review.forget(job)
                self._director.leave(lambda playing: playing.id == job.id)
                self._scheduler.scenes.lose(job.order)
            case _:
                assert_never(outcome)

    def _made(self, job: Job, made: Made, now: float) -> None:
        clip, generator = made.clip, job.generator
        if job.order.is_closed and not job.withdrawn:
            self._review.forget(job)
            self._library.drop(clip)  # Another take has its place in the scene.
        else:
            self._scheduler.scenes.made(job, made.last_frame)
            self._review.take(job, clip, now)
        self._emit(StageEnded(job.stage, now - job.stage_started))
        generated = clip.seconds / clip.stretch
        preparing = at_fast_preset(now - job.stage_started, slow=made.took_slow_preset)
        self._meter.stretcher.prepared(job, generated, preparing)
        if job.charged_seconds is not None:
            if not job.is_prepared_early:  # Only its last GOPs were timed.
                self._scheduler.preparing.record(generated, preparing)
            self._measured(job, JobMeasured(generator.name, job.charged_seconds, preparing, generated), now)
        if generator.spec.takes_prompts and not job.order.prompt.id:
            self._good_prompts.append(job.order.prompt.text)
        generator.count_clip(job.rung)
        generator.succeeded(now if job.rendered_at is None else job.rendered_at)
        self._scheduler.budget.count_footage(job, clip.seconds, now)
        self._meter.count_clip(clip.show, generated)
        is_usual = job.rendered_at is not None and clip.stretch == 1 and not made.took_slow_preset
        usual = now - (job.rendered_at or now) if is_usual else None
        self._emit(replace(_ended(job, now), clip_seconds=generated, preparing_seconds=usual))

    def _failed(self, job: Job, failure: JobFailed, now: float, dud: str | None = None) -> None:
        if (prompt := self._prompts.get(job.order.prompt.id)) and prompt.state is PromptState.READY:
            self._count_failure(job, failure, now, dud)  # Nobody has seen its clip, so it can be made again.
            self._review.forget(job)
        else:
            self._review.forget(job)  # A clip that had begun to air takes its prompt with it.
            self._count_failure(job, failure, now, dud)

    def _count_failure(self, job: Job, failure: JobFailed, now: float, dud: str | None) -> None:
        generator, prompt = job.generator, self._prompts.get(job.order.prompt.id)
        may_retry = not (job.withdrawn or (prompt and prompt.state.final))
        if job.cancelled:
            self._scheduler.scenes.cancelled(job)
            generator.count_cancellation(job.busy_seconds(now))
            self._scheduler.budget.settle(job, lost := _free(job, now), unbilled=failure.unbilled)
            self._meter.count_cancellation(lost, generator)
            self._prompts.attempt_failed(job.order.prompt.id, failure.reason, will_retry=may_retry)
            return
        if job.is_running:
            self._charge(job, now, unbilled=failure.unbilled)
        if job.charged_seconds is not None and generator.up is not False:
            self._measured(job, JobMeasured(generator.name, job.charged_seconds, failure=failure.reason), now)
        takes_prompts, was_accepted = generator.spec.takes_prompts, job.state is not JobState.SENT
        will_retry = takes_prompts and self._scheduler.scenes.retry(job, failure, now, may_retry=may_retry)
        generator.count_failure(
            failure, job.busy_seconds(now) if takes_prompts and was_accepted else 0, retried=will_retry
        )
        self._emit(AttemptFailed(generator.name, failure, will_retry))
        self._emit(replace(_ended(job, now), failure=failure.reason, retried=will_retry, dud=dud))
        if failure.reason.may_be_the_prompt and failure.reason is not FailureReason.CONTENT:
            generator.ladder.failed(job.rung, now)
        if takes_prompts:
            generator.failed(failure, job.order.prompt, self._good_prompts, now, was_accepted=was_accepted)
        self._prompts.attempt_failed(job.order.prompt.id, failure.reason, will_retry=will_retry)

    def _measured(self, job: Job, measured: JobMeasured, now: float) -> None:
        measured = replace(measured, elapsed_seconds=job.busy_seconds(now), size=job.rung.size)
        job.generator.measured(job.rung, measured)
        self._emit(measured)

    def _charge(self, job: Job, now: float, *, unbilled: bool = False) -> None:
        seconds = _free(job, now)
        self._scheduler.budget.settle(job, seconds, unbilled=unbilled)
        is_cold = job.rung.cold or job.paused_while_cold
        job.charged_seconds = None if is_cold or job.earlier_seconds is not None else seconds


def _ended(job: Job, now: float) -> JobEnded:
    size = job.rung.size if job.generator.spec.takes_prompts else None
    return JobEnded(job.generator.name, job.started, size, job.busy_seconds(now) + job.loading_seconds)


def _free(job: Job, now: float) -> float:
    """Returns the time to charge the job. Those that take turns each have their own."""
    shared = job.generator.freed(job.started, now)
    return shared if job.earlier_pauses is None else job.busy_seconds(now)
