"""Runs the scheduler's jobs: generate, prepare, store, and into the buffer."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from streamd.config import Settings
from streamd.core.buffer import Buffer
from streamd.core.clips import Clip
from streamd.core.failures import JobFailed, Reason
from streamd.core.footage import Footage
from streamd.core.jobs import Job, Stage
from streamd.core.scheduler import Scheduler
from streamd.generate.protocol import Brief, Generator
from streamd.prepare.errors import BadFootage
from streamd.prepare.preparer import Preparer
from streamd.prompts.script import Style
from streamd.store.library import Library, remove_files

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25


@dataclass(frozen=True)
class _Progress:
    accepted: Callable[[], None]
    rendered: Callable[[], None]


class Pool:
    def __init__(
        self,
        generators: Sequence[Generator],
        scheduler: Scheduler,
        buffer: Buffer,
        preparer: Preparer,
        library: Library,
        settings: Settings,
    ) -> None:
        self._generators = {generator.spec.name: generator for generator in generators}
        self._scheduler = scheduler
        self._buffer = buffer
        self._preparer = preparer
        self._library = library
        self._style = Style.of(settings.prompts)
        self._channel = settings.channel
        self._changed = asyncio.Event()

    async def run(self) -> None:
        # Two groups, so that on shutdown the jobs are cancelled while their generators can still clean up after them.
        async with asyncio.TaskGroup() as upkeep:
            for name, generator in self._generators.items():
                upkeep.create_task(generator.run(partial(self._announce, name)))
            async with asyncio.TaskGroup() as jobs:
                while True:
                    self._changed.clear()
                    for job in self._scheduler.start_jobs(time.monotonic(), self._buffer.lead_seconds):
                        jobs.create_task(self._run_job(job))
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(TICK_SECONDS):
                            await self._changed.wait()

    def _announce(self, name: str, has_work: bool, problem: str | None) -> None:
        health = self._scheduler.generators[name]
        health.has_work = has_work
        health.report(problem)
        self._changed.set()

    def _advance(self, job: Job, stage: Stage) -> None:
        if job.stage is not stage:
            self._scheduler.advance(job, stage, time.monotonic())
            self._changed.set()

    async def _run_job(self, job: Job) -> None:
        try:
            footage = await self._generate(job)
            self._advance(job, Stage.WAITING)
            clip, last_frame = await self._prepare(job, footage)
        except JobFailed as failure:
            self._scheduler.failed(job, failure, time.monotonic())
        except Exception as error:
            log.exception("job %s failed in a way that is a bug in streamd", job.id)
            self._scheduler.failed(job, JobFailed(Reason.CRASHED, f"internal error: {error!r}"), time.monotonic())
        else:
            self._buffer.add(clip)
            self._scheduler.prepared(job, time.monotonic(), last_frame)
        self._changed.set()

    async def _generate(self, job: Job) -> Footage:
        idea, link = job.order.prompt.text, job.order.link
        script = self._style.script(idea, from_first_frame=link is not None)
        brief = Brief(job.id, idea, script, job.seed, link.first_frame if link else None)
        progress = _Progress(partial(self._scheduler.accepted, job), partial(self._advance, job, Stage.FETCHING))
        try:
            async with asyncio.timeout(job.deadline_seconds):
                return await self._generators[job.generator.name].generate(brief, progress)
        except TimeoutError:
            raise JobFailed(Reason.DEADLINE, f"no clip after {job.deadline_seconds:.0f} s; cancelled the job") from None

    async def _prepare(self, job: Job, footage: Footage) -> tuple[Clip, bytes | None]:
        link = job.order.link
        try:
            made = await self._preparer.prepare(
                footage,
                self._library.path_of(job.id),
                caption=self._channel.caption_for(footage.title, rehearsal=footage.rehearsal),
                skip_first_frame=link is not None,  # It is a near copy of the frame that aired just before it.
                keep_last_frame=job.will_be_continued,
                on_start=partial(self._advance, job, Stage.PREPARING),
            )
        except BadFootage as error:
            raise JobFailed(Reason.BAD_OUTPUT, f"its clip cannot be used: {error}") from error
        finally:
            await asyncio.to_thread(remove_files, footage.spooled)
        clip = Clip(
            *(job.id, footage.title, made.frames, made.fps, made.size_bytes, job.generator.name),
            rehearsal=footage.rehearsal,
            follows=link.follows if link else None,
        )
        await self._library.add(clip, footage.source_key)
        return clip, made.last_frame
