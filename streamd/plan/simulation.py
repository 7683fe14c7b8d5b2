"""The daemon's own decisions on a simulated clock, with models in place of the generators and of preparing."""

import heapq
import itertools
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

from streamd.core.air.director import Slot
from streamd.core.air.timeline import COMMIT_AHEAD_SECONDS
from streamd.core.channel import ChannelCore
from streamd.core.clips import Clip
from streamd.core.events import Bus, FirstFrameDue
from streamd.core.jobs.failures import FailureReason, JobFailed
from streamd.core.jobs.generator_state import GeneratorSpec
from streamd.core.jobs.job import Job, JobStage
from streamd.core.policy import Policy
from streamd.core.prompts.latency import Latency
from streamd.core.prompts.requested import PromptState, RequestedPrompt
from streamd.prompts.ambient import BUILT_IN, AmbientPrompts

FPS = 24
JobOutcome = Callable[[Job, float], tuple[float, FailureReason | None]]
"""From a job and the time: the seconds that it takes, and what it then fails with, if it does."""


@dataclass(frozen=True)
class SimulatedGenerator:
    spec: GeneratorSpec
    behave: JobOutcome


class Simulation:
    """Each clip counts as one byte, so the policy's `rerun_bytes` is a number of clips."""

    def __init__(
        self,
        models: Sequence[SimulatedGenerator],
        policy: Policy,
        *,
        prepare_seconds: float = 0,
        prepare_workers: int = 1,
        prompts: Sequence[str] = BUILT_IN,
        seed: int = 0,
    ) -> None:
        self.now = 0.0
        self.cancel_seconds = 0.0
        self.gpu_seconds = 0.0
        self.lead_integral = 0.0
        self.bus, random = Bus(), Random(seed)
        self.core = ChannelCore(
            [model.spec for model in models],
            policy,
            fps=FPS,
            prepare_workers=prepare_workers,
            next_ambient=AmbientPrompts(prompts, random).next,
            random=random,
            bus=self.bus,
        )
        self.bus.listen(Latency(self.core.prompts, self.bus.emit).on_event)
        self._behaviours = {model.spec.name: model.behave for model in models}
        self._prepare_seconds = prepare_seconds
        self._idle_workers = prepare_workers
        self._to_prepare: deque[Job] = deque()
        self._agenda: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()
        self.after(0, self._air)

    def run(self, seconds: float) -> "Simulation":
        end, agenda, decide = self.now + seconds, self._agenda, self.core.dispatcher.decide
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
        """A requested prompt, or None if the queue is full."""
        queue = self.core.prompts
        if not queue.has_room(operator=operator):
            return None
        voters = set(map(str, range(votes)))
        queue.add(prompt := RequestedPrompt(str(next(self._order)), text, self.now, operator=operator, voters=voters))
        queue.move(prompt, PromptState.QUEUED)
        self.after(0, lambda: None)
        return prompt

    def _air(self) -> Slot:
        slot = self.core.next_slot(_always_loaded)
        if slot.clip and slot.first_frame_of:
            self.bus.emit(FirstFrameDue(slot.clip, self.now + COMMIT_AHEAD_SECONDS))
        self.lead_integral += self.core.buffer.lead_seconds * slot.frames / FPS
        self.after(slot.frames / FPS, self._air)
        return slot

    def _start(self, job: Job) -> None:
        seconds, reason = self._behaviours[job.generator.name](job, self.now)
        if reason is not FailureReason.CONNECTION:
            self.core.scheduler.accepted(job)
        if seconds > job.deadline_seconds:
            seconds, reason = job.deadline_seconds, FailureReason.DEADLINE
        self.after(seconds, partial(self._end, job, reason))

    def _end(self, job: Job, reason: FailureReason | None) -> None:
        scheduler = self.core.scheduler
        if job not in scheduler.jobs_of(job.generator):
            return
        self.gpu_seconds += self.now - job.started
        if job.cancelled:
            scheduler.cancelled(job, self.now)
        elif reason:
            scheduler.failed(job, JobFailed(reason, f"simulated {reason}"), self.now)
        else:
            scheduler.advance(job, JobStage.WAITING, self.now)
            self._to_prepare.append(job)
            self._prepare_next()

    def _prepare_next(self) -> None:
        if self._idle_workers and self._to_prepare:
            self._idle_workers -= 1
            self.core.scheduler.advance(job := self._to_prepare.popleft(), JobStage.PREPARING, self.now)
            self.after(self._prepare_seconds, partial(self._prepared, job))

    def _prepared(self, job: Job) -> None:
        prompt, link, spec = job.order.prompt, job.order.link, job.generator.spec
        frames, follows = round(spec.clip_seconds * FPS), link.follows if link else None
        clip = Clip(job.id, prompt.text, frames, FPS, 1, spec.name, follows=follows, prompt_id=prompt.id)
        self.core.buffer.add(clip)
        self.core.scheduler.prepared(job, clip.seconds, self.now, last_frame=b"simulated")
        self._idle_workers += 1
        self._prepare_next()


def _always_loaded(clip: Clip, gop: int) -> bool:
    return True
