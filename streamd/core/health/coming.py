"""What viewers are told: which fresh clip comes next and when, what is being made, and why a prompt waits."""

import math
from dataclasses import dataclass
from typing import Literal

from streamd.core.air.air import Air
from streamd.core.dispatch.dispatcher import Dispatcher
from streamd.core.health.view import Cause, View
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.pool.job import TO_AIR_SECONDS, Job, JobState
from streamd.core.prompts.queue import PromptQueue
from streamd.core.review.pending import PendingClips
from streamd.core.stages import Delay
from streamd.core.values.progress import JobProgress
from streamd.core.values.requested import PromptState, RequestedPrompt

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
        self, prompts: PromptQueue, air: Air, scheduler: Scheduler, dispatcher: Dispatcher, pending: PendingClips
    ) -> None:
        self._buffer, self._director, self._schedule = air.buffer, air.director, air.schedule
        self._pending = pending
        self._prompts = prompts
        self._scheduler = scheduler
        self._dispatcher = dispatcher

    def delay(self, prompt: RequestedPrompt, view: View) -> Delay | None:
        """Why a prompt that has no estimate has none. None if it is only that no job has been timed."""
        if prompt.state not in (PromptState.QUEUED, PromptState.GENERATING, PromptState.READY):
            return None
        if view.has(Cause.FORCED_SLATE):
            return Delay.SLATE
        is_held = prompt.is_trial or self._pending.wait_is_unknown or self._pending.has_clip_of(prompt.id)
        in_review = Delay.REVIEW if is_held else None
        if prompt.state is PromptState.QUEUED:
            return view.delay or (Delay.BUDGET if self._dispatcher.lacks_money() else in_review)
        job = next((job for job in self._scheduler.jobs if job.order.prompt.id == prompt.id), None)
        if job and job.is_in_doubt(view.now):
            return Delay.DOWN if job.generator.up is False else Delay.OVERDUE
        return in_review

    def making(self, now: float) -> list[Making]:
        """Soonest first."""
        running = (job for job in self._jobs(now) if job.is_running and job.order.prompt.text)
        return [self._making(job, now) for job in running][:MOST_MAKING]

    def next_fresh(self, view: View) -> NextFresh:
        if view.has(Cause.FORCED_SLATE):
            return NextFresh(Delay.SLATE)
        now = view.now
        jobs, estimates = self._jobs(now), self._dispatcher.estimates(now, most_queued=1)
        timed = [] if view.has(Cause.OPENING) else self._ambient(jobs, now)
        for prompt in (self._prompts.open[prompt_id] for prompt_id in estimates if prompt_id in self._prompts.open):
            if prompt.state is PromptState.READY or not (prompt.is_trial or prompt.state is PromptState.AIRING):
                job = next((job for job in jobs if job.order.prompt.id == prompt.id), None)
                state: State = "ready" if prompt.state is PromptState.READY else _state(job) if job else "waiting"
                timed.insert(0, (estimates[prompt.id], NextFresh(state, prompt.text, prompt.id)))
                break
        if timed:
            seconds, first = min(timed, key=lambda entry: entry[0])
            return NextFresh(first.state, first.title, first.prompt, round(seconds, 1))
        if view.has(Cause.OPENING):
            return NextFresh("opening")
        if self._pending.waiting:
            return NextFresh(Delay.REVIEW)
        if not jobs:
            otherwise: State = Delay.BUDGET if view.has(Cause.BUDGET) else "waiting"
            return NextFresh(view.delay or otherwise)
        prompt_of_job = jobs[0].order.prompt
        late = jobs[0].is_in_doubt(now)
        return NextFresh(Delay.OVERDUE if late else _state(jobs[0]), prompt_of_job.text or None, prompt_of_job.id)

    def _ambient(self, jobs: list[Job], now: float) -> list[tuple[float, NextFresh]]:
        arrivals = [
            (self._scheduler.time_left(job, now) + TO_AIR_SECONDS, job)
            for job in jobs
            if not (job.order.prompt.id or job.is_in_doubt(now) or self._pending.wait_is_unknown)
            and job.rung.times.job_seconds is not None
            and job.order.prompt.show == self._schedule.due
        ]
        soonest = self._soonest(arrivals)
        arrival = (soonest[0], soonest[1].generator.times.clip_seconds) if soonest else None
        clip, seconds = self._director.next_ambient_in(arrival) or (None, 0)
        if clip:
            return [(seconds, NextFresh("ready", clip.title))]
        return [(seconds, NextFresh(_state(soonest[1]), soonest[1].order.prompt.text or None))] if soonest else []

    def _soonest(self, arrivals: list[tuple[float, Job]]) -> tuple[float, Job] | None:
        """A show's scene arrives with its last clip, which may not have a job yet."""
        if not (scenes := self._scheduler.scenes.open_in(self._schedule.due)):
            return min(arrivals, key=lambda arrival: arrival[0], default=None)
        scene, unstarted = scenes[0]
        if not (own := [arrival for arrival in arrivals if arrival[1].scene == scene]):
            return None
        seconds, job = max(own, key=lambda arrival: arrival[0])
        return seconds + math.ceil(unstarted / len(arrivals)) * (job.rung.times.job_seconds or 0), job

    def _jobs(self, now: float) -> list[Job]:
        """Those whose clips are still to come, soonest first. A down generator's probe promises nothing."""
        jobs = (
            job
            for job in self._scheduler.jobs
            if not (job.cancelled or job.withdrawn or job.order.prompt.is_trial or self._buffer.fresh.get(job.id))
            and (not job.is_running or (job.state is not JobState.SENT and job.generator.up is not False))
        )
        return sorted(jobs, key=lambda job: (job.is_in_doubt(now), self._scheduler.time_left(job, now)))

    def _making(self, job: Job, now: float) -> Making:
        prompt, usual = job.order.prompt, job.rung.times.job_seconds
        late = job.is_in_doubt(now)
        return Making(
            prompt.text, prompt.id, round(job.age(now), 1), usual and round(usual, 1), late, job.server_progress
        )


def _state(job: Job) -> State:
    return "generating" if job.is_running else "preparing"
