"""What viewers are told at all times: which fresh clip comes next and when, and what is being made."""

import math
from dataclasses import dataclass
from typing import Literal

from streamd.core.air.buffer import Buffer
from streamd.core.air.director import Director
from streamd.core.air.opening import Opening
from streamd.core.jobs.dispatcher import TO_AIR_SECONDS, Dispatcher
from streamd.core.jobs.job import Job
from streamd.core.jobs.progress import JobProgress
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.prompts.queue import PromptQueue
from streamd.core.prompts.requested import PromptState
from streamd.core.review.pending import PendingClips
from streamd.core.shows.open_scenes import OpenScenes
from streamd.core.shows.schedule import Schedule
from streamd.core.stages import Delay, JobStage

MOST_MAKING = 3

State = Delay | Literal["ready", "generating", "preparing", "waiting", "opening"]


@dataclass(frozen=True)
class Making:
    title: str | None
    prompt: str | None
    elapsed_seconds: float
    expected_seconds: float | None
    overdue: bool
    progress: JobProgress | None


@dataclass(frozen=True)
class NextFresh:
    state: State
    title: str | None = None
    prompt: str | None = None
    eta_seconds: float | None = None


class Coming:
    def __init__(
        self,
        prompts: PromptQueue,
        buffer: Buffer,
        director: Director,
        opening: Opening,
        scheduler: Scheduler,
        dispatcher: Dispatcher,
        schedule: Schedule,
        scenes: OpenScenes,
        held: PendingClips,
    ) -> None:
        self._schedule = schedule
        self._scenes = scenes
        self._held = held
        self._prompts = prompts
        self._buffer = buffer
        self._director = director
        self._opening = opening
        self._scheduler = scheduler
        self._dispatcher = dispatcher

    def making(self, now: float) -> list[Making]:
        """Soonest first."""
        running = (job for job in self._jobs(now) if job.stage is JobStage.GENERATING and job.order.prompt.text)
        return [self._making(job, now) for job in running][:MOST_MAKING]

    def next_fresh(self, now: float) -> NextFresh:
        if self._director.holding_slate:
            return NextFresh(Delay.HELD)
        jobs, estimates = self._jobs(now), self._dispatcher.estimates(now, most_queued=1)
        timed = [*self._ambient(jobs, now)]
        for prompt in (self._prompts.open[prompt_id] for prompt_id in estimates if prompt_id in self._prompts.open):
            if prompt.state is not PromptState.AIRING:
                job = next((job for job in jobs if job.order.prompt.id == prompt.id), None)
                state: State = "ready" if prompt.state is PromptState.READY else _state(job) if job else "waiting"
                timed.insert(0, (estimates[prompt.id], NextFresh(state, prompt.text, prompt.id)))
                break
        if timed:
            seconds, first = min(timed, key=lambda entry: entry[0])
            return NextFresh(first.state, first.title, first.prompt, round(seconds, 1))
        if self._opening.pending:
            return NextFresh("opening")
        if self._held.waiting:
            return NextFresh(Delay.REVIEW)
        if not jobs:
            otherwise: State = Delay.BUDGET if self._scheduler.funding.is_the_limit else "waiting"
            return NextFresh(self._dispatcher.general_delay(now) or otherwise)
        prompt_of_job = jobs[0].order.prompt
        late = self._dispatcher.is_late(jobs[0], now)
        return NextFresh(Delay.OVERDUE if late else _state(jobs[0]), prompt_of_job.text or None, prompt_of_job.id)

    def _ambient(self, jobs: list[Job], now: float) -> list[tuple[float, NextFresh]]:
        if self._opening.pending:
            return []
        arrivals = [
            (self._scheduler.time_left(job, now) + TO_AIR_SECONDS, job)
            for job in jobs
            if not (job.order.prompt.id or self._dispatcher.is_late(job, now) or self._held.wait_is_unknown)
            and job.generator.pace.job_seconds is not None
            and job.order.prompt.show == self._schedule.due
        ]
        soonest = self._soonest(arrivals)
        arrival = (soonest[0], soonest[1].generator.pace.clip_seconds) if soonest else None
        if ready := self._director.next_ambient_in(arrival):
            return [(ready[1], NextFresh("ready", ready[0].title))]
        if not soonest:
            return []
        seconds, job = self._director.next_seam_after(soonest[0]), soonest[1]
        return [(seconds, NextFresh(_state(job), job.order.prompt.text or None))]

    def _soonest(self, arrivals: list[tuple[float, Job]]) -> tuple[float, Job] | None:
        """A show's scene arrives with its last clip, which may not have a job yet."""
        if not (first := self._scenes.first_missing(self._schedule.due)):
            return min(arrivals, key=lambda arrival: arrival[0], default=None)
        if not (own := [arrival for arrival in arrivals if arrival[1].scene == first[0].id]):
            return None
        seconds, job = max(own, key=lambda arrival: arrival[0])
        return seconds + math.ceil(first[1] / len(arrivals)) * (job.generator.pace.job_seconds or 0), job

    def _jobs(self, now: float) -> list[Job]:
        """Those whose clips are still to come, soonest first. A down generator's trial promises nothing."""
        jobs = (
            job
            for job in self._scheduler.jobs
            if not (job.cancelled or job.withdrawn or self._buffer.fresh.get(job.id))
            and (job.stage is not JobStage.GENERATING or (job.accepted and job.generator.up is not False))
        )
        return sorted(jobs, key=lambda job: (self._dispatcher.is_late(job, now), self._scheduler.time_left(job, now)))

    def _making(self, job: Job, now: float) -> Making:
        prompt, usual = job.order.prompt, job.generator.pace.job_seconds
        late = self._dispatcher.is_late(job, now)
        return Making(
            prompt.text, prompt.id, round(job.age(now), 1), usual and round(usual, 1), late, job.server_progress
        )


def _state(job: Job) -> State:
    return "generating" if job.stage is JobStage.GENERATING else "preparing"
