"""Runs the jobs that are decided on: generate, prepare, store, and into the buffer."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from streamd.core.channel import ChannelCore
from streamd.core.clips import Clip
from streamd.core.events import Event, PromptChanged
from streamd.core.jobs.failures import FailureReason, JobFailed
from streamd.core.jobs.job import Job, JobStage
from streamd.generators.protocol import Generator, JobRequest, ResumedJob
from streamd.h3.prompt_format import Style
from streamd.ingest.growing_clip import GrowingClip
from streamd.media.footage import Footage
from streamd.prepare.errors import BadFootage
from streamd.prepare.preparer import Preparer, Priority
from streamd.settings.model import Settings
from streamd.store.clips import ClipStore
from streamd.store.open_jobs import OpenJobs

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25


@dataclass(frozen=True)
class _Progress:
    accepted: Callable[..., None]
    rendered: Callable[[], None]


class JobRunner:
    def __init__(
        self,
        generators: Sequence[Generator],
        core: ChannelCore,
        preparer: Preparer,
        clip_store: ClipStore,
        open_jobs: OpenJobs,
        settings: Settings,
    ) -> None:
        self.style = Style.of(settings.prompts)
        self._generators = {generator.spec.name: generator for generator in generators}
        self._scheduler = core.scheduler
        self._dispatcher = core.dispatcher
        self._prompts = core.prompts
        self._buffer = core.buffer
        self._preparer = preparer
        self._clip_store = clip_store
        self._open_jobs = open_jobs
        self._channel = settings.channel
        self._changed = asyncio.Event()
        self._deadlines: dict[Job, asyncio.Timeout] = {}
        self._adopted: dict[Job, ResumedJob] = {}

    async def restore(self) -> None:
        """Take over the jobs that the last run left under way."""
        for left in await self._open_jobs.load():
            if job := self._dispatcher.adopt(left.id, left.order, left.generator, left.seed, time.monotonic()):
                self._adopted[job] = ResumedJob(left.date, left.remote_job_id)
            else:
                await self._open_jobs.remove(left.id)

    async def run(self) -> None:
        # Two groups, so that on shutdown the jobs are cancelled while their generators can still clean up after them.
        async with asyncio.TaskGroup() as upkeep:
            for name, generator in self._generators.items():
                upkeep.create_task(generator.run(partial(self._announce, name)))
            async with asyncio.TaskGroup() as jobs:
                for job in self._adopted:
                    jobs.create_task(self._run_job(job))
                while True:
                    self._changed.clear()
                    decisions = self._dispatcher.decide(time.monotonic())
                    for job in decisions.start:
                        jobs.create_task(self._run_job(job))
                    for job in decisions.cancel:
                        if (deadline := self._deadlines.get(job)) and not deadline.expired():
                            deadline.reschedule(0)
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(TICK_SECONDS):
                            await self._changed.wait()

    def on_event(self, event: Event) -> None:
        if isinstance(event, PromptChanged):
            self._changed.set()

    def _announce(self, name: str, has_work: bool, problem: str | None) -> None:
        health = self._scheduler.generators[name]
        health.has_work = has_work
        health.report(problem)
        self._changed.set()

    def _accept(self, job: Job, remote_job_id: str | None = None) -> None:
        self._scheduler.accepted(job)
        if remote_job_id:
            self._open_jobs.set_remote_job_id(job.id, remote_job_id)

    def _advance(self, job: Job, stage: JobStage) -> None:
        if job.stage is not stage:
            self._scheduler.advance(job, stage, time.monotonic())
            self._changed.set()

    async def _run_job(self, job: Job) -> None:
        try:
            footage = await self._generate(job)
            self._advance(job, JobStage.WAITING)
            if requested := self._prompts.get(job.order.prompt.id):
                requested.generated, requested.ready = time.monotonic(), None
            clip, last_frame = await self._prepare(job, footage)
        except JobFailed as failure:
            if job.cancelled:
                self._scheduler.cancelled(job, time.monotonic())
            else:
                # A prompt whose clip broke off after it had entered the buffer has already failed for good.
                requested = self._prompts.get(job.order.prompt.id)
                self._scheduler.failed(
                    job, failure, time.monotonic(), may_retry=not (requested and requested.state.final)
                )
        except Exception as error:
            log.exception("job %s failed in a way that is a bug in streamd", job.id)
            self._scheduler.failed(
                job, JobFailed(FailureReason.CRASHED, f"internal error: {error!r}"), time.monotonic()
            )
        else:
            self._scheduler.prepared(job, clip.seconds, time.monotonic(), last_frame)
        self._changed.set()
        await self._open_jobs.remove(job.id)  # Not when the daemon stops: the next run goes on with the job.

    async def _generate(self, job: Job) -> Footage:
        prompt, link = job.order.prompt, job.order.link
        script = self.style.script(prompt.description or prompt.text, from_first_frame=link is not None)
        resumed = self._adopted.pop(job, None)
        request = JobRequest(job.id, prompt.text, script, job.seed, link.first_frame if link else None, resumed)
        progress = _Progress(partial(self._accept, job), partial(self._advance, job, JobStage.FETCHING))
        if job.generator.spec.takes_prompts and not resumed:
            await self._open_jobs.add(job)
        try:
            # A job is cancelled by bringing its deadline forward.
            async with asyncio.timeout(0 if job.cancelled else job.deadline_seconds) as self._deadlines[job]:
                return await self._generators[job.generator.name].generate(request, progress)
        except TimeoutError:
            raise JobFailed(
                FailureReason.DEADLINE, f"no clip after {job.deadline_seconds:.0f} s; cancelled the job"
            ) from None
        finally:
            del self._deadlines[job]

    async def _prepare(self, job: Job, footage: Footage) -> tuple[Clip, bytes | None]:
        """Puts the clip in the store and the buffer. Returns it with its last frame, if a chain goes on from it."""
        growing = GrowingClip(self._buffer, self._clip_store, partial(self._admit, job, footage))
        try:
            made = await self._preparer.prepare(
                footage,
                self._clip_store.path_of(job.id),
                Priority.REQUESTED if job.order.prompt.id else Priority.FRESH,
                caption=self._channel.caption_for(footage.title, rehearsal=footage.rehearsal),
                skip_first_frame=job.order.link is not None,  # It is a near copy of the frame that aired before it.
                keep_last_frame=job.will_be_continued,
                on_start=partial(self._advance, job, JobStage.PREPARING),
                on_gop=growing.on_gop,
            )
        except BadFootage as error:
            growing.end(whole=False)
            raise JobFailed(FailureReason.BAD_OUTPUT, f"its clip cannot be used: {error}") from error
        clip = replace(self._admit(job, footage, made.frames, made.fps), size_bytes=made.size_bytes)
        await self._clip_store.add(clip, footage.source_key)
        growing.end(whole=True)
        self._buffer.add(clip)
        return clip, made.last_frame

    def _admit(self, job: Job, footage: Footage, frames: int, fps: int) -> Clip:
        """The job's clip, at the moment when it may air."""
        order = job.order
        if (requested := self._prompts.get(order.prompt.id)) and requested.ready is None:
            requested.ready = time.monotonic()
        return Clip(
            id=job.id,
            title=footage.title,
            frames=frames,
            fps=fps,
            size_bytes=0,
            generator=job.generator.name,
            rehearsal=footage.rehearsal,
            follows=order.link.follows if order.link else None,
            prompt_id=order.prompt.id,
        )
