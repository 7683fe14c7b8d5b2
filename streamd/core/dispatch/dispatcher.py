"""When requested prompts start, on which generator, and which ambient job is cancelled for them.

They wait in the queue, where votes still count, until their clip would be ready just as the requested ones before it
end. Then they take the generator that is quickest. Its ambient job is paused if it can be, or else cancelled if the
lead can pay for the lost work. Each takes the largest size that is on air in time.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace

from streamd.core.air.air import Air
from streamd.core.dispatch.demand import Demands
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.jobs.supply import presumed_supply
from streamd.core.policy import CurrentPolicy
from streamd.core.pool.generator_state import GeneratorState
from streamd.core.pool.job import CANCEL_SECONDS, TO_AIR_SECONDS, Decisions, Job, Order
from streamd.core.pool.ladder import Rung
from streamd.core.prompts.queue import PromptQueue
from streamd.core.review.pending import PendingClips
from streamd.core.values.requested import PromptState, RequestedPrompt
from streamd.media.size import Size

MOST_LANDING_SECONDS = 2.0
EARLY_SECONDS = 1.5
"""A job starts this much before it must, so that ordinary jitter leaves no flash of another clip in between."""
FREE_PAUSE_SECONDS, PAUSE_A_SECOND = 60.0, 3.0
"""An ambient job may be paused for so long, and so much more for each second that it has run. So it always ends."""


@dataclass(frozen=True)
class _Way:
    """One way to get a clip made: on `generator` after `wait`, perhaps by cancelling `to_cancel`."""

    generator: GeneratorState
    rung: Rung
    wait: float
    job_seconds: float
    to_cancel: Job | None = None
    until_checkpoint: float = 0
    """Once it has started."""
    airs_early: bool = True

    @property
    def finish_in(self) -> float:
        """Until its clip can begin to air."""
        return self.wait + self.until_checkpoint + max(0, self.job_seconds - self.airs_early * self.rung.head_start)


class Dispatcher:
    def __init__(
        self,
        queue: PromptQueue,
        scheduler: Scheduler,
        air: Air,
        pending: PendingClips,
        policy: CurrentPolicy,
    ) -> None:
        self.demands = Demands(air, scheduler)
        self._buffer, self._director, self._pacer, self._schedule = air.buffer, air.director, air.pacer, air.schedule
        self._pending = pending
        self._policy = policy
        self._queue = queue
        self._scheduler = scheduler
        self._orders: dict[str, Order] = {}

    def decide(self, now: float, target_seconds: float) -> Decisions:
        """Requested jobs first, then ambient ones. Call it after every change, and at least once a second."""
        self._scheduler.note_hangs(now)
        if self._scheduler.budget.prices:
            self._scheduler.funding.tick(now, lambda generator: presumed_supply(generator, self._scheduler, now))
        started: list[Job] = []
        if self._pending.is_full:
            return Decisions(started, self._scheduler.take_cancellations())
        kept_free = self._place_requests(started, now) if self._queue.open else ()
        if self._schedule.has_shows:
            self._scheduler.reissue_doubtful(now)
        for demand in self.demands.in_order(target_seconds):
            if self._pending.waiting:
                demand = demand._replace(lead_seconds=demand.lead_seconds + self._pending.seconds_of(demand.show))
            started += (jobs := self._scheduler.start_jobs(now, demand, kept_free))
            if jobs and demand.show != self._schedule.due and self._buffer.lead_seconds < target_seconds:
                self._schedule.expect_shortfall(now)
        return Decisions(started, self._scheduler.take_cancellations())

    def _place_requests(self, started: list[Job], now: float) -> set[GeneratorState]:
        """Adds to `started`, and returns the generators that are to be kept free for a request."""
        kept_free = set[GeneratorState]()
        self._orders = {key: order for key, order in self._orders.items() if key in self._queue.open}
        self._queue.expire(self.estimates, now)
        booked = self._booked_seconds(now)
        for prompt in self._queue.in_order():
            if prompt.expanding:
                continue
            if not (open_ways := self._ways(now, kept_free)):
                started += self._probe_with(prompt, now)
                break
            show = self._schedule.due_in(max(booked, min(way.finish_in for way in open_ways)))
            order = self._order_for(prompt, show)
            ways = [way for way in open_ways if self._scheduler.scenes.suits(order, way.generator, now)]
            if not ways:
                continue
            if order.prompt.has_speech:
                ways = [replace(way, airs_early=False) for way in ways]
            # Money is spent only if it gets the clip on air sooner.
            in_time = booked - TO_AIR_SECONDS - EARLY_SECONDS
            way = min(ways, key=lambda w: (max(w.finish_in, in_time), bool(w.generator.spec.price), w.finish_in))
            way = self._largest_in_time(way, ways, prompt, booked, now)
            too_early_by = booked - (way.finish_in + TO_AIR_SECONDS + EARLY_SECONDS)
            if way.rung.times.job_seconds is None:
                too_early_by = 0  # Nobody knows how long it would wait behind an ambient job.
            if too_early_by > (0 if way.generator.spec.can_pause else way.job_seconds):
                break  # There is time for ambient work first.
            if too_early_by <= 0 and way.wait == 0:
                self._queue.start(prompt, now)
                started.append(self._scheduler.start(order, way.generator, way.rung, now))
            else:
                kept_free.add(way.generator)
                if too_early_by <= 0 and way.to_cancel and not way.to_cancel.cancelled:
                    self._scheduler.cancel(way.to_cancel)
            booked = max(booked, way.finish_in + TO_AIR_SECONDS) + way.generator.times.clip_seconds
        return kept_free

    def _largest_in_time(
        self, quickest: _Way, ways: Sequence[_Way], prompt: RequestedPrompt, booked: float, now: float
    ) -> _Way:
        """Of the ways that are as free as the `quickest`. They are given at their smallest sizes."""
        if not self._scheduler.has_sizes:
            return quickest
        left = self._policy().wait_seconds - (now - prompt.received)
        sized = (
            replace(way, rung=rung, job_seconds=seconds)
            for way in ways
            if bool(way.generator.spec.price) == bool(quickest.generator.spec.price)
            for rung in way.generator.ladder.usable
            if (seconds := rung.times.job_seconds) is not None
        )
        in_time = [
            way
            for way in sized
            if max(booked, self._director.next_chance_after(way.finish_in + TO_AIR_SECONDS)) <= left
            and self._scheduler.funding.may_start(way.generator, way.rung, requested=True)
        ]
        return min(in_time, key=lambda way: (-way.rung.size.area, way.finish_in), default=quickest)

    def _order_for(self, prompt: RequestedPrompt, show: str | None) -> Order:
        """It keeps the failures of the prompt's earlier jobs."""
        wanted = prompt.as_ordered(show)
        order = self._orders[prompt.id] = replace(self._orders.get(prompt.id) or Order(wanted), prompt=wanted)
        return order

    def _probe_with(self, prompt: RequestedPrompt, now: float) -> list[Job]:
        """While every generator is down, the first prompt is the probe, so that it is the first clip afterwards."""
        if any(generator.usable for generator in self._scheduler.prompted):
            return []
        order = self._order_for(prompt, self._schedule.due)
        for generator in (each for each in self._scheduler.prompted if self._scheduler.is_due_a_probe(each, now)):
            # A prompt that the generator has accepted and failed on may be what brings it down.
            is_fair = generator.refuses_jobs or generator.name not in order.failed_on
            is_outage = generator.last_reason and generator.last_reason.is_an_outage
            if is_outage and is_fair and self._scheduler.scenes.suits(replace(order, not_before=now), generator, now):
                self._queue.start(prompt, now)
                return [self._scheduler.start(order, generator, generator.ladder.smallest, now)]
        return []

    def estimates(self, now: float, most_queued: int | None = None) -> dict[str, float]:
        """Seconds until each prompt airs, if nothing passes it. None rests on an untimed or late job."""
        found: dict[str, float] = {}
        if self._director.slate_is_forced:
            return found
        booked = 0.0

        def start(ready_in: float) -> float:
            """Straight after the requested clip before it, or else at the next chance."""
            return booked if booked and booked >= ready_in else max(booked, self._director.next_chance_after(ready_in))

        for cursor in self._buffer.fresh.readable_requested():
            found[str(cursor.clip.prompt_id)] = booked = start(0)
            booked += cursor.seconds_left
        if self._pending.wait_is_unknown:
            return found
        for ready_in, job in self._requested_jobs(now):
            if job.is_in_doubt(now):
                continue
            booked = start(ready_in)
            if job.rung.times.job_seconds is not None and job.order.prompt.id:
                found[job.order.prompt.id] = booked
            booked += job.generator.times.clip_seconds
        queued = self._queue.in_order()[:most_queued]
        ways = [way for way in self._ways(now, set()) if self._can_be_timed(way, now)] if queued else []
        finishes = sorted((way.finish_in, index) for index, way in enumerate(ways))
        for ahead, prompt in enumerate(queued if ways else ()):
            if self._scheduler.funding.prompts_open_in(ahead):
                break
            finish_in, index = finishes[0]
            way = replace(ways[index], wait=ways[index].wait + finish_in - ways[index].finish_in)
            way = replace(way, airs_early=not prompt.as_ordered(self._schedule.due).has_speech)
            way = self._largest_in_time(way, [way], prompt, booked, now)
            finish_in, times = way.finish_in, way.generator.times
            found[prompt.id] = booked = start(finish_in + TO_AIR_SECONDS)
            heapq.heapreplace(finishes, (finish_in + (times.charged_seconds or ways[index].job_seconds), index))
            booked += times.clip_seconds
        return found

    def prompts_open_in(self) -> float:
        """The seconds until the budget covers one more prompt."""
        if not self._scheduler.budget.prices:
            return 0
        return self._scheduler.funding.prompts_open_in(len(self._queue.having(PromptState.QUEUED)))

    def is_landing(self, now: float) -> bool:
        """Whether a requested clip is expected while an ambient one that started now would be protected from a cut."""
        if not (self._queue.open and (protected := self._policy().cut_after_seconds)):
            return False
        soon = min(protected, MOST_LANDING_SECONDS)
        return any(self._lands_within(soon, job, now) for _, job in self._requested_jobs(now))

    def adopt(
        self, job_id: str, order: Order, generator_name: str, size: Size | None, seed: int, now: float
    ) -> Job | None:
        """Take over a job of an earlier run, unless its generator or its prompt has gone, or its place is filled."""
        generator, prompt = self._scheduler.generators.get(generator_name), self._queue.get(order.prompt.id)
        is_wanted = prompt.state is PromptState.QUEUED if prompt else not order.prompt.id
        if not (generator and generator.spec.takes_prompts and is_wanted):
            return None
        if prompt:
            self._queue.start(prompt, now)
        own = self._order_for(prompt, order.prompt.show) if prompt else self._scheduler.scenes.adopt(order)
        return self._scheduler.adopt(job_id, own, generator, size, seed, now) if own else None

    def lacks_money(self) -> bool:
        """For a requested prompt."""
        working = [g for g in self._scheduler.generators.values() if g.spec.takes_prompts and g.usable]
        return not any(self._scheduler.funding.may_start(g, requested=True) for g in working) or bool(
            self.prompts_open_in()
        )

    def _requested_jobs(self, now: float) -> list[tuple[float, Job]]:
        """Those whose clips are not yet in the buffer, soonest first, with the seconds until they could air."""
        generating = {prompt.id for prompt in self._queue.having(PromptState.GENERATING) if not prompt.is_trial}
        jobs = (job for job in self._scheduler.jobs if job.order.prompt.id in generating)
        return sorted(((self._playable_in(job, now) + TO_AIR_SECONDS, job) for job in jobs), key=lambda x: x[0])

    def _playable_in(self, job: Job, now: float) -> float:
        head_start = 0 if job.order.prompt.has_speech else job.rung.head_start
        return max(0, self._scheduler.time_left(job, now) - head_start)

    def _lands_within(self, seconds: float, job: Job, now: float) -> bool:
        if not job.is_running:
            return now - job.stage_started < MOST_LANDING_SECONDS  # Otherwise something holds it up.
        is_timed = job.generator.times.job_seconds is not None and not job.is_in_doubt(now)
        return is_timed and self._playable_in(job, now) < seconds

    def _booked_seconds(self, now: float) -> float:
        """When the requested clips that are made or under way will have aired."""
        booked = sum(cursor.seconds_left for cursor in self._buffer.fresh.readable_requested())
        wait = self._director.seconds_to_scene_end
        booked += wait if booked else 0
        for ready_in, job in self._requested_jobs(now):
            booked = max(booked, ready_in, wait) + job.generator.times.clip_seconds
        return booked

    def _ways(self, now: float, taken: set[GeneratorState]) -> list[_Way]:
        """The ways to start a requested job, at the smallest size. A generator that is down offers none."""
        ways = []
        for generator in self._scheduler.generators.values():
            if not (generator.spec.takes_prompts and generator.usable) or generator in taken:
                continue
            if not self._scheduler.funding.may_start(generator, requested=True):
                continue
            rung, running = generator.ladder.smallest, self._scheduler.running_on(generator)
            seconds = self._scheduler.expected_seconds(generator, rung, now)
            if len(running) < generator.spec.max_in_flight:
                ways.append(_Way(generator, rung, max(0, generator.backoff_until - now), seconds))
                continue
            if generator.spec.can_pause and not generator.hangs:
                wait = max(self._wait_for_a_pause(running, seconds, now), generator.backoff_until - now)
                ways.append(_Way(generator, rung, wait, seconds, until_checkpoint=generator.spec.checkpoint_wait))
                continue
            wait = max(0.001, min(self._scheduler.time_left(job, now) for job in running))
            to_cancel = next((job for job in reversed(running) if job.cancelled or self._can_give_way(job, now)), None)
            cancelling = to_cancel and (to_cancel.cancelled or wait > CANCEL_SECONDS)
            ways.append(
                _Way(generator, rung, CANCEL_SECONDS, seconds, to_cancel)
                if cancelling
                else _Way(generator, rung, wait, seconds)
            )
        return ways

    def _wait_for_a_pause(self, running: Sequence[Job], job_seconds: float, now: float) -> float:
        """Until a requested job of that length may run beside these."""
        if requested := [job for job in running if job.order.prompt.id]:
            return max(0.001, self._scheduler.time_left(requested[0], now))
        job, lead = running[0], self._buffer.lead_seconds
        left = max(0.001, self._scheduler.time_left(job, now))
        is_timed = job.rung.times.job_seconds is not None and not job.is_late(now)
        if is_timed and self._pacer.spending_rate >= 1 and left + TO_AIR_SECONDS <= lead < job_seconds + TO_AIR_SECONDS:
            return left  # Its clip is about to keep the buffer from running dry, and the requested one would not.
        owed = (job.paused_seconds(now) - job.loading_seconds - FREE_PAUSE_SECONDS) / PAUSE_A_SECOND - job.age(now)
        return min(max(0, owed), left)

    def _can_be_timed(self, way: _Way, now: float) -> bool:
        generator, running = way.generator, self._scheduler.running_on(way.generator)
        if generator.times.job_seconds is None or generator.hangs:
            return False
        is_full = len(running) >= generator.spec.max_in_flight
        return bool(way.to_cancel) or not (is_full and all(job.is_late(now) for job in running))

    def _can_give_way(self, job: Job, now: float) -> bool:
        spec, seconds = job.generator.spec, job.generator.times.job_seconds
        if not (self._policy().cancel_ambient and spec.can_cancel) or job.order.prompt.id or seconds is None:
            return False
        if spec.price and spec.price.per_clip:
            return False  # It would be billed all the same.
        # After the loss, the lead must still cover the requested job, and the ambient one that is made again.
        return self._buffer.lead_seconds - (now - job.started) >= 2 * seconds + CANCEL_SECONDS + TO_AIR_SECONDS
