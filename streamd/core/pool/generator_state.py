"""One generator's health: its counters, its deadline, and the circuit breaker that backs off after failures."""

from collections import Counter, deque
from collections.abc import Collection, Sequence
from dataclasses import replace
from enum import StrEnum

from streamd.core.clips import Prompt
from streamd.core.events import Emit, GeneratorChanged, JobMeasured
from streamd.core.pool.job_times import JobTime
from streamd.core.pool.ladder import Ladder, Rung
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.spec import COLD_DEADLINE_SECONDS, GeneratorSpec

FAILURES_TO_BACK_OFF = 3
AMBIENT_FAILURES_TO_BACK_OFF = 6
"""In a row, before any clip has been made. A list of one or two never fails on three different prompts."""
LONGEST_BACKOFF_SECONDS = 30.0
HANGS_TO_RESTART = 2
"""Fewer than other failures, because each takes a whole deadline."""
REQUESTS_TO_RESTART = 10
"""A viewer can ask for a few black screens, but a busy channel may never get to an ambient job."""
_REFUSING_JOBS = (
    FailureReason.CONNECTION,
    FailureReason.UNAUTHORIZED,
    FailureReason.NO_BALANCE,
    FailureReason.UNANSWERED,
)
_CURED_BY_A_RESTART = (
    FailureReason.CONNECTION,
    FailureReason.UNAVAILABLE,
    FailureReason.UNANSWERED,
    FailureReason.DEADLINE,
    FailureReason.SERVER_ERROR,
    FailureReason.BAD_OUTPUT,
)
_RESTARTS = (FailureReason.CONNECTION, FailureReason.UNAVAILABLE, FailureReason.LOST, FailureReason.CRASHED)


class Activity(StrEnum):
    IDLE = "idle"
    BUSY = "busy"
    BACKPRESSURE = "held_back"
    BACKING_OFF = "resting"
    DRAINED = "drained"


class GeneratorState:
    def __init__(self, spec: GeneratorSpec, emit: Emit) -> None:
        self.spec = spec
        self.has_work = spec.takes_prompts
        self.up: bool | None = None
        """None until there is evidence either way."""
        self.drained = False
        """The operator has taken it out of use. Its running jobs finish."""
        self.hangs = False
        """A job has been overdue, and no clip has come since."""
        self.refuses_jobs = False
        """Its last job failed in an outage, before it was accepted. So the next is unlikely to cost anything."""
        self.last_reason: FailureReason | None = None
        self.problem: str | None = None
        self.last_error: str | None = None
        self.backoff_until = float("-inf")
        self.last_started = float("-inf")
        self.last_freed = float("-inf")
        self.ladder = Ladder(spec)
        self.times = self.ladder.smallest.times
        """At its smallest size, and so the most that it can supply."""
        self.ambient = self.ladder.smallest
        """The size of its next ambient scene. Only `SizeChooser` writes it."""
        self.failed_seconds = 0.0
        """The time that failed jobs have taken since the last clip."""
        self.delivered = 0
        self.clips: Counter[Rung] = Counter()
        self.cancelled = 0
        self.wasted_seconds = 0.0
        self.failures: Counter[FailureReason] = Counter()
        self.retries: Counter[FailureReason] = Counter()
        self._emit = emit
        self._failures_in_a_row = 0
        self._failed_prompts: deque[str] = deque(maxlen=16)
        self._ambient_failures = 0
        self._deadlines_missed = 0
        self._last_failed = float("-inf")

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def usable(self) -> bool:
        return self.up is not False and not self.drained

    def deadline_seconds(self, rung: Rung) -> float:
        if self.spec.deadline_seconds is not None:
            return self.spec.deadline_seconds
        if rung.cold or (slowest := rung.times.slowest_seconds) is None:
            return max(COLD_DEADLINE_SECONDS, 3 * (rung.times.cold_seconds or 0))
        measured = max(3 * slowest, slowest + 30)
        # Doubling lets a generator that has really become slower finish a job, and so correct the measurement.
        return min(measured * 2.0 ** min(self._deadlines_missed, 10), max(measured, COLD_DEADLINE_SECONDS))

    @property
    def scene_seconds(self) -> float:
        return self.times.clip_seconds * self.spec.chain_links

    @property
    def is_stalled(self) -> bool:
        return self.up is False or self.hangs

    @property
    def failing(self) -> bool:
        return self._failures_in_a_row >= FAILURES_TO_BACK_OFF

    @property
    def needs_restart(self) -> bool:
        """Its last failures are no single prompt's fault, and not of a kind that would outlast a restart."""
        if self.drained or self.last_reason not in _CURED_BY_A_RESTART:
            return False
        if self.last_reason is FailureReason.DEADLINE:
            return min(self._deadlines_missed, self._failures_in_a_row) >= HANGS_TO_RESTART
        only_requests = self.last_reason.may_be_the_prompt and not self._ambient_failures
        return self._failures_in_a_row >= (REQUESTS_TO_RESTART if only_requests else FAILURES_TO_BACK_OFF)

    def restarted(self) -> None:
        """It stays down until it shows otherwise, but is tried again soon, and its next job is cold."""
        self._failures_in_a_row = self._ambient_failures = self._deadlines_missed = 0
        self._failed_prompts.clear()
        self.ladder.cool()

    def slots(self, now: float) -> int:
        """How many jobs it may hold. One that keeps failing gets one half-open probe at a time."""
        if self.drained or not self.has_work or now < self.backoff_until:
            return 0
        return 1 if self.failing else self.spec.max_in_flight

    def set_drained(self, drained: bool) -> None:
        """Whoever resumes a stalled generator has seen to it, so it starts afresh."""
        if self.drained and not drained and self.is_stalled and self.spec.takes_prompts:
            self._forget_failures()
            self.up = self.problem = None
            self.hangs, self.backoff_until, self.failed_seconds = False, float("-inf"), 0
            self.ladder.cool()
        self.drained = drained

    def learn(self, spec: GeneratorSpec) -> None:
        """How its jobs can be stopped depends on its server's version, or on its function's checkpoints."""
        self.spec = replace(
            self.spec, can_cancel=spec.can_cancel, can_pause=spec.can_pause, checkpoint_wait=spec.checkpoint_wait
        )

    def note_hang(self) -> None:
        self.hangs = True

    def set_availability(self, has_work: bool, problem: str | None) -> None:
        """For a generator that takes no prompts, and so has a clip to give only at times."""
        self.has_work = has_work
        self._set_problem(problem)

    def started(self, now: float) -> None:
        self.last_started = now

    def count_delivery(self) -> None:
        self.delivered += 1

    def count_clip(self, rung: Rung) -> None:
        self.clips[rung] += 1
        self.ladder.succeeded(rung)

    def count_cancellation(self, wasted_seconds: float) -> None:
        self.cancelled += 1
        self.wasted_seconds += wasted_seconds

    def count_failure(self, failure: JobFailed, wasted_seconds: float, *, retried: bool) -> None:
        self.failures[failure.reason] += 1
        self.retries.update([failure.reason] if retried else [])
        self.last_error = failure.message
        self.wasted_seconds += wasted_seconds

    def measured(self, rung: Rung, measured: JobMeasured) -> None:
        """A warm job has ended."""
        self.ladder.record(rung, job := _job_time(measured))
        self.failed_seconds += 0 if job.footage else job.charged

    def restore(self, jobs: Sequence[JobMeasured]) -> None:
        """The warm jobs of earlier runs, oldest first. Failures with no clip after them were an outage."""
        ladder = self.ladder
        for measured in jobs:
            # Format 3 did not record the size, and a generator had only one.
            if measured.size in ladder if measured.size else not ladder.has_choice:
                ladder.record(rung := ladder.nearest(measured.size or ladder.largest.size), job := _job_time(measured))
                if job.footage:
                    rung.times.record_time(job.seconds, cold=False)
        ladder.forget_last_failures()

    def accepted(self) -> None:
        # A server with a dead engine still accepts jobs, so this only disproves the faults that refuse them.
        if self.up is None or self.last_reason in _REFUSING_JOBS:
            self._set_problem(None)

    def freed(self, started: float, now: float) -> float:
        """A job has left it. Returns the time to charge that job, so that jobs which overlap share theirs."""
        # A folder's files come when they come, so its idle time counts too.
        since = max(started, self.last_freed) if self.spec.takes_prompts or self.ambient.cold else self.last_freed
        self.last_freed = now
        return now - since

    def rendered(self, rung: Rung, seconds: float) -> None:
        self.ladder.rendered(rung, seconds)
        self.hangs = False
        self._deadlines_missed = 0
        self.failed_seconds = 0

    def succeeded(self, rendered_at: float) -> None:
        """A clip that it finished at `rendered_at` turned out good."""
        if rendered_at >= self._last_failed:
            self._forget_failures()
            self._set_problem(None)

    def failed(
        self, failure: JobFailed, prompt: Prompt, good_prompts: Collection[str], now: float, *, was_accepted: bool
    ) -> None:
        """`good_prompts` have lately been made into clips, by any generator."""
        reason = failure.reason
        if reason is FailureReason.CONTENT and prompt.id:
            return  # Otherwise any viewer could take the generator out of use.
        self.last_reason, self._last_failed = reason, now
        self._deadlines_missed += reason is FailureReason.DEADLINE
        self.hangs = reason is FailureReason.DEADLINE or (self.hangs and not reason.is_an_outage)
        self.refuses_jobs = reason.is_an_outage and not was_accepted
        if failure.unloaded or reason in _RESTARTS:
            self.ladder.cool()
        self._ambient_failures += prompt.id is None
        # One prompt that fails again and again is evidence against the prompt, and counts once against the generator.
        is_suspect = reason.may_be_the_prompt and prompt.text not in good_prompts
        if not good_prompts and self._ambient_failures >= AMBIENT_FAILURES_TO_BACK_OFF:
            self._failures_in_a_row = max(self._failures_in_a_row + 1, FAILURES_TO_BACK_OFF)
        elif not (is_suspect and prompt.text in self._failed_prompts):
            self._failures_in_a_row += 1
            self._failed_prompts.append(prompt.text)
        self.backoff_until = now + min(2.0 ** min(self._failures_in_a_row - 1, 10), LONGEST_BACKOFF_SECONDS)
        self.backoff_until = max(self.backoff_until, now + failure.retry_after)
        if self.failing or not reason.may_be_the_prompt:
            self._set_problem(failure.message)

    def _forget_failures(self) -> None:
        self._failures_in_a_row = self._ambient_failures = 0
        self._failed_prompts.clear()
        self.last_reason = None

    def _set_problem(self, problem: str | None) -> None:
        """Mark the generator down for this reason, or up."""
        up = problem is None
        self.problem = problem
        if up != self.up:
            self.up = up
            if not up:
                self.ladder.forget_last_failures()  # They were an outage, not its usual times.
            self._emit(GeneratorChanged(self.name, up, problem))


def _job_time(job: JobMeasured) -> JobTime:
    elapsed = job.generating_seconds if job.elapsed_seconds is None else job.elapsed_seconds
    return JobTime(elapsed, job.generating_seconds, job.clip_seconds, hung=job.failure is FailureReason.DEADLINE)
