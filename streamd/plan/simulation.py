"""The daemon's own decisions on a simulated clock, with models in place of the generators and of preparing."""

import heapq
import itertools
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

from streamd.core.air.timeline import COMMIT_AHEAD_SECONDS
from streamd.core.channel import ChannelCore
from streamd.core.clips import Clip
from streamd.core.events import Emit, Event
from streamd.core.policy import Policy
from streamd.core.pool.job import Job
from streamd.core.stages import JobStage
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.outcomes import Made
from streamd.core.values.requested import RequestedPrompt
from streamd.core.values.shows import ShowSource
from streamd.core.values.slot import Slot
from streamd.core.values.spec import GeneratorSpec
from streamd.h3.rules import FPS
from streamd.prompts.ambient import AmbientPrompts
from streamd.settings.ambient_list import BUILT_IN_PROMPTS

RERUN_CLIPS = 400
STRETCH_COST = 2.5
"""The time to prepare a slowed second over that for an ordinary one. `bench motion` measures it."""
JobOutcome = Callable[[Job, float], tuple[float, FailureReason | None]]
"""From a job and the time: the seconds that it takes, and what it then fails with, if it does."""


@dataclass(frozen=True)
class SimulatedGenerator:
    spec: GeneratorSpec
    outcome: JobOutcome


class Simulation:
    """Each clip counts as one byte, so the policy's `rerun_bytes` is a number of clips."""

    def __init__(
        self,
        models: Sequence[SimulatedGenerator],
        policy: Policy,
        *,
        prepare_seconds: float = 0,
        prepare_workers: int = 1,
        prompts: Sequence[str] = BUILT_IN_PROMPTS,
        cancel_seconds: float = 0,
        seed: int = 0,
        shows: ShowSource | None = None,
    ) -> None:
        self.now = 0.0
        self.policy = policy
        self.cancel_seconds = cancel_seconds
        self.gpu_seconds = 0.0
        self.lead_integral = 0.0
        self.observers: list[Emit] = []
        """Unlike on the daemon's bus, one that raises ends the simulation."""
        random = Random(seed)
        self.core = ChannelCore(
            [model.spec for model in models],
            lambda: self.policy,
            fps=FPS,
            prepare_workers=prepare_workers,
            next_ambient=AmbientPrompts(prompts, random).next,
            random=random,
            emit=self._emit,
            shows=shows,
        )
        self._generating: dict[Job, tuple[float, JobFailed | None]] = {}
        """With the seconds that each takes, and what it fails with."""
        self._outcomes = {model.spec.name: model.outcome for model in models}
        self._prepare_seconds = prepare_seconds
        self._idle_workers = prepare_workers
        self._to_prepare: deque[Job] = deque()
        self._agenda: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()
        self.after(0, self._air)

    def run(self, seconds: float) -> "Simulation":
        end, agenda, decide = self.now + seconds, self._agenda, self.core.decide_jobs
        while agenda[0][0] <= end:
            self.now, _, action = heapq.heappop(agenda)
            action()
            decisions = decide(self.now)
            for job in decisions.start:
                self._start(job)
            for job in decisions.cancel:
                self.after(self.cancel_seconds, partial(self._end, job, None))
        self.now = end
        return self

    def after(self, seconds: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._agenda, (self.now + seconds, next(self._order), action))

    def ask(self, text: str = "wish", *, operator: bool = False, votes: int = 1) -> RequestedPrompt | None:
        """A requested prompt, or None if the queue is full or the budget is spent."""
        if not self.core.prompts.has_room(operator=operator) or (
            not operator and self.core.dispatcher.prompts_open_in()
        ):
            return None
        voters = set(map(str, range(votes)))
        prompt = RequestedPrompt(str(next(self._order)), text, self.now, operator=operator, voters=voters)
        self.core.add_prompt(prompt)
        self.core.prompts.admit(prompt, None)
        self.after(0, lambda: None)
        return prompt

    def _emit(self, event: Event) -> None:
        for observer in self.observers:
            observer(event)

    def _air(self) -> Slot:
        slot, air_time = self.core.next_slot(_always_loaded), self.now + COMMIT_AHEAD_SECONDS
        self.core.slot_committed(slot, air_time, date=air_time)
        self.lead_integral += self.core.buffer.lead_seconds * slot.frames / FPS
        self.after(slot.frames / FPS, self._air)
        return slot

    def _start(self, job: Job) -> None:
        seconds, reason = self._outcomes[job.generator.name](job, self.now)
        failure = JobFailed(reason, f"simulated {reason}") if reason else None
        if reason is not FailureReason.CONNECTION:
            self.core.jobs.accepted(job)
        if seconds > job.deadline_seconds:
            seconds, failure = job.deadline_seconds, job.deadline_failure
        if job.generator.spec.can_pause:
            for other in self._beside(job):
                self.core.jobs.paused(other, self.now)
        self._generating[job] = seconds, failure
        self._go_on(job)

    def _beside(self, job: Job) -> list[Job]:
        return [other for other in self._generating if other.generator is job.generator]

    def _go_on(self, job: Job) -> None:
        seconds, failure = self._generating[job]
        self.after(
            seconds - job.busy_seconds(self.now), partial(self._end_unless_paused, job, job.earlier_pauses, failure)
        )

    def _end_unless_paused(self, job: Job, earlier_pauses: float | None, failure: JobFailed | None) -> None:
        if not job.is_paused and job.earlier_pauses == earlier_pauses:
            self._end(job, failure)

    def _end(self, job: Job, failure: JobFailed | None) -> None:
        if not self._generating.pop(job, None):
            return
        self.gpu_seconds += job.busy_seconds(self.now)
        for other in (other for other in self._beside(job) if other.is_paused):
            self.core.jobs.resumed(other, self.now)
            self._go_on(other)
        if failure or job.cancelled:
            self.core.jobs.finish(job, failure or job.deadline_failure, self.now)
        else:
            self.core.jobs.reached(job, JobStage.AWAITING_WORKER, self.now)
            self._to_prepare.append(job)
            self._prepare_next()

    def _prepare_next(self) -> None:
        if self._idle_workers and self._to_prepare:
            self._idle_workers -= 1
            self.core.jobs.reached(job := self._to_prepare.popleft(), JobStage.PREPARING, self.now)
            stretch = self.core.jobs.choose_stretch(job, has_speech=bool((plan := job.order.prompt.plan) and plan.line))
            cost = 1 if stretch == 1 else STRETCH_COST * stretch
            self.after(self._prepare_seconds * cost, partial(self._prepared, job, stretch))

    def _prepared(self, job: Job, stretch: float) -> None:
        frames = round(job.generator.spec.clip_seconds * stretch * FPS)
        clip = job.clip(job.order.prompt.text, frames, FPS, size_bytes=1, stretch=stretch, date=self.now)
        self.core.jobs.finish(job, Made(clip, b"simulated"), self.now)
        self._idle_workers += 1
        self._prepare_next()


def _always_loaded(clip: Clip, gop: int) -> bool:
    return True
