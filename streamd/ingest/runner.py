"""Runs the jobs that core decides on: generate, prepare, store, and into the buffer."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from streamd.core.channel import ChannelCore
from streamd.core.clips import Clip
from streamd.core.events import ClipChanged, Event, JobWithdrawn, PromptChanged
from streamd.core.pool.job import Job
from streamd.core.stages import JobStage
from streamd.core.values.entry import Hold
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.outcomes import Dud, Made, Outcome, Removed
from streamd.generators.protocol import Generator, JobRequest, ResumedJob
from streamd.generators.remote import discard_everywhere
from streamd.h3.prompt_format import has_speech
from streamd.h3.rules import FPS
from streamd.ingest.growing_clip import GrowingClip
from streamd.ingest.job_requests import JobRequests
from streamd.ingest.picture_checks import PictureChecks
from streamd.media.footage import Footage
from streamd.prepare.attempt import Priority
from streamd.prepare.duds import USUAL_CAUSES
from streamd.prepare.errors import BadFootage, Cancelled
from streamd.prepare.preparer import Preparer
from streamd.prepare.tasks import Prepared
from streamd.settings.live import LiveSettings
from streamd.settings.marks import Marks
from streamd.store.charges import ChargeStore
from streamd.store.clip_tags import tags_for
from streamd.store.clips import ClipStore
from streamd.store.open_jobs import OpenJobs
from streamd.system.clock import Clock
from streamd.system.supervisor import Supervisor

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25


@dataclass(frozen=True)
class _Progress:
    accepted: Callable[..., None]
    advanced: Callable[..., None]
    rendered: Callable[[], None]
    held_up: Callable[..., None]
    is_kept: Callable[[], bool]


class JobRunner:
    def __init__(
        self,
        generators: Sequence[Generator],
        requests: JobRequests,
        core: ChannelCore,
        preparer: Preparer,
        checks: PictureChecks | None,
        clip_store: ClipStore,
        open_jobs: OpenJobs,
        charges: ChargeStore,
        live: LiveSettings,
        marks: Marks,
        supervisor: Supervisor,
        clock: Clock,
    ) -> None:
        self._generators = {generator.spec.name: generator for generator in generators}
        self._requests = requests
        self._core = core
        self._preparer = preparer
        self._checks = checks
        self._clip_store = clip_store
        self._open_jobs = open_jobs
        self._charges = charges
        self._live = live
        self._marks = marks
        self._supervisor = supervisor
        self._clock = clock
        self._changed = asyncio.Event()
        self._deadlines: dict[Job, asyncio.Timeout] = {}
        self._resumed: dict[Job, ResumedJob] = {}

    async def restore(self) -> None:
        """Take over the jobs that the last run left under way."""
        for left in await self._open_jobs.load():
            resumed = ResumedJob(left.date, left.remote_job_id)
            # A generator without a name gets a number when a second of its kind is added, and loses it again.
            names = (left.generator, f"{left.generator}-1", left.generator.removesuffix("-1"))
            name = next(filter(self._generators.__contains__, names), left.generator)
            if job := self._core.adopt_job(left.id, left.order, name, left.size, left.seed, self._clock.now()):
                self._resumed[job] = resumed
            else:
                if left.remote_job_id and name not in self._generators:
                    message = "there is no generator %s any more; if its server has left the settings, delete %s there"
                    log.warning(message, name, left.remote_job_id)
                request = self._requests.make(left.id, left.order, name, left.size, left.seed, resumed)
                discard_everywhere(self._generators.values(), request)
                await self._open_jobs.remove(left.id)

    async def run(self) -> None:
        # Two groups, so that on shutdown the jobs are cancelled while their generators can still clean up after them.
        async with asyncio.TaskGroup() as upkeep:
            for name, generator in self._generators.items():
                run = partial(generator.run, partial(self._announce, name))
                upkeep.create_task(self._supervisor.keep_running(f"generator {name}", run))
            async with asyncio.TaskGroup() as jobs:
                for job in self._resumed:
                    jobs.create_task(self._run_job(job))
                while True:
                    self._changed.clear()
                    with self._supervisor.guard("scheduling"):
                        self._decide(jobs)
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(TICK_SECONDS):
                            await self._changed.wait()

    def on_event(self, event: Event) -> None:
        """Spares a new prompt, or a job that is to be cancelled, the wait for the next tick."""
        was_pending = isinstance(event, ClipChanged) and event.before and event.before.hold
        if was_pending or isinstance(event, PromptChanged | JobWithdrawn):
            self._changed.set()

    def _decide(self, jobs: asyncio.TaskGroup) -> None:
        decisions = self._core.decide_jobs(self._clock.now())
        for job in decisions.start:
            jobs.create_task(self._run_job(job))
        for job in decisions.cancel:
            if (deadline := self._deadlines.get(job)) and not deadline.expired():
                deadline.reschedule(0)

    def _announce(self, name: str, has_work: bool, problem: str | None) -> None:
        self._core.scheduler.generators[name].set_availability(has_work, problem)
        self._changed.set()

    def _accept(self, job: Job, request: JobRequest, remote_job_id: str | None = None) -> None:
        resumed = request.resumed
        goes_on = resumed and remote_job_id and resumed.remote_job_id == remote_job_id
        self._core.jobs.accepted(job, job.started - self._clock.moment_of(resumed.date) if resumed and goes_on else 0)
        job.generator.set_can_cancel(self._generators[job.generator.name].spec.can_cancel)
        if resumed and resumed.remote_job_id not in (None, remote_job_id):
            discard_everywhere(self._generators.values(), request)  # Its server may now have another name.
        if remote_job_id:
            self._open_jobs.set_remote_job_id(job.id, remote_job_id)

    def _hold_up(self, job: Job, problem: str | None, seconds: float) -> None:
        """Names the fault in the status, and starts the job's deadline anew."""
        self._core.scheduler.generators[job.generator.name].set_availability(True, problem)
        if self._is_wanted(job):
            self._deadlines[job].reschedule(asyncio.get_running_loop().time() + seconds + job.deadline_seconds)

    def _is_wanted(self, job: Job) -> bool:
        return not (job.cancelled or self._deadlines[job].expired())

    def _advance(self, job: Job, stage: JobStage) -> None:
        self._core.jobs.reached(job, stage, self._clock.now())
        self._changed.set()

    async def _run_job(self, job: Job) -> None:
        with self._supervisor.guard("scheduling"):
            self._core.jobs.finish(job, await self._see_through(job), self._clock.now())
            self._changed.set()
            await self._open_jobs.remove(job.id)  # Not when the daemon stops: the next run goes on with the job.

    async def _see_through(self, job: Job) -> Outcome:
        try:
            resumed = self._resumed.pop(job, None)
            request = self._requests.make(job.id, job.order, job.generator.name, job.rung.size, job.seed, resumed)
            footage = await self._generate(job, request)
            self._advance(job, JobStage.AWAITING_WORKER)
            clip, made = await self._prepare(job, footage, speech=has_speech(request.script, job.order.prompt.text))
        except JobFailed as failure:
            return failure
        except Cancelled:
            return Removed()
        except Exception as error:
            log.exception("job %s failed in a way that is a bug in streamd", job.id)
            return JobFailed(FailureReason.CRASHED, f"internal error: {error!r}")
        if not made.dud:
            return Made(clip, made.last_frame, made.slow)
        causes = f". {USUAL_CAUSES}" if job.generator.spec.takes_prompts else ""
        cause = f"its clip is a dud, with {made.dud}; it is kept as rejected clip {clip.id}{causes}"
        return Dud(clip, made.dud, JobFailed(FailureReason.BAD_OUTPUT, cause))

    async def _generate(self, job: Job, request: JobRequest) -> Footage:
        resumed = request.resumed
        progress = _Progress(
            partial(self._accept, job, request),
            partial(self._core.jobs.progressed, job),
            partial(self._advance, job, JobStage.FETCHING),
            partial(self._hold_up, job),
            partial(self._is_wanted, job),
        )
        if job.generator.spec.takes_prompts and not (resumed or job.withdrawn):
            await self._open_jobs.add(job)
        try:
            # A job is cancelled by bringing its deadline forward.
            async with asyncio.timeout(0 if job.cancelled else job.deadline_seconds) as self._deadlines[job]:
                if not resumed and (charge := self._core.scheduler.budget.ledger.get(job.id)):
                    await self._charges.secure(charge)
                return await self._generators[job.generator.name].generate(request, progress)
        except TimeoutError:
            raise job.deadline_failure from None
        finally:
            del self._deadlines[job]

    async def _prepare(self, job: Job, footage: Footage, *, speech: bool) -> tuple[Clip, Prepared]:
        """Returns once the clip is stored."""
        title = job.order.prompt.text if job.order.prompt.scene_id else footage.title
        stretch = self._core.jobs.choose_stretch(job, has_speech=speech)
        caption = self._marks.caption(job.generator.name, title, rehearsal=footage.rehearsal)
        clip_of = partial(job.clip, title, rehearsal=footage.rehearsal, stretch=stretch, date=self._clock.date())
        clip_of = partial(clip_of, content=footage.content, marked=bool(caption))
        hold, expected = self._core.review.first_hold, clip_of(round(job.generator.times.clip_seconds * FPS), FPS, 0)
        section = self._live.current.named_generators[job.generator.name]
        if self._checks:
            await self._checks.begin(job, footage)
        with contextlib.closing(GrowingClip(job, self._core, self._clip_store, self._clock, clip_of)) as growing:
            try:
                made = await self._preparer.prepare(
                    footage,
                    self._clip_store.path_of(job.id),
                    Priority.REQUESTED if job.order.prompt.id else Priority.FRESH,
                    check=section.check,
                    caption=caption,
                    skip_first_frame=job.order.link is not None,  # It is a near copy of the frame that aired before it.
                    keep_last_frame=job.will_be_continued,
                    stretch=stretch,
                    fill=bool(section.listed_sizes),
                    tags=tags_for(expected, footage.source_key, to_review=hold is not None),
                    thumbnail=self._clip_store.thumbnail_of(job.id),
                    spare_seconds=self._core.spare_seconds,
                    on_start=partial(self._advance, job, JobStage.PREPARING),
                    on_gop=growing.on_gop,
                )
            except Cancelled:
                raise
            except BadFootage as error:
                raise JobFailed(FailureReason.BAD_OUTPUT, f"its clip cannot be used: {error}") from error
            clip = clip_of(made.frames, made.fps, made.size_bytes, generated_size=made.source_size)
            if made.dud:  # It is in no scene, whose place a retry will take.
                clip, hold = replace(clip, scene_id=None, follows=None, running_order=0), Hold.DUD
            await self._clip_store.add(clip, footage.source_key, hold)
        return clip, made
