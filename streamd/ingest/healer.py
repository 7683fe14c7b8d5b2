"""Restarts a generator that keeps failing, says how each try ended, and pages a person when they do not help."""

import asyncio
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from streamd.core.channel import ChannelCore
from streamd.core.events import AlertRaised, Emit, OperatorActed
from streamd.core.pool.job import Job
from streamd.core.values.alerts import Alert, AlertName, OpenAlert
from streamd.core.values.failures import JobFailed
from streamd.core.values.outcomes import Dud, Made, Outcome
from streamd.generators.restarting import Restart, RestartFailed
from streamd.system.clock import Clock
from streamd.system.durations import format_duration
from streamd.system.reports import NEEDS_A_PERSON, Metric, Problem, Reporter, counter

TRIES_BEFORE_PAGING = 3
LONGEST_WAIT_SECONDS = 3600.0
AFTER_A_FAILED_COMMAND_SECONDS = 30.0
"""No server is starting then, so the next try need not wait for one."""
TRIES_SHOWN = 10
_SUBJECT = "restarts of {}"
_DONE = {"reload": "loaded {} again", "restart": "restarted {}"}


@dataclass
class _Try:
    generator: str
    way: str
    time: float
    cause: str
    helped: bool | None = None
    outcome: str | None = None


@dataclass
class _Case:
    restart: Restart
    not_before: float
    open: _Try | None = None
    began: float = float("-inf")
    """Of the last try. Jobs from before it say nothing of how it went."""
    in_vain: int = 0
    last_outcome: str = ""
    due: asyncio.Queue[_Try] = field(default_factory=lambda: asyncio.Queue(1))
    is_running: bool = False


class Healer(Reporter):
    def __init__(self, core: ChannelCore, restarts: Mapping[str, Restart], clock: Clock, emit: Emit) -> None:
        self._generators = core.scheduler.generators
        self._clock = clock
        self._emit = emit
        # A server that starts together with the channel is still loading, and gets the same time as after a restart.
        self._cases = {
            name: _Case(restart, clock.now() + restart.wait_seconds * (restart.way == "restart"))
            for name, restart in restarts.items()
        }
        self._tries: deque[_Try] = deque(maxlen=TRIES_SHOWN)
        self._counts = Counter(dict.fromkeys(restarts, 0))

    def restore(self, alerts: Iterable[OpenAlert]) -> None:
        """A page from the last run stays open until its generator makes a clip."""
        subjects = {alert.subject for alert in alerts}
        for name, case in self._cases.items():
            if _SUBJECT.format(name) in subjects:
                case.in_vain, case.last_outcome = TRIES_BEFORE_PAGING, "its jobs went on failing"

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for case in self._cases.values():
                tasks.create_task(self._carry_out(case))

    def job_ended(self, job: Job, outcome: Outcome) -> None:
        """Call it once core knows. Only a failure starts a restart, so none interrupts a job that may yet succeed."""
        generator, now = job.generator, self._clock.now()
        if not (case := self._cases.get(generator.name)) or case.is_running:
            return
        if isinstance(outcome, Made) and (job.rendered_at or now) > case.began:
            if case.open:
                self._close(case, f"it made a clip {format_duration(now - case.began)} later", helped=True)
            case.in_vain, case.not_before = 0, now
        failure = outcome.failure if isinstance(outcome, Dud) else outcome
        if not isinstance(failure, JobFailed) or job.cancelled or job.started < case.began or now < case.not_before:
            return
        leaks = case.restart.way == "reload" and failure.is_out_of_memory and not generator.drained
        if case.open and (generator.failing or generator.needs_restart or leaks):
            self._close(case, "its jobs went on failing", helped=False)
        if generator.needs_restart or leaks:
            case.open, case.is_running = _Try(generator.name, case.restart.way, self._clock.date(), str(failure)), True
            case.due.put_nowait(case.open)

    def status(self, now: float) -> dict[str, Any]:
        return {"restarts": list(map(asdict, self._tries))}

    def metrics(self, now: float) -> Iterator[Metric]:
        yield counter("generator_restarts", "Times that streamd restarted a generator.", self._counts, "generator")

    def problems(self) -> dict[str, str | None]:
        return {
            _SUBJECT.format(name): f"{case.in_vain} have not helped; after the last, {case.last_outcome}"
            for name, case in self._cases.items()
            if case.in_vain >= TRIES_BEFORE_PAGING and not self._generators[name].drained
        }

    def problems_to_alert(self, now: float) -> Iterator[Problem]:
        for subject, problem in self.problems().items():
            action = "See to it yourself. streamd goes on trying, less and less often."
            yield Problem(subject, f"The {subject} do not help.", f"{problem}.", action, NEEDS_A_PERSON, 0, pages=True)

    async def _carry_out(self, case: _Case) -> None:
        while True:
            each, wait = await case.due.get(), case.restart.wait_seconds
            doubling = 2 ** min(case.in_vain, 12)
            self._tries.append(each)
            self._counts[each.generator] += 1
            self._emit(OperatorActed("streamd", each.way, f"{each.generator}, because {each.cause}"))
            try:
                await case.restart.run()
                self._generators[each.generator].restarted()
            except RestartFailed as error:
                self._close(case, str(error), helped=False)
                wait = min(wait, AFTER_A_FAILED_COMMAND_SECONDS)
            finally:
                case.began, case.is_running = self._clock.now(), False
                case.not_before = case.began + min(wait * doubling, LONGEST_WAIT_SECONDS)

    def _close(self, case: _Case, outcome: str, *, helped: bool) -> None:
        each, case.open = case.open, None
        assert each
        each.helped, each.outcome, case.last_outcome = helped, outcome, outcome
        case.in_vain += not helped
        self._emit(
            OperatorActed("streamd", f"{each.way} {'helped' if helped else 'failed'}", f"{each.generator}: {outcome}")
        )
        if helped or case.in_vain < TRIES_BEFORE_PAGING:  # After that, the page stands for them all.
            done = _DONE[each.way].format(each.generator)
            summary = (
                f"streamd {done}, and {outcome}."
                if helped
                else f"streamd tried to {each.way} {each.generator}, but {outcome}."
            )
            cause, subject = f"The fault was: {each.cause}.", f"{each.way} of {each.generator}"
            self._emit(AlertRaised(Alert(AlertName.GENERATOR_RESTARTED, summary, cause, subject=subject)))
