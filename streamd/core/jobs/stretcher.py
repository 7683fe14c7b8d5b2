"""How much to slow each ambient clip, so that a short supply fills more of the air."""

import math
from collections import deque
from collections.abc import Sequence
from statistics import fmean

from streamd.core.clips import Clip
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.jobs.supply import supply_at, usual_supply
from streamd.core.policy import CurrentPolicy
from streamd.core.pool.job import Job

MOST_STEP = 0.1
"""From one clip to the next."""
LEAST_STRETCH = 1.02
"""Less than this is not worth the in-between frames."""
AIMED_LEAD = 0.75
"""Of the target. Aiming a little under it keeps the generators at work, so that no clip is slower than it must be."""
GAIN, LEAST_FACTOR, MOST_FACTOR = 0.25, 0.95, 1.12
"""The stretch that just closes the gap is corrected by GAIN times the lead's shortfall, within these factors."""
BUSY_LOAD, FULL_LOAD = 0.8, 0.92
"""The share of the workers' time that preparing takes. Stretch stops rising at the first, and falls at the second."""
CLIPS_KEPT = 20


class Stretcher:
    def __init__(self, scheduler: Scheduler, policy: CurrentPolicy) -> None:
        self._current = 1.0
        self._scheduler = scheduler
        self._policy = policy
        self._load = 0.0
        self._recent: deque[float | None] = deque(maxlen=CLIPS_KEPT)
        """The stretch of the last clips. None stands for one that had to be left alone."""

    @property
    def most(self) -> float:
        return self._policy().max_stretch

    @property
    def current(self) -> float:
        return min(self._current, self.most)

    @property
    def stretchable_part(self) -> float:
        """Of the last clips, those that did not have to be left alone."""
        return fmean(stretch is not None for stretch in self._recent) if self._recent else 1

    @property
    def mean(self) -> float:
        return fmean(stretch or 1 for stretch in self._recent) if self._recent and self.most > 1 else 1

    @property
    def limited_by_preparing(self) -> bool:
        return self._load > BUSY_LOAD and self.current < self.most

    @property
    def reachable(self) -> float:
        """The most that slow motion can multiply the supply by, as things are."""
        if self.most == 1:
            return 1
        ceiling = self.current if self.limited_by_preparing else self.most
        return 1 + (ceiling - 1) * self.stretchable_part

    def restore(self, clips: Sequence[Clip]) -> None:
        """Go on from the stretch of the stored clips, which are oldest first."""
        self._recent.extend(clip.stretch for clip in clips[-CLIPS_KEPT:] if clip.stretch > 1)
        self._current = next(filter(None, reversed(self._recent)), 1)

    def choose(self, job: Job, lead_share: float, *, has_speech: bool) -> float:
        """The stretch for the job's clip. `lead_share` is the lead over the target."""
        if not job.generator.spec.takes_prompts:
            return 1
        if has_speech or job.order.prompt.id:
            self._recent.append(None)
            return 1
        supply, wanted = supply_at(self._scheduler, math.inf), 1.0  # Slow motion comes before a smaller size.
        if job.generator.times.supply is None:  # A cold job says too little.
            wanted = self.current
        elif supply and supply < 1:
            wanted = min(max(1 + GAIN * (AIMED_LEAD - lead_share), LEAST_FACTOR), MOST_FACTOR) / supply
        if self._load > BUSY_LOAD:
            wanted = min(wanted, self.current - (MOST_STEP if self._load > FULL_LOAD else 0))
        stepped = min(max(wanted, self.current - MOST_STEP), self.current + MOST_STEP)
        self._current = max(1, min(stepped, self.most))
        self._recent.append(stretch := self.current if self.current >= LEAST_STRETCH else 1)
        return stretch

    def prepared(self, job: Job, generated_seconds: float, preparing_seconds: float) -> None:
        if job.generator.spec.takes_prompts and not job.order.prompt.id:
            needed = max(supply_at(self._scheduler, math.inf) or 0, 1 / self.current)
            workers, supply = self._scheduler.prepare_workers, min(usual_supply(self._scheduler) or 0, needed, 1)
            self._load = (self._load + preparing_seconds * supply / generated_seconds / workers) / 2
