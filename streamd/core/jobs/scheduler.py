"""Which ambient clips to generate, where, and what to do when it fails.

A job is started while lead plus work in flight is short of the target, on the generator that is expected to finish it
first. The caller runs the jobs and reports each one's stages back.
"""

import heapq
from collections import deque
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from random import Random

from streamd.core.clips import Prompt
from streamd.core.events import AttemptFailed, Emit, JobCancelled, JobDelivered, JobMeasured, StageEnded
from streamd.core.jobs.failures import JobFailed
from streamd.core.jobs.generator_state import Activity, GeneratorSpec, GeneratorState
from streamd.core.jobs.job import ChainLink, Job, JobStage, Order

LONGEST_BACKOFF_SECONDS = 30.0
PATIENCE_SECONDS = 60.0
"""How long a retry waits for a generator that it has not yet failed on."""
PLANNING_HORIZON_JOBS = 1000
MOST_WAITING_ORDERS = 512


@dataclass(order=True)
class _Opening:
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
        *,
        prepare_workers: int,
        next_ambient: Callable[[], Prompt],
        random: Random,
        emit: Emit,
    ) -> None:
        self.target_seconds = 0.0
        self.generators = {spec.name: GeneratorState(spec, emit) for spec in specs}
        self.dropped_prompts = 0
        self.prepare_workers = prepare_workers
        self._jobs: dict[GeneratorState, list[Job]] = {generator: [] for generator in self.generators.values()}
        self._next_ambient = next_ambient
        self._random = random
        self._emit = emit
        self._waiting: deque[Order] = deque(maxlen=MOST_WAITING_ORDERS)

    @property
    def jobs(self) -> list[Job]:
        return [job for jobs in self._jobs.values() for job in jobs]

    @property
    def in_flight_seconds(self) -> float:
        return sum(generator.spec.clip_seconds * len(jobs) for generator, jobs in self._jobs.items())

    @property
    def preparing_is_behind(self) -> bool:
        return any(map(self._held_back, self.generators.values()))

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

    def start_jobs(self, now: float, lead_seconds: float, kept_free: Container[GeneratorState] = ()) -> list[Job]:
        """Decide which ambient jobs start now."""
        # A generator that is down gets a trial job even if no clip is wanted: nothing else would show that it is back.
        started = [
            self.start(self._order_for(g, now), g, now)
            for g in self.generators.values()
            if self._is_due_a_trial(g, now)
        ]
        covered = lead_seconds + self.in_flight_seconds
        if not any(self._might_start(generator, covered) for generator in self._jobs):
            return started
        openings = self._openings(now, kept_free)
        free = sum(opening.free for opening in openings)
        # Wanted clips are dealt out in order of expected finish. One dealt to a busy generator is only pencilled in:
        # it keeps a slower one idle when waiting is quicker.
        for _ in range(PLANNING_HORIZON_JOBS):
            if not free:
                break
            opening = heapq.heappop(openings)
            spec = opening.generator.spec
            # What airs while a job runs is covered too, or the target would cap how many slow servers can work.
            if covered >= self.target_seconds + max(0, opening.finish_in - spec.clip_seconds):
                break
            covered += spec.clip_seconds
            if opening.free:
                free -= 1
                started.append(self.start(self._order_for(opening.generator, now), opening.generator, now))
            if spec.takes_prompts:
                opening.finish_in += opening.job_seconds
                opening.free = False
                heapq.heappush(openings, opening)
        return started

    def accepted(self, job: Job) -> None:
        job.accepted = True
        job.generator.accepted()

    def advance(self, job: Job, stage: JobStage, now: float) -> None:
        """The job has reached a later stage. Its generator is free from FETCHING on."""
        if job.stage is JobStage.GENERATING:
            job.rendered_at = now
            self._charge(job, now)
            if not job.adopted:
                job.generator.rendered(now - job.started)
        if stage is JobStage.WAITING:
            job.generator.delivered += 1
            if not job.adopted:
                self._emit(JobDelivered(job.generator.name, now - job.started))
        self._emit(StageEnded(job.stage, now - job.stage_started))
        job.stage, job.stage_started = stage, now

    def prepared(self, job: Job, clip_seconds: float, now: float, last_frame: bytes | None = None) -> None:
        """Its clip is in the buffer. Only now may a chain go on from it."""
        if last_frame and job.will_be_continued and (chaining := job.generator.spec.chaining):
            link = ChainLink(job.link_number + 1, job.id, last_frame, chaining.size)
            self._waiting.append(Order(job.order.prompt, link, not_before=now))
        self._emit(StageEnded(job.stage, now - job.stage_started))
        if job.charged_seconds is not None:
            self._emit(JobMeasured(job.generator.name, job.charged_seconds, now - job.stage_started, clip_seconds))
        self._jobs[job.generator].remove(job)
        job.generator.proved(now if job.rendered_at is None else job.rendered_at)

    def cancelled(self, job: Job, now: float) -> None:
        """It has made way for a requested prompt, and is nobody's failure."""
        self._jobs[job.generator].remove(job)
        job.generator.cancelled += 1
        job.generator.wasted_seconds += now - job.started
        self._emit(JobCancelled(job.generator.freed(job.started, now)))

    def failed(self, job: Job, failure: JobFailed, now: float, *, may_retry: bool = True) -> None:
        self._jobs[job.generator].remove(job)
        generator, order = job.generator, job.order
        generator.failures[failure.reason] += 1
        generator.last_error = failure.message
        if job.stage is JobStage.GENERATING:
            self._charge(job, now)
        if job.charged_seconds is not None and generator.up is not False:
            generator.fruitless_seconds += job.charged_seconds
            self._emit(JobMeasured(generator.name, job.charged_seconds, failure=failure.reason))
        will_retry = generator.spec.takes_prompts and self._retry(order, generator, failure, now, may_retry)
        self._emit(AttemptFailed(generator.name, failure, will_retry, order.prompt.id))
        if generator.spec.takes_prompts:
            if job.accepted:
                generator.wasted_seconds += (now if job.rendered_at is None else job.rendered_at) - job.started
            generator.failed(failure, order.prompt.text, now)

    def _charge(self, job: Job, now: float) -> None:
        seconds = job.generator.freed(job.started, now)
        job.charged_seconds = None if job.generator.cold or job.adopted else seconds

    def _retry(self, order: Order, generator: GeneratorState, failure: JobFailed, now: float, may_retry: bool) -> bool:
        order.failures += 1
        order.link = None  # The frame may be the cause, and the clip that it came from will have aired by the retry.
        order.failed_on.add(generator.name)
        if not may_retry or failure.reason.permanent or order.failures > generator.spec.retries:
            self.dropped_prompts += 1
            return False
        order.not_before = now + min(2.0 ** (order.failures - 1), LONGEST_BACKOFF_SECONDS)
        generator.retries[failure.reason] += 1
        if not order.prompt.id:  # A requested prompt goes back to its own queue.
            self._waiting.append(order)
        return True

    def _is_due_a_trial(self, generator: GeneratorState, now: float) -> bool:
        is_down = generator.up is False and generator.spec.takes_prompts and not generator.drained
        return is_down and now >= generator.rest_until and not self._jobs[generator]

    def _might_start(self, generator: GeneratorState, covered: float) -> bool:
        """A quick look that spares most calls the planning. It may say yes in vain, but never no."""
        spec, seconds = generator.spec, generator.job_seconds
        wanted = seconds is None or covered < self.target_seconds + max(0, seconds - spec.clip_seconds)
        return wanted and len(self.running_on(generator)) < spec.max_in_flight

    def _held_back(self, generator: GeneratorState) -> bool:
        """A generator goes on while its last clip is fetched and prepared, but no further ahead than that."""
        unprepared = sum(job.stage is not JobStage.GENERATING for job in self._jobs[generator])
        return unprepared >= generator.spec.max_in_flight + self.prepare_workers

    def _openings(self, now: float, kept_free: Container[GeneratorState]) -> list[_Opening]:
        openings = []
        for generator in self.generators.values():
            seconds, running = self.expected_seconds(generator, now), self.running_on(generator)
            for slot in range(0 if generator in kept_free or self._held_back(generator) else generator.slots(now)):
                busy = slot < len(running)
                wait = self.time_left(running[slot], now) if busy else 0
                openings.append(_Opening(wait + seconds, generator.last_started, generator, seconds, not busy))
        heapq.heapify(openings)
        return openings

    def time_left(self, job: Job, now: float) -> float:
        """An overdue job is expected to take as long again as it is late, so a hang sends work elsewhere."""
        return (
            abs(job.started + self.expected_seconds(job.generator, now) - now)
            if job.stage is JobStage.GENERATING
            else 0
        )

    def expected_seconds(self, generator: GeneratorState, now: float) -> float:
        """One that is not yet measured is taken to be as fast as the best, so that it gets a job and is measured."""
        if not generator.spec.takes_prompts:
            return 0
        if (measured := generator.job_seconds) is not None:
            return measured
        known = [g.job_seconds for g in self.generators.values() if g.job_seconds and g.spec.takes_prompts]
        if known:
            return min(known) * 0.99
        return max([1.0, *(now - job.started for job in self.jobs if job.stage is JobStage.GENERATING)])

    def start(self, order: Order, generator: GeneratorState, now: float) -> Job:
        generator.last_started = now
        job = Job(
            id=f"{self._random.getrandbits(64):016x}",
            order=order,
            generator=generator,
            seed=self._random.getrandbits(31),
            started=now,
            deadline_seconds=generator.deadline_seconds,
            stage_started=now,
        )
        self._jobs[generator].append(job)
        return job

    def _order_for(self, generator: GeneratorState, now: float) -> Order:
        if not generator.spec.takes_prompts:
            return Order(Prompt(""))
        for order in self._waiting:
            if order.link and now > order.not_before + PATIENCE_SECONDS + (generator.job_seconds or 0):
                order.link = None  # No generator that can continue it has come free.
            if self.suits(order, generator, now):
                self._waiting.remove(order)
                return order
        return Order(self._next_ambient())

    def suits(self, order: Order, generator: GeneratorState, now: float) -> bool:
        chaining = generator.spec.chaining
        if now < order.not_before or (order.link and not (chaining and chaining.size == order.link.size)):
            return False
        if generator.name not in order.failed_on or now > order.not_before + PATIENCE_SECONDS:
            return True
        others = (g for g in self.generators.values() if g.spec.takes_prompts and g.usable)
        return all(other.name in order.failed_on for other in others)
