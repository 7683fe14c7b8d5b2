"""The daemon's own decisions on a simulated clock, with model generators and a model preparer."""

import heapq
import itertools
from collections import deque
from dataclasses import dataclass, replace
from functools import partial
from random import Random

from streamd.core.buffer import Buffer
from streamd.core.clips import Clip
from streamd.core.director import Director
from streamd.core.failures import JobFailed, Reason
from streamd.core.health import GeneratorSpec
from streamd.core.jobs import Stage
from streamd.core.scheduler import Scheduler
from streamd.prompts.ambient import BUILT_IN, AmbientPrompts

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
    def __init__(self, models, target=30, *, prepare_seconds=0.0, prompts=BUILT_IN, rerun_bytes=10, seed=0):
        self.now = 0.0
        self.events, self.slots, self.started, self.leads, self.made = [], [], [], [], []
        self.models = {model.name: model for model in models}
        self.buffer = Buffer(rerun_bytes, self.events.append)
        self.director = Director(self.buffer, FPS, self.events.append)
        random = Random(seed)
        self.scheduler = Scheduler(
            [model.spec for model in models],
            target_seconds=target,
            prepare_workers=1,
            next_ambient=AmbientPrompts(prompts, random).next,
            random=random,
            emit=self.events.append,
        )
        self._prepare_seconds = prepare_seconds
        self._to_prepare = deque()
        self._agenda, self._order = [], itertools.count()
        self._after(0, self._air)

    def run(self, seconds):
        end = self.now + seconds
        while self._agenda[0][0] <= end:
            self.now, _, action = heapq.heappop(self._agenda)
            action()
            for job in self.scheduler.start_jobs(self.now, self.buffer.lead_seconds):
                self._start(job)
        self.now = end
        return self

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def _after(self, seconds, action):
        heapq.heappush(self._agenda, (self.now + seconds, next(self._order), action))

    def _air(self):
        self.slots.append(self.director.next(lambda clip, gop: True))
        self.leads.append(self.buffer.lead_seconds)
        self._after(self.slots[-1].frames / FPS, self._air)

    def _start(self, job):
        self.started.append(job)
        seconds, reason = self.models[job.generator.name].behave(job, self.now)
        if reason is not Reason.CONNECTION:
            self.scheduler.accepted(job)
        if seconds > job.deadline_seconds:
            seconds, reason = job.deadline_seconds, Reason.DEADLINE
        self._after(seconds, partial(self._fail, job, reason) if reason else partial(self._deliver, job))

    def _fail(self, job, reason):
        self.scheduler.failed(job, JobFailed(reason, f"simulated {reason}"), self.now)

    def _deliver(self, job):
        self.scheduler.advance(job, Stage.WAITING, self.now)
        self._to_prepare.append(job)
        if len(self._to_prepare) == 1:
            self._prepare_next()

    def _prepare_next(self):
        self.scheduler.advance(self._to_prepare[0], Stage.PREPARING, self.now)
        self._after(self._prepare_seconds, self._prepared)

    def _prepared(self):
        job = self._to_prepare.popleft()
        clip = Clip(job.id, job.order.prompt.text, self.models[job.generator.name].frames, FPS, 1, job.generator.name)
        clip = replace(clip, follows=job.order.link.follows if job.order.link else None)
        self.made.append(clip)
        self.buffer.add(clip)
        self.scheduler.prepared(job, self.now, last_frame=b"png")
        if self._to_prepare:
            self._prepare_next()
