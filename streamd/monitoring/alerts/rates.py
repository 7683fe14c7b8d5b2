"""The problems that go by a span of time: too many retries, and prompts that wait too long."""

from collections import Counter, deque
from collections.abc import Iterator
from statistics import fmean

from streamd.core.events import AttemptFailed, Event, JobDelivered, PromptOnAir
from streamd.system.clock import Clock
from streamd.system.durations import format_duration
from streamd.system.reports import Problem, Reporter

MOST_KEPT = 2000
RETRY_SPAN, LEAST_RETRIES, CLIPS_A_RETRY = 600, 10, 4
WAIT_SPAN, SPARE_WAIT_SECONDS, JOBS_OF_WAIT = 1800, 60, 3


class Rates(Reporter):
    """The figures are those of the rules in config/alerts.yml."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._retries: deque[tuple[float, str]] = deque(maxlen=MOST_KEPT)
        self._jobs: deque[tuple[float, str, float]] = deque(maxlen=MOST_KEPT)
        self._waits: deque[tuple[float, float]] = deque(maxlen=MOST_KEPT)

    def on_event(self, event: Event) -> None:
        match event:
            case AttemptFailed(generator, _, True):
                self._retries.append((self._clock.now(), generator))
            case JobDelivered(generator, seconds):
                self._jobs.append((self._clock.now(), generator, seconds))
            case PromptOnAir(_, seconds):
                self._waits.append((self._clock.now(), seconds))

    def problems_to_alert(self, now: float) -> Iterator[Problem]:
        for name, retries in Counter(name for at, name in self._retries if at > now - RETRY_SPAN).items():
            clips = sum(at > now - RETRY_SPAN and other == name for at, other, _ in self._jobs)
            if retries >= LEAST_RETRIES and clips < CLIPS_A_RETRY * retries:
                summary, cause = f"Many jobs on {name} fail and are retried.", f"{retries} did in ten minutes."
                yield Problem(f"retries on {name}", summary, cause, "Check that server's log.", "retry_storm", 120)
        waits = [seconds for at, seconds in self._waits if at > now - WAIT_SPAN]
        jobs = [seconds for at, _, seconds in self._jobs if at > now - WAIT_SPAN] if waits else []
        if jobs and (wait := fmean(waits)) > SPARE_WAIT_SECONDS + JOBS_OF_WAIT * fmean(jobs):
            cause, action = f"They wait {format_duration(wait)} on average.", "Lower queue_limit, or add servers."
            yield Problem("latency", "Prompts wait unusually long to air.", cause, action, "latency_high", 600)
