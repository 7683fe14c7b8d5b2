"""Runs the jobs that core decides on: generate, prepare, store, and into the buffer."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Sequence
from functools import partial

from streamd.core.channel import ChannelCore
from streamd.core.events import ClipChanged, Event, JobWithdrawn, PromptChanged
from streamd.core.pool.job import Job
from streamd.core.stages import JobStage
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.outcomes import Dud, Made, Outcome, Removed
from streamd.generators.protocol import Generator, JobRequest, ResumedJob
from streamd.generators.remote import discard_everywhere
from streamd.h3.prompt_format import has_speech
from streamd.ingest.healer import Healer
from streamd.ingest.job_clips import JobClips
from streamd.ingest.job_requests import JobRequests
from streamd.ingest.job_watch import JobWatch
from streamd.media.footage import Footage
from streamd.prepare.errors import Cancelled
from streamd.store.charges import ChargeStore
from streamd.store.open_jobs import OpenJobs
from streamd.system.clock import Clock
from streamd.system.supervisor import Supervisor

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25


class JobRunner:
    def __init__(
        self,
        generators: Sequence[Generator],
        requests: JobRequests,
        core: ChannelCore,
        clips: JobClips,
        open_jobs: OpenJobs,
        charges: ChargeStore,
        healer: Healer,
        supervisor: Supervisor,
        clock: Clock,
    ) -> None:
        self._generators = {generator.spec.name: generator for generator in generators}
        self._requests = requests
        self._core = core
        self._clips = clips
        self._open_jobs = open_jobs
        self._charges = charges
        self._healer = healer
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

    def _accept(self, job: Job, request: JobRequest, remote_job_id: str | None) -> None:
        resumed = request.resumed
        goes_on = resumed and remote_job_id and resumed.remote_job_id == remote_job_id
        self._core.jobs.accepted(job, job.started - self._clock.moment_of(resumed.date) if resumed and goes_on else 0)
        job.generator.learn(self._generators[job.generator.name].spec)
        if resumed and resumed.remote_job_id not in (None, remote_job_id):
            discard_everywhere(self._generators.values(), request)  # Its server may now have another name.
        if remote_job_id:
            self._open_jobs.set_remote_job_id(job.id, remote_job_id)

    def _advance(self, job: Job, stage: JobStage) -> None:
        self._core.jobs.reached(job, stage, self._clock.now())
        self._changed.set()

    async def _run_job(self, job: Job) -> None:
        with self._supervisor.guard("scheduling"):
            self._core.jobs.finish(job, outcome := await self._see_through(job), self._clock.now())
            self._healer.job_ended(job, outcome)
            self._changed.set()
            await self._open_jobs.remove(job.id)  # Not when the daemon stops: the next run goes on with the job.

    async def _see_through(self, job: Job) -> Outcome:
        try:
            resumed = self._resumed.pop(job, None)
            request = self._requests.make(job.id, job.order, job.generator.name, job.rung.size, job.seed, resumed)
            return await self._make(job, request)
        except JobFailed as failure:
            return failure
        except Cancelled:
            return Removed()
        except Exception as error:
            log.exception("job %s failed in a way that is a bug in streamd", job.id)
            return JobFailed(FailureReason.CRASHED, f"internal error: {error!r}")

    async def _make(self, job: Job, request: JobRequest) -> Made | Dud:
        """A requested clip that comes in pieces is prepared while its last ones are still being generated."""
        speech = has_speech(request.script, job.order.prompt.text)
        early: asyncio.Task[Made | Dud] | None = None
        footage: Footage | None = None

        def on_start() -> None:
            if not job.is_running:
                self._advance(job, JobStage.PREPARING)

        def on_playable(first_pieces: Footage) -> None:
            nonlocal early
            if self._core.jobs.has_first_pieces(job, self._clock.now(), has_speech=speech):
                early = asyncio.create_task(self._prepare_early(job, first_pieces, on_start))

        try:
            footage = await self._generate(job, request, on_playable)
            self._advance(job, JobStage.AWAITING_WORKER)
            if not early:
                return await self._clips.make(job, footage, speech=speech, on_start=on_start)
            on_start()
            return await early
        finally:
            if early and early.cancel():
                await asyncio.wait([early])
            elif early and not early.cancelled():
                early.exception()  # If both have failed, the generator's cause is the one that counts.
            if footage and footage.free_memory:
                asyncio.get_running_loop().run_in_executor(None, footage.free_memory)

    async def _prepare_early(self, job: Job, footage: Footage, on_start: Callable[[], None]) -> Made | Dud:
        try:
            return await self._clips.make(job, footage, speech=False, on_start=on_start)
        except Exception:
            self._core.review.forget(job)  # Its GOPs have gone, though its generator may take a while to end.
            raise

    async def _generate(self, job: Job, request: JobRequest, on_playable: Callable[[Footage], None]) -> Footage:
        if job.generator.spec.takes_prompts and not (request.resumed or job.withdrawn):
            await self._open_jobs.add(job)
        try:
            # A job is cancelled by bringing its deadline forward.
            async with asyncio.timeout(0 if job.cancelled else job.deadline_seconds) as self._deadlines[job]:
                if not request.resumed and (charge := self._core.scheduler.budget.ledger.get(job.id)):
                    await self._charges.secure(charge)
                watch = JobWatch(
                    job,
                    self._deadlines[job],
                    self._core,
                    self._clock,
                    on_accepted=partial(self._accept, job, request),
                    on_playable=on_playable,
                    on_change=self._changed.set,
                )
                return await self._generators[job.generator.name].generate(request, watch)
        except TimeoutError:
            raise job.deadline_failure from None
        finally:
            del self._deadlines[job]
