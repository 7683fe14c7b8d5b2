"""Hears what a generator says of one job, tells core, and keeps the job's deadline."""

import asyncio
from collections.abc import Callable

from streamd.core.channel import ChannelCore
from streamd.core.pool.job import Job
from streamd.core.stages import JobStage
from streamd.core.values.progress import JobProgress
from streamd.media.footage import Footage
from streamd.system.clock import Clock


class JobWatch:
    def __init__(
        self,
        job: Job,
        deadline: asyncio.Timeout,
        core: ChannelCore,
        clock: Clock,
        *,
        on_accepted: Callable[[str | None], None],
        on_playable: Callable[[Footage], None],
        on_change: Callable[[], None],
    ) -> None:
        self._job = job
        self._deadline = deadline
        self._core = core
        self._clock = clock
        self._on_accepted = on_accepted
        self._on_playable = on_playable
        self._on_change = on_change

    def accepted(self, remote_job_id: str | None = None) -> None:
        self._on_accepted(remote_job_id)

    def advanced(self, progress: JobProgress) -> None:
        self._core.jobs.progressed(self._job, progress)

    def loading(self, step: str) -> None:
        self._core.jobs.paused(self._job, self._clock.now(), loading=step)
        self._end_in(None)

    def paused(self, paused: bool) -> None:
        job, now = self._job, self._clock.now()
        if paused:
            self._core.jobs.paused(job, now)
            self._end_in(None)
        elif job.is_paused:
            self._core.jobs.resumed(job, now)
            self._end_in(job.deadline_seconds - job.busy_seconds(now))
            self._on_change()

    def gave_way(self) -> None:
        self._core.scheduler.cancel(self._job)

    def playable(self, footage: Footage) -> None:
        self._on_playable(footage)

    def rendered(self) -> None:
        self._core.jobs.reached(self._job, JobStage.FETCHING, self._clock.now())
        self._on_change()

    def held_up(self, problem: str | None, seconds: float) -> None:
        """Names the fault in the status, and starts the job's deadline anew."""
        self._job.generator.set_availability(True, problem)
        self._end_in(seconds + self._job.deadline_seconds)

    def is_kept(self) -> bool:
        return not (self._job.cancelled or self._deadline.expired())

    def _end_in(self, seconds: float | None) -> None:
        if self.is_kept():
            self._deadline.reschedule(None if seconds is None else asyncio.get_running_loop().time() + seconds)
