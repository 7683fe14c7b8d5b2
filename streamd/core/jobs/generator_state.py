"""What is known of one generator: how fast it is, how long to wait for it, and when to rest it."""

from collections import Counter, deque
from dataclasses import dataclass
from enum import StrEnum

from streamd.core.events import Emit, GeneratorChanged
from streamd.core.jobs.failures import FailureReason, JobFailed

COLD_DEADLINE_SECONDS = 1800.0
"""The first job also compiles, and base H3 has taken 518 s a clip."""
STRIKES_TO_REST = 3
LONGEST_REST_SECONDS = 30.0
TIMES_KEPT = 20


class Activity(StrEnum):
    IDLE = "idle"
    BUSY = "busy"
    HELD_BACK = "held_back"
    RESTING = "resting"
    DRAINED = "drained"


@dataclass(frozen=True)
class Chaining:
    links: int
    """The most clips in one chain. Colour and brightness decay with each."""
    size: tuple[int, int]
    """H3 stretches a first frame to its canvas, so a chain stays on generators of one size."""


@dataclass(frozen=True)
class GeneratorSpec:
    name: str
    clip_seconds: float
    takes_prompts: bool = True
    max_in_flight: int = 1
    deadline_seconds: float | None = None
    retries: int = 3
    chaining: Chaining | None = None
    can_cancel: bool = True
    """Whether a job can be given up cheaply."""


class GeneratorState:
    def __init__(self, spec: GeneratorSpec, emit: Emit) -> None:
        self.spec = spec
        self.has_work = spec.takes_prompts
        self.up: bool | None = None
        """None until there is evidence either way."""
        self.drained = False
        """The operator has taken it out of use. Its running jobs finish."""
        self.problem: str | None = None
        self.last_error: str | None = None
        self.rest_until = float("-inf")
        self.last_started = float("-inf")
        self.last_freed = float("-inf")
        self.job_seconds: float | None = None
        """How long a job is expected to hold the generator. A cold job stands in only until there is a warm one."""
        self.fruitless_seconds = 0.0
        """The time that failed jobs have taken since the last clip."""
        self.delivered = 0
        self.cancelled = 0
        self.wasted_seconds = 0.0
        self.failures: Counter[FailureReason] = Counter()
        self.retries: Counter[FailureReason] = Counter()
        self._emit = emit
        self._warm_times: deque[float] = deque(maxlen=TIMES_KEPT)
        self._cold_time: float | None = None
        self.cold = True
        self._strikes = 0
        self._suspects: deque[str] = deque(maxlen=16)
        self._deadlines_missed = 0
        self._last_reason: FailureReason | None = None
        self._last_failed = float("-inf")

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def usable(self) -> bool:
        return self.up is not False and not self.drained

    @property
    def deadline_seconds(self) -> float:
        if self.spec.deadline_seconds is not None:
            return self.spec.deadline_seconds
        if self.cold or self._cold_time is None:
            return max(COLD_DEADLINE_SECONDS, 3 * (self._cold_time or 0))
        slowest = max(self._warm_times, default=self._cold_time)
        measured = max(3 * slowest, slowest + 30)
        # Doubling lets a generator that has really become slower finish a job, and so correct the measurement.
        return min(measured * 2.0 ** min(self._deadlines_missed, 10), max(measured, COLD_DEADLINE_SECONDS))

    @property
    def failing(self) -> bool:
        return self._strikes >= STRIKES_TO_REST

    def slots(self, now: float) -> int:
        """How many jobs it may hold. One at a time tests a generator that keeps failing."""
        if self.drained or not self.has_work or now < self.rest_until:
            return 0
        return 1 if self.failing else self.spec.max_in_flight

    def accepted(self) -> None:
        # A server with a dead engine still accepts jobs, so this only disproves the faults that refuse them.
        if self.up is None or self._last_reason in (FailureReason.CONNECTION, FailureReason.UNAUTHORIZED):
            self.report(None)

    def freed(self, started: float, now: float) -> float:
        """A job has left it. Returns the time to charge that job, so that jobs which overlap share theirs."""
        # A folder's files come when they come, so its idle time counts too.
        since = max(started, self.last_freed) if self.spec.takes_prompts or self.cold else self.last_freed
        self.last_freed = now
        return now - since

    def rendered(self, seconds: float) -> None:
        if self.cold:
            self._cold_time = seconds
        else:
            self._warm_times.append(seconds)
        self.job_seconds = sum(self._warm_times) / len(self._warm_times) if self._warm_times else self._cold_time
        self.cold = False
        self._deadlines_missed = 0
        self.fruitless_seconds = 0

    def proved(self, rendered_at: float) -> None:
        """A clip that it finished at `rendered_at` turned out good."""
        if rendered_at >= self._last_failed:
            self._strikes = 0
            self._suspects.clear()
            self._last_reason = None
            self.report(None)

    def failed(self, failure: JobFailed, prompt: str, now: float) -> None:
        reason = failure.reason
        self._last_reason, self._last_failed = reason, now
        self._deadlines_missed += reason is FailureReason.DEADLINE
        self.cold |= reason in (
            FailureReason.CONNECTION,
            FailureReason.UNAVAILABLE,
            FailureReason.LOST,
            FailureReason.CRASHED,
        )
        # One prompt that fails again and again is evidence against the prompt, and counts once against the generator.
        if not (reason.may_be_the_prompt and prompt in self._suspects):
            self._strikes += 1
            self._suspects.append(prompt)
        self.rest_until = now + min(2.0 ** min(self._strikes - 1, 10), LONGEST_REST_SECONDS)
        if self.failing or not reason.may_be_the_prompt:
            self.report(failure.message)

    def report(self, problem: str | None) -> None:
        """Mark the generator down for this reason, or up."""
        up = problem is None
        self.problem = problem
        if up != self.up:
            self.up = up
            self._emit(GeneratorChanged(self.name, up, problem))
