"""The jobs that are under way, and when and where ambient ones start.

A job is started while lead plus work in flight is short of the target, on the generator that is expected to finish it
first.
"""

import heapq
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from streamd.core.clips import Prompt
from streamd.core.events import DrainedChanged, Emit, JobMeasured, JobWithdrawn
from streamd.core.jobs.scenes import Scenes
from streamd.core.library.table import Library
from streamd.core.policy import CurrentPolicy
from streamd.core.pool.generator_state import Activity, GeneratorState
from streamd.core.pool.job import Job, Order, Stop
from streamd.core.pool.job_times import OVERDUE, Throughput
from streamd.core.pool.ladder import Rung
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.spending.budget import Budget
from streamd.core.spending.funding import Funding
from streamd.core.values.shows import ShowSource
from streamd.core.values.spec import GeneratorSpec
from streamd.media.size import Size

PLANNING_HORIZON_JOBS = 1000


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
        library: Library,
        shows: ShowSource,
        random: Random,
        emit: Emit,
    ) -> None:
        self.preparing = Throughput()
        """Of one worker."""
        self.generators = {spec.name: GeneratorState(spec, emit) for spec in specs}
        self.prompted = [generator for generator in self.generators.values() if generator.spec.takes_prompts]
        self.has_sizes = any(generator.ladder.has_choice for generator in self.prompted)
        self.budget = Budget([*self.generators.values()], policy, emit)
        self.funding = Funding([*self.generators.values()], self.budget, policy)
        self.scenes = Scenes(self.prompted, self.funding, library, shows, next_ambient, random, emit)
        self.prepare_workers = prepare_workers
        self._jobs: dict[GeneratorState, list[Job]] = {generator: [] for generator in self.generators.values()}
        self._free = [generator for generator in self._jobs if not generator.spec.price]
        self._random = random
        self._emit = emit
        self._to_cancel: list[Job] = []
        self._last_looked = 0.0

    @property
    def jobs(self) -> list[Job]:
        return [job for jobs in self._jobs.values() for job in jobs]

    @property
    def in_flight_seconds(self) -> float:
        return sum(generator.times.clip_seconds * len(jobs) for generator, jobs in self._jobs.items())

    @property
    def preparing_is_behind(self) -> bool:
        return any(map(self._has_backpressure, self.generators.values()))

    def find(self, job_id: str) -> Job | None:
        return next((job for job in self.jobs if job.id == job_id), None)

    def jobs_of(self, generator: GeneratorState) -> list[Job]:
        return self._jobs[generator]

    def running_on(self, generator: GeneratorState) -> list[Job]:
        return [job for job in self._jobs[generator] if job.is_running]

    def activity(self, generator: GeneratorState, now: float) -> Activity:
        if self.running_on(generator):
            return Activity.BUSY
        if generator.drained:
            return Activity.DRAINED
        if self._has_backpressure(generator):
            return Activity.BACKPRESSURE
        return Activity.BACKING_OFF if now < generator.backoff_until else Activity.IDLE

    def note_hangs(self, now: float) -> None:
        self._last_looked = now
        for generator, jobs in self._jobs.items():
            # Where jobs run side by side, one may stick while the others go on.
            if any(job.is_overdue(now) and now - generator.last_freed > job.overdue_seconds for job in jobs):
                generator.note_hang()

    def is_due_a_probe(self, generator: GeneratorState, now: float) -> bool:
        """One that is down or has hung gets a job even if no clip is wanted: nothing else shows that it is back."""
        in_use = generator.spec.takes_prompts and not generator.drained
        is_due = generator.is_stalled and in_use and now >= generator.backoff_until and not self._jobs[generator]
        return is_due and self.budget.allows(generator, requested=True)  # Prompts wait for it to be back.

    def start_jobs(self, now: float, demand: Demand, kept_free: Container[GeneratorState] = ()) -> list[Job]:
        """Decide which ambient jobs start now for that show."""
        started = [
            self.start(order, g, rung, now, is_probe=True)
            for g in self.prompted
            if g.is_stalled
            and self.is_due_a_probe(g, now)
            and (g.up is False or g not in kept_free)
            and (order := self.scenes.next_order(g, demand.show, now))
            and self.budget.allows(g, rung := _rung_for(order, g, g.ladder.smallest), requested=True)
        ]
        covered = self.covered(demand)
        free = [g for g in self._free if g.spec.takes_prompts] if demand.show else self._free
        if not self.funding.fills_gap:
            return started + self._fill(free, demand, covered, kept_free, now)
        # Free generators aim higher than paid ones, and do not count on their jobs, so that money never idles them.
        paid = self.budget.prices
        bought = sum(generator.times.clip_seconds * (1 + len(self._jobs[generator])) for generator in paid)
        started += self._fill(free, demand, covered - bought, kept_free, now)
        funded = [generator for generator in paid if self.funding.may_start(generator, requested=False, continues=True)]
        return started + self._fill(funded, demand, self.covered(demand), kept_free, now)

    def covered(self, demand: Demand) -> float:
        """Its lead, and the footage that is being made for it."""
        in_flight = 0.0
        for generator, jobs in self._jobs.items():
            for job in jobs:
                if job.order.prompt.show == demand.show and job.order.job_id == job.id:
                    in_flight += generator.times.clip_seconds
        return demand.lead_seconds + in_flight

    def reissue_doubtful(self, now: float) -> None:
        """A show's later scenes wait for each clip. So one whose job may never end goes to another generator too."""
        for job in self.jobs:
            if job.order.prompt.scene_id and job.order.job_id == job.id and self._is_doubtful(job, now):
                others = (g for g in self.prompted if g is not job.generator)
                if any(other.usable and not other.hangs for other in others):
                    self.scenes.reissue(job, now)

    def _is_doubtful(self, job: Job, now: float) -> bool:
        generator = job.generator
        if not job.is_running:
            return False
        is_untimed = job.rung.times.job_seconds is None or job.may_compile
        is_slow = is_untimed and job.age(now) > OVERDUE * self.expected_seconds(generator, job.rung, now)
        return is_slow or job.is_overdue(now) or generator.is_stalled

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
            covered += vacancy.generator.times.clip_seconds
            if vacancy.free:
                free -= 1
                if not (job := self._start_ambient(vacancy.generator, demand.show, now)):
                    covered -= vacancy.generator.times.clip_seconds
                    continue
                started.append(job)
            if vacancy.generator.spec.takes_prompts:
                vacancy.finish_in += vacancy.job_seconds
                vacancy.free = False
                heapq.heappush(vacancies, vacancy)
        return started

    def _start_ambient(self, generator: GeneratorState, show: str | None, now: float) -> Job | None:
        if not (order := self.scenes.next_order(generator, show, now)):
            return None
        for usual in dict.fromkeys((generator.ambient, generator.ladder.smallest)):
            if self.scenes.is_funded(order, generator, rung := _rung_for(order, generator, usual)):
                return self.start(order, generator, rung, now)
        return None

    def drain(self, name: str, drained: bool) -> None:
        if not (generator := self.generators.get(name)):
            known = ", ".join(self.generators)
            raise Refused(RefusalReason.NOT_FOUND, f"there is no such generator; use one of {known}")
        for job in self.running_on(generator) if generator.drained and not drained else ():
            # A hang in the first job at a size looks like compiling for a long time.
            if generator.hangs or (job.may_compile and self._is_doubtful(job, self._last_looked)):
                self.cancel(job)
        generator.set_drained(drained)
        self._emit(DrainedChanged([name for name, generator in self.generators.items() if generator.drained]))

    def restore(self, drained: Container[str], measured: Sequence[JobMeasured]) -> None:
        for name, generator in self.generators.items():
            generator.set_drained(name in drained)
            if generator.spec.takes_prompts:
                generator.restore([job for job in measured if job.generator == name])

    def adopt(
        self, job_id: str, order: Order, generator: GeneratorState, size: Size | None, seed: int, now: float
    ) -> Job:
        """Format 3 did not record the `size`."""
        self.budget.advance(now)
        earlier = self.budget.reopen(job_id, generator, now)
        rung = generator.ladder.nearest(size) if size else generator.ladder.largest
        deadline = self.budget.deadline_for(generator, rung, requested=True)
        return self._add(Job(job_id, order, generator, rung, seed, now, deadline, now, earlier_seconds=0), earlier)

    def start(self, order: Order, generator: GeneratorState, rung: Rung, now: float, *, is_probe: bool = False) -> Job:
        job_id, seed = f"{self._random.getrandbits(64):016x}", self._random.getrandbits(31)
        larger = (job.rung for job in self.running_on(generator) if job.rung.size.area > rung.size.area)
        behind = None if generator.spec.can_pause else max(larger, key=lambda each: each.size.area, default=None)
        deadline = self.budget.deadline_for(generator, behind or rung, requested=is_probe or bool(order.prompt.id))
        return self._add(Job(job_id, order, generator, rung, seed, now, deadline, now, behind=behind))

    def cancel(self, job: Job) -> None:
        """It goes on holding its generator until the caller reports that it has ended."""
        if not job.cancelled:
            job.stop = Stop.WITHDRAW if job.withdrawn else Stop.GIVE_WAY
            self._to_cancel.append(job)

    def take_cancellations(self) -> list[Job]:
        """The jobs that have been cancelled since the last call."""
        jobs, self._to_cancel = self._to_cancel, []
        return jobs

    def withdraw(self, scene: str) -> None:
        """Make no more of that scene."""
        self.scenes.withdraw(scene)
        for job in (job for job in self.jobs if job.scene == scene and not job.withdrawn):
            job.stop, spec = Stop.WITHDRAW if job.cancelled else Stop.DISCARD, job.generator.spec
            if job.is_running and spec.takes_prompts and spec.can_cancel:
                self.cancel(job)
            self._emit(JobWithdrawn(job.id))

    def remove(self, job: Job) -> None:
        self._jobs[job.generator].remove(job)

    def _add(self, job: Job, earlier_cost: float = 0) -> Job:
        job.generator.started(job.started)
        self._jobs[job.generator].append(job)
        self.scenes.begin(job)
        self.budget.charge(job, earlier_cost)
        return job

    def _might_start(self, generator: GeneratorState, demand: Demand, covered: float) -> bool:
        """A quick look that spares most calls the planning. It may say yes in vain, but never no."""
        if len(self.running_on(generator)) >= generator.spec.max_in_flight:
            return False
        seconds = generator.ambient.times.job_seconds
        return seconds is None or covered < _wanted_seconds(demand, generator, seconds)

    def _has_backpressure(self, generator: GeneratorState) -> bool:
        """A generator goes on while its last clip is fetched and prepared, but no further ahead than that."""
        unprepared = sum(not job.is_running for job in self._jobs[generator])
        return unprepared >= generator.spec.max_in_flight + self.prepare_workers

    def _vacancies(
        self, generators: Iterable[GeneratorState], now: float, kept_free: Container[GeneratorState]
    ) -> list[_Vacancy]:
        vacancies = []
        for generator in generators:
            seconds, running = self.expected_seconds(generator, generator.ambient, now), self.running_on(generator)
            for slot in range(
                0 if generator in kept_free or self._has_backpressure(generator) else generator.slots(now)
            ):
                busy = slot < len(running)
                wait = self.time_left(running[slot], now) if busy else 0
                vacancies.append(_Vacancy(wait + seconds, generator.last_started, generator, seconds, not busy))
        heapq.heapify(vacancies)
        return vacancies

    def time_left(self, job: Job, now: float) -> float:
        """An overdue job is expected to take as long again as it is late, so a hang sends work elsewhere."""
        if not job.is_running:
            return 0
        left = self.expected_seconds(job.generator, job.rung, now) - job.age(now)
        left = -left if left < 0 and job.is_late(now) else max(left, 0)
        if job.is_paused and not job.order.prompt.id:
            left += sum(self.time_left(each, now) for each in self.running_on(job.generator) if each.order.prompt.id)
        return left

    def expected_seconds(self, generator: GeneratorState, rung: Rung, now: float) -> float:
        """One that is not yet measured is taken to be as fast as the best, so that it gets a job and is measured."""
        if not generator.spec.takes_prompts:
            return 0
        if (measured := rung.times.job_seconds) is not None:
            return measured
        known = [g.times.job_seconds for g in self.generators.values() if g.times.job_seconds and g.spec.takes_prompts]
        if known:
            return min(known) * 0.99
        return max([1.0, *(job.busy_seconds(now) for job in self.jobs if job.is_running)])


def _wanted_seconds(demand: Demand, generator: GeneratorState, finish_in: float) -> float:
    """What airs while a job runs is covered too, or the target would cap how many slow servers can work."""
    return demand.wanted_seconds(max(0, finish_in - generator.times.clip_seconds))


def _rung_for(order: Order, generator: GeneratorState, usual: Rung) -> Rung:
    """A scene has one size, unless that keeps failing."""
    if not order.size:
        return usual
    rung = generator.ladder.nearest(order.size)
    return rung if order.link or rung in generator.ladder.usable else generator.ladder.within(rung.size.area)
