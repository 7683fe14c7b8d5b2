"""When and where ambient clips are generated, and the life of each job.

A job is started while lead plus work in flight is short of the target, on the generator that is expected to finish it
first. The caller runs the jobs and reports each one's stages back.
"""

import heapq
from collections import deque
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import NamedTuple

from streamd.core.clips import Prompt
from streamd.core.events import AttemptFailed, DrainedChanged, Emit, JobDelivered, JobMeasured, JobWithdrawn, StageEnded
from streamd.core.jobs.failures import FailureReason, JobFailed
from streamd.core.jobs.generator_state import Activity, GeneratorState
from streamd.core.jobs.job import Job, Order
from streamd.core.jobs.orders import Orders
from streamd.core.jobs.pace import JOBS_KEPT, OVERDUE, JobTime, Throughput
from streamd.core.jobs.progress import JobProgress
from streamd.core.jobs.spec import GeneratorSpec
from streamd.core.policy import CurrentPolicy
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.shows.open_scenes import OpenScenes
from streamd.core.spending.budget import Budget
from streamd.core.spending.funding import Funding
from streamd.core.stages import JobStage

PLANNING_HORIZON_JOBS = 1000
GOOD_PROMPTS_KEPT = 16


class Demand(NamedTuple):
    """How much footage a show has, and how much it wants."""

    show: str | None
    lead_seconds: float
    wanted_seconds: Callable[[float], float]
    """From the seconds that could air while a job runs."""


@dataclass(order=True)
class _Vacancy:
    """A generator's next chance to take a job."""

    finish_in: float
    last_started: float
    generator: GeneratorState = field(compare=False)
    job_seconds: float = field(compare=False)
    free: bool = field(compare=False)


class Scheduler:
    def __init__(
        self,
        specs: Iterable[GeneratorSpec],
        policy: CurrentPolicy,
        *,
        prepare_workers: int,
        next_ambient: Callable[[], Prompt],
        scenes: OpenScenes,
        has_picture: Callable[[Prompt], bool],
        random: Random,
        emit: Emit,
    ) -> None:
        self.preparing = Throughput()
        """Of one worker."""
        self.generators = {spec.name: GeneratorState(spec, emit) for spec in specs}
        self.prompted = [generator for generator in self.generators.values() if generator.spec.takes_prompts]
        self.budget = Budget([*self.generators.values()], policy, emit)
        self.funding = Funding([*self.generators.values()], self.budget, policy)
        self.orders = Orders(self.prompted, self.funding, scenes, next_ambient, has_picture)
        self.prepare_workers = prepare_workers
        self._jobs: dict[GeneratorState, list[Job]] = {generator: [] for generator in self.generators.values()}
        self._free = [generator for generator in self._jobs if not generator.spec.price]
        self._scenes = scenes
        self._random = random
        self._emit = emit
        self._good_prompts: deque[str] = deque(maxlen=GOOD_PROMPTS_KEPT)
        self._to_cancel: list[Job] = []

    @property
    def jobs(self) -> list[Job]:
        return [job for jobs in self._jobs.values() for job in jobs]

    @property
    def in_flight_seconds(self) -> float:
        return sum(generator.pace.clip_seconds * len(jobs) for generator, jobs in self._jobs.items())

    @property
    def preparing_is_behind(self) -> bool:
        return any(map(self._held_back, self.generators.values()))

    def awaited_clips(self, now: float) -> set[str]:
        """The clips that a further link is being made for, or soon will be. A chain with none has ended."""
        return self.orders.awaited_clips(now) | {job.order.link.follows for job in self.jobs if job.order.link}

    def find(self, job_id: str) -> Job | None:
        return next((job for job in self.jobs if job.id == job_id), None)

    def jobs_of(self, generator: GeneratorState) -> list[Job]:
        return self._jobs[generator]

    def running_on(self, generator: GeneratorState) -> list[Job]:
        return [job for job in self._jobs[generator] if job.stage is JobStage.GENERATING]

    def activity(self, generator: GeneratorState, now: float) -> Activity:
        if self.running_on(generator):
            return Activity.BUSY
        if generator.drained:
            return Activity.DRAINED
        if self._held_back(generator):
            return Activity.HELD_BACK
        return Activity.RESTING if now < generator.rest_until else Activity.IDLE

    def start_jobs(self, now: float, demand: Demand, kept_free: Container[GeneratorState] = ()) -> list[Job]:
        """Decide which ambient jobs start now for that show."""
        # One that is down or has hung gets a trial job even if no clip is wanted: nothing else shows that it is back.
        started = [
            self.start(order, g, now, trial=True)
            for g in self.generators.values()
            if self._is_due_a_trial(g, now)
            and (g.up is False or g not in kept_free)
            and (order := self.orders.take(g, demand.show, now))
        ]
        covered = self._covered(demand)
        free = [g for g in self._free if g.spec.takes_prompts] if demand.show else self._free
        if not self.funding.fills_gap:
            return started + self._fill(free, demand, covered, kept_free, now)
        # Free generators aim higher than paid ones, and do not count on their jobs, so that money never idles them.
        paid = self.budget.prices
        bought = sum(generator.pace.clip_seconds * (1 + len(self._jobs[generator])) for generator in paid)
        started += self._fill(free, demand, covered - bought, kept_free, now)
        funded = [generator for generator in paid if self._is_funded(generator, now)]
        return started + self._fill(funded, demand, self._covered(demand), kept_free, now)

    def _covered(self, demand: Demand) -> float:
        in_flight = 0.0
        for generator, jobs in self._jobs.items():
            for job in jobs:
                if job.order.prompt.show == demand.show and not job.reissued:
                    in_flight += generator.pace.clip_seconds
        return demand.lead_seconds + in_flight

    def reissue_doubtful(self, now: float) -> None:
        """A show's later scenes wait for each clip. So one whose job may never end goes to another generator too."""
        for job in self.jobs:
            if job.order.prompt.scene_id and not job.reissued and self._is_doubtful(job, now):
                others = (g for g in self.prompted if g is not job.generator)
                if any(other.usable and not other.missed_a_deadline for other in others):
                    job.reissued = job.order.has_twin = True
                    failed_on = job.order.failed_on | {job.generator.name}
                    self._scenes.put_back(replace(job.order, failed_on=failed_on, not_before=now))

    def _is_doubtful(self, job: Job, now: float) -> bool:
        generator = job.generator
        if job.stage is not JobStage.GENERATING:
            return False
        is_slow = generator.pace.job_seconds is None and job.age(now) > OVERDUE * self.expected_seconds(generator, now)
        return is_slow or job.is_overdue(now) or generator.missed_a_deadline or generator.up is False

    def _fill(
        self,
        generators: Sequence[GeneratorState],
        demand: Demand,
        covered: float,
        kept_free: Container[GeneratorState],
        now: float,
    ) -> list[Job]:
        started: list[Job] = []
        if not any(self._might_start(generator, demand, covered) for generator in generators):
            return started
        vacancies = self._vacancies(generators, now, kept_free)
        free = sum(vacancy.free for vacancy in vacancies)
        # Wanted clips are assigned in order of expected finish. One assigned to a busy generator does not start now,
        # but it keeps a slower one idle when waiting is quicker.
        for _ in range(PLANNING_HORIZON_JOBS):
            if not free:
                break
            vacancy = heapq.heappop(vacancies)
            if covered >= _wanted_seconds(demand, vacancy.generator, vacancy.finish_in):
                break
            covered += vacancy.generator.pace.clip_seconds
            if vacancy.free:
                free -= 1
                if not self._is_funded(vacancy.generator, now):
                    continue
                if not (order := self.orders.take(vacancy.generator, demand.show, now)):
                    covered -= vacancy.generator.pace.clip_seconds
                    continue
                started.append(self.start(order, vacancy.generator, now))
            if vacancy.generator.spec.takes_prompts:
                vacancy.finish_in += vacancy.job_seconds
                vacancy.free = False
                heapq.heappush(vacancies, vacancy)
        return started

    def drain(self, name: str, drained: bool) -> None:
        if name not in self.generators:
            known = ", ".join(self.generators)
            raise Refused(RefusalReason.NOT_FOUND, f"there is no such generator; use one of {known}")
        self.generators[name].set_drained(drained)
        self._emit(DrainedChanged([name for name, generator in self.generators.items() if generator.drained]))

    def restore(self, drained: Container[str], measured: Sequence[JobMeasured]) -> None:
        for name, generator in self.generators.items():
            generator.set_drained(name in drained)
            if generator.spec.takes_prompts:
                generator.restore([_job_time(job) for job in measured if job.generator == name][-JOBS_KEPT:])

    def adopt(self, job_id: str, order: Order, generator: GeneratorState, seed: int, now: float) -> Job:
        self.budget.advance(now)
        earlier = self.budget.release(job_id, generator, now)
        job = self._add(order, generator, self.budget.deadline_for(generator, requested=True), now)
        job.id, job.seed, job.adopted = job_id, seed, True
        self.budget.charge(job, earlier)
        self._scenes.adopt(order.prompt)
        return job

    def cancel(self, job: Job) -> None:
        """Mark the job. It goes on holding its generator until the caller reports that it has stopped."""
        job.cancelled = True
        self._to_cancel.append(job)

    def take_cancellations(self) -> list[Job]:
        """The jobs that have been marked since the last call."""
        jobs, self._to_cancel = self._to_cancel, []
        return jobs

    def withdraw(self, scene: str) -> None:
        """Make no more of that scene."""
        self.orders.withdraw(scene)
        for job in (job for job in self.jobs if job.scene == scene and not job.withdrawn):
            job.withdrawn, spec = True, job.generator.spec
            self._emit(JobWithdrawn(job.id))
            if job.stage is JobStage.GENERATING and spec.takes_prompts and spec.can_cancel and not job.cancelled:
                self.cancel(job)

    def accepted(self, job: Job, earlier_seconds: float) -> None:
        # Capped, because the job may well have ended while the daemon was away.
        job.accepted, job.earlier_seconds = True, min(earlier_seconds, job.generator.pace.job_seconds or 0)
        job.generator.accepted()

    def progressed(self, job: Job, progress: JobProgress) -> None:
        job.server_progress = progress if progress.is_known else None

    def advance(self, job: Job, stage: JobStage, now: float) -> None:
        """The job has reached a later stage. Its generator is free from FETCHING on."""
        if job.stage is JobStage.GENERATING:
            job.rendered_at, job.server_progress = now, None
            self._charge(job, now)
            if not job.adopted:
                job.generator.rendered(now - job.started)
        if stage is JobStage.AWAITING_WORKER:
            job.generator.count_delivery()
            if not job.adopted:
                self._emit(JobDelivered(job.generator.name, now - job.started))
        self._emit(StageEnded(job.stage, now - job.stage_started))
        job.stage, job.stage_started = stage, now

    def prepared(self, job: Job, clip_seconds: float, preparing: float, now: float) -> None:
        """`clip_seconds` is as generated, without stretch."""
        self._emit(StageEnded(job.stage, now - job.stage_started))
        if job.charged_seconds is not None:
            self.preparing.record(clip_seconds, preparing)
            name, elapsed = job.generator.name, job.held_seconds(now)
            self._measured(JobMeasured(name, job.charged_seconds, preparing, clip_seconds, elapsed_seconds=elapsed))
        self._jobs[job.generator].remove(job)
        if job.generator.spec.takes_prompts and not job.order.prompt.id:
            self._good_prompts.append(job.order.prompt.text)
        job.generator.succeeded(now if job.rendered_at is None else job.rendered_at)

    def cancelled(self, job: Job, now: float, *, unbilled: bool) -> float:
        """It was withdrawn or has made way, which is no failure. Returns the generator time that was lost."""
        self._jobs[job.generator].remove(job)
        if not job.reissued:
            self._scenes.put_back(job.order)
        job.generator.count_cancellation(now - job.started)
        self.budget.settle(job, seconds := job.generator.freed(job.started, now), unbilled=unbilled)
        return seconds

    def removed(self, job: Job) -> None:
        self._jobs[job.generator].remove(job)
        self._scenes.give_up(job.order.prompt)

    def failed(self, job: Job, failure: JobFailed, now: float, *, may_retry: bool) -> bool:
        """Returns whether its order is tried again."""
        self._jobs[job.generator].remove(job)
        generator, takes_prompts = job.generator, job.generator.spec.takes_prompts
        held_for = job.held_seconds(now)
        if job.stage is JobStage.GENERATING:
            self._charge(job, now, unbilled=failure.unbilled)
        if job.charged_seconds is not None and generator.up is not False:
            self._measured(JobMeasured(generator.name, job.charged_seconds, 0, 0, failure.reason, held_for))
        will_retry = takes_prompts and self.orders.retry(job, failure, now, may_retry=may_retry)
        generator.count_failure(failure, held_for if takes_prompts and job.accepted else 0, retried=will_retry)
        self._emit(AttemptFailed(generator.name, failure, will_retry))
        if takes_prompts:
            generator.failed(failure, job.order.prompt, self._good_prompts, now)
        return will_retry

    def _measured(self, job: JobMeasured) -> None:
        self.generators[job.generator].measured(_job_time(job))
        self._emit(job)

    def _charge(self, job: Job, now: float, *, unbilled: bool = False) -> None:
        seconds = job.generator.freed(job.started, now)
        self.budget.settle(job, seconds, unbilled=unbilled)
        job.charged_seconds = None if job.generator.cold or job.adopted else seconds

    def _is_due_a_trial(self, generator: GeneratorState, now: float) -> bool:
        is_down = generator.up is False or generator.missed_a_deadline
        in_use = generator.spec.takes_prompts and not generator.drained
        is_due = is_down and in_use and now >= generator.rest_until and not self._jobs[generator]
        return is_due and self.budget.allows(generator, requested=True)  # Prompts wait for it to be back.

    def _is_funded(self, generator: GeneratorState, now: float) -> bool:
        if not generator.spec.price:
            return True
        return self.funding.may_start(
            generator, requested=False, continues=self.orders.continues_a_chain(generator, now)
        )

    def _might_start(self, generator: GeneratorState, demand: Demand, covered: float) -> bool:
        """A quick look that spares most calls the planning. It may say yes in vain, but never no."""
        if len(self.running_on(generator)) >= generator.spec.max_in_flight:
            return False
        seconds = generator.pace.job_seconds
        return seconds is None or covered < _wanted_seconds(demand, generator, seconds)

    def _held_back(self, generator: GeneratorState) -> bool:
        """A generator goes on while its last clip is fetched and prepared, but no further ahead than that."""
        unprepared = sum(job.stage is not JobStage.GENERATING for job in self._jobs[generator])
        return unprepared >= generator.spec.max_in_flight + self.prepare_workers

    def _vacancies(
        self, generators: Iterable[GeneratorState], now: float, kept_free: Container[GeneratorState]
    ) -> list[_Vacancy]:
        vacancies = []
        for generator in generators:
            seconds, running = self.expected_seconds(generator, now), self.running_on(generator)
            for slot in range(0 if generator in kept_free or self._held_back(generator) else generator.slots(now)):
                busy = slot < len(running)
                wait = self.time_left(running[slot], now) if busy else 0
                vacancies.append(_Vacancy(wait + seconds, generator.last_started, generator, seconds, not busy))
        heapq.heapify(vacancies)
        return vacancies

    def time_left(self, job: Job, now: float) -> float:
        """An overdue job is expected to take as long again as it is late, so a hang sends work elsewhere."""
        if job.stage is not JobStage.GENERATING:
            return 0
        left = self.expected_seconds(job.generator, now) - job.age(now)
        return -left if left < 0 and job.is_late(now) else max(left, 0)

    def expected_seconds(self, generator: GeneratorState, now: float) -> float:
        """One that is not yet measured is taken to be as fast as the best, so that it gets a job and is measured."""
        if not generator.spec.takes_prompts:
            return 0
        if (measured := generator.pace.job_seconds) is not None:
            return measured
        known = [g.pace.job_seconds for g in self.generators.values() if g.pace.job_seconds and g.spec.takes_prompts]
        if known:
            return min(known) * 0.99
        return max([1.0, *(now - job.started for job in self.jobs if job.stage is JobStage.GENERATING)])

    def start(self, order: Order, generator: GeneratorState, now: float, *, trial: bool = False) -> Job:
        deadline = self.budget.deadline_for(generator, requested=trial or bool(order.prompt.id))
        self.budget.charge(job := self._add(order, generator, deadline, now))
        return job

    def _add(self, order: Order, generator: GeneratorState, deadline_seconds: float, now: float) -> Job:
        generator.started(now)
        job = Job(
            id=f"{self._random.getrandbits(64):016x}",
            order=order,
            generator=generator,
            seed=self._random.getrandbits(31),
            started=now,
            deadline_seconds=deadline_seconds,
            stage_started=now,
        )
        self._jobs[generator].append(job)
        return job


def _wanted_seconds(demand: Demand, generator: GeneratorState, finish_in: float) -> float:
    """What airs while a job runs is covered too, or the target would cap how many slow servers can work."""
    return demand.wanted_seconds(max(0, finish_in - generator.pace.clip_seconds))


def _job_time(job: JobMeasured) -> JobTime:
    elapsed = job.generating_seconds if job.elapsed_seconds is None else job.elapsed_seconds
    return JobTime(elapsed, job.generating_seconds, job.clip_seconds, hung=job.failure is FailureReason.DEADLINE)
