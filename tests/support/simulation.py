"""The daemon's own decisions on a simulated clock, with model generators and a model preparer."""

import heapq
import itertools
from collections import deque
from dataclasses import dataclass
from functools import partial
from random import Random

from streamd.config import PromptSettings
from streamd.core.buffer import Buffer
from streamd.core.clips import Clip
from streamd.core.director import Director
from streamd.core.dispatcher import Dispatcher
from streamd.core.events import Bus
from streamd.core.failures import JobFailed, Reason
from streamd.core.health import GeneratorSpec
from streamd.core.jobs import Stage
from streamd.core.prompt_queue import PromptQueue
from streamd.core.requested import Requested, State
from streamd.core.scheduler import Scheduler
from streamd.core.timeline import COMMIT_AHEAD_SECONDS
from streamd.prompts.ambient import BUILT_IN, AmbientPrompts

SETTINGS = PromptSettings()
FPS = 24
FOREVER = float("inf")


@dataclass
class Model:
    """`behave(job, now)` gives the seconds that a job takes and the Reason that it then fails with, if any."""

    name: str
    behave: object
    frames: int = 124
    options: dict | None = None

    @property
    def spec(self):
        return GeneratorSpec(self.name, self.frames / FPS, **(self.options or {}))


def steady(name, seconds, frames=124, **options):
    return Model(name, lambda job, now: (seconds, None), frames, options)


class Simulation:
    def __init__(
        self, models, target=30, *, prepare_seconds=0.0, prompts=BUILT_IN, rerun_bytes=10, seed=0, cutting=True
    ):
        """Without `cutting`, requested clips pass ambient ones but wait for the running job and the playing clip."""
        self.cancel_seconds = 0
        self.now = 0.0
        self.events, self.slots, self.started, self.leads, self.made = [], [], [], [], []
        self.models = {model.name: model for model in models}
        bus, random = Bus(), Random(seed)
        self.buffer = Buffer(rerun_bytes, bus.emit)
        self.director = Director(self.buffer, FPS, bus.emit, SETTINGS.cut_after_seconds if cutting else None)
        self.scheduler = Scheduler(
            [model.spec for model in models],
            target_seconds=target,
            prepare_workers=1,
            next_ambient=AmbientPrompts(prompts, random).next,
            random=random,
            emit=bus.emit,
        )
        self.prompts = PromptQueue(SETTINGS.queue_limit, bus.emit)
        self.dispatcher = Dispatcher(self.prompts, self.scheduler, self.buffer, self.director, may_cancel=cutting)
        bus.listen(self.events.append, self.prompts.on_event, self.dispatcher.on_event)
        self._prepare_seconds = prepare_seconds
        self._to_prepare = deque()
        self._agenda, self._order = [], itertools.count()
        self.after(0, self._air)

    def run(self, seconds):
        end = self.now + seconds
        while self._agenda[0][0] <= end:
            self.now, _, action = heapq.heappop(self._agenda)
            action()
            decisions = self.dispatcher.decide(self.now)
            for job in decisions.start:
                self._start(job)
            for job in decisions.cancel:
                self.after(self.cancel_seconds, partial(self._end, job, None))
        self.now = end
        return self

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def ask(self, text="wish", *, operator=False, votes=1):
        """A requested prompt, or None if the queue is full."""
        if not self.prompts.has_room(operator=operator):
            return None
        prompt = Requested(str(next(self._order)), text, self.now, operator=operator, voters=set(range(votes)))
        self.prompts.add(prompt)
        self.prompts.move(prompt, State.QUEUED)
        self.after(0, lambda: None)
        return prompt

    def after(self, seconds, action):
        heapq.heappush(self._agenda, (self.now + seconds, next(self._order), action))

    def _air(self):
        self.slots.append(slot := self.director.next(lambda clip, gop: True))
        if slot.premiere_of:
            self.prompts.get(slot.premiere_of).air_time = self.now + COMMIT_AHEAD_SECONDS
        self.leads.append(self.buffer.lead_seconds)
        self.after(slot.frames / FPS, self._air)

    def _start(self, job):
        self.started.append(job)
        seconds, reason = self.models[job.generator.name].behave(job, self.now)
        if reason is not Reason.CONNECTION:
            self.scheduler.accepted(job)
        if seconds > job.deadline_seconds:
            seconds, reason = job.deadline_seconds, Reason.DEADLINE
        self.after(seconds, partial(self._end, job, reason))

    def _end(self, job, reason):
        if job not in self.scheduler.jobs_of(job.generator):
            return
        if job.cancelled:
            self.scheduler.cancelled(job, self.now)
        elif reason:
            self.scheduler.failed(job, JobFailed(reason, f"simulated {reason}"), self.now)
        else:
            self.scheduler.advance(job, Stage.WAITING, self.now)
            self._to_prepare.append(job)
            if len(self._to_prepare) == 1:
                self._prepare_next()

    def _prepare_next(self):
        self.scheduler.advance(self._to_prepare[0], Stage.PREPARING, self.now)
        self.after(self._prepare_seconds, self._prepared)

    def _prepared(self):
        job = self._to_prepare.popleft()
        prompt, link, name = job.order.prompt, job.order.link, job.generator.name
        clip = Clip(
            job.id,
            prompt.text,
            self.models[name].frames,
            FPS,
            1,
            name,
            follows=link and link.follows,
            prompt_id=prompt.id,
        )
        self.made.append(clip)
        self.buffer.add(clip)
        self.scheduler.prepared(job, self.now, last_frame=b"png")
        if self._to_prepare:
            self._prepare_next()
