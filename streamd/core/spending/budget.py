"""Whether a paid job may start, and what each job has cost.

A job is charged the most that it can cost before it is sent, and gets the rest back when it ends. So a crash can only
leave the ledger too high.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from streamd.core.events import ChargeChanged, Emit
from streamd.core.policy import CurrentPolicy
from streamd.core.pool.generator_state import GeneratorState
from streamd.core.pool.job import Job
from streamd.core.pool.ladder import Rung
from streamd.core.spending.allowance import Allowance, Limits
from streamd.core.spending.ledger import Ledger
from streamd.core.values.charge import DAY, Charge
from streamd.core.values.spec import LEAST_UNTIMED_SECONDS, STOPPING_SECONDS, Price

UNTIMED_PART = 0.5
"""Of the budget: the most that must be left for a first job whose length nobody knows."""
ROUNDING = 1e-9


class _Running(NamedTuple):
    expected: float
    earlier: float
    price: Price


class Budget:
    def __init__(self, generators: Sequence[GeneratorState], policy: CurrentPolicy, emit: Emit) -> None:
        self.prices = {generator: generator.spec.price for generator in generators if generator.spec.price}
        self.ledger = Ledger()
        self.totals = dict.fromkeys(self.prices, 0.0)
        """The cost of the jobs that have ended in this run."""
        self._longest_scene = max((generator.spec.chain_links for generator in self.prices), default=1)
        self._allowance = Allowance()
        self._policy = policy
        self._emit = emit
        self._now: float | None = None
        self._running: dict[str, _Running] = {}

    @property
    def limits(self) -> Limits | None:
        """None if nothing limits spending."""
        policy = self._policy()
        if policy.per_day is None or not self.prices:
            return None
        job, kept = max(usual_cost(g.ladder.largest) for g in self.prices), policy.kept_for_prompts * policy.per_day
        return Limits(
            policy.per_day, max(kept, min(job, policy.per_day / 2)) if kept else 0, job, job * self._longest_scene
        )

    @property
    def spent(self) -> float:
        """In the last 24 hours, with running jobs at their likely cost."""
        return max(0, self.ledger.amount - self._reserved)

    @property
    def spent_in_all(self) -> float:
        """On the jobs that have ended in this run."""
        return sum(self.totals.values())

    @property
    def least_per_day(self) -> float:
        """The smallest budget that pays for a scene on some generator."""
        kept = self._policy().kept_for_prompts
        rungs = (generator.ladder.smallest for generator in self.prices)
        return min(_price(rung).least_budget(self._longest_scene, kept, rung.times.job_seconds) for rung in rungs)

    @property
    def has_room(self) -> bool:
        """Ambient clips are well within their allowance."""
        return not (limits := self.limits) or self._allowance.debt <= max(limits.ambient_debt - limits.scene, 0) / 2

    def restore(self, charges: Sequence[Charge]) -> None:
        self.ledger.restore(charges)
        if last := max(reversed(charges), key=lambda charge: charge.changed, default=None):
            self._allowance.add(last.debt)
            self._now = last.changed

    def advance(self, now: float) -> None:
        if self._now is not None and (limits := self.limits):
            self._allowance.pay_off(max(0, now - self._now), limits)
        self._now = now
        self.ledger.expire(now)

    def allow_for_scenes(self, clips: int) -> None:
        self._longest_scene = max(self._longest_scene, clips)

    def allows(
        self,
        generator: GeneratorState,
        rung: Rung | None = None,
        *,
        requested: bool,
        continues: bool = False,
        clips: int = 1,
    ) -> bool:
        """Whether so many `clips` can be paid for, at that size or the smallest.

        A job that `continues` a scene need not wait its turn.
        """
        if generator not in self.prices or not (limits := self.limits):
            return True
        most_debt = limits.requested_debt if requested else limits.scene_debt if continues else limits.ambient_debt
        rung = rung or generator.ladder.smallest
        cost = self._least_charge(generator, rung, limits) + (clips - 1) * usual_cost(rung)
        room = limits.per_day - (0 if requested else limits.kept) - cost
        return self._allowance.debt <= most_debt + ROUNDING and not self.ledger.exceeds(room)

    def seconds_until_requested(self, generator: GeneratorState, ahead: int) -> float:
        """Until it can pay for a requested job, after so many others. Infinite if the budget is too small for one."""
        if generator not in self.prices or not (limits := self.limits):
            return 0
        room = limits.per_day - self._least_charge(generator, generator.ladder.smallest, limits)
        if room < 0:
            return math.inf
        others = ahead * usual_cost(generator.ladder.smallest)
        by_cap = self.ledger.falls_to(max(0, room - others + self._reserved)) - (self._now or 0)
        return max(0, by_cap, self._allowance.seconds_until(limits.requested_debt - others, limits))

    def deadline_for(self, generator: GeneratorState, rung: Rung, *, requested: bool) -> float:
        """Time that is paid for by the hour ends where the money does."""
        price = rung.price
        if not (price and price.per_hour and (limits := self.limits)):
            return generator.deadline_seconds(rung)
        room = limits.per_day - (0 if requested else limits.kept) - self.ledger.amount
        return min(generator.deadline_seconds(rung), max(0, room * 3600 / price.per_hour - STOPPING_SECONDS))

    def charge(self, job: Job, earlier: float = 0) -> None:
        """Call it as the job starts. It has already cost `earlier`."""
        if price := job.rung.price:
            if price.per_clip and (sent := self.ledger.get(job.id)):  # An earlier run may have asked for a dearer size.
                price = Price(max(price.per_clip, sent.amount))
            seconds = job.deadline_seconds + STOPPING_SECONDS
            expected, most = min(usual_cost(job.rung), price.of(seconds)), earlier + price.of(seconds)
            if not self.ledger.get(job.id):
                self._allowance.add(expected)
            self._running[job.id] = _Running(expected, earlier, price)
            self._put(Charge(job.id, job.generator.name, most, 0, job.started + seconds + DAY))

    def reopen(self, job_id: str, generator: GeneratorState, now: float) -> float:
        """For a job of an earlier run, before it is charged anew. Returns what its time has cost so far."""
        price, charge = self.prices.get(generator), self.ledger.get(job_id)
        if not (price and price.per_hour and charge):
            return 0
        # Nobody saw whether it ended, so all the time since it was sent counts.
        unused = price.of(max(0, charge.until - DAY - now))
        self.ledger.put(replace(charge, amount=(used := max(0, charge.amount - unused))))
        return used

    def settle(self, job: Job, busy_seconds: float, *, unbilled: bool = False) -> None:
        """The job has left its generator, which it kept busy for so long in this run."""
        if (running := self._running.pop(job.id, None)) and (charge := self.ledger.get(job.id)):
            cost = running.earlier + (0 if unbilled else running.price.of(busy_seconds))
            self.totals[job.generator] += cost
            self._allowance.add(cost - running.expected)
            self._put(replace(charge, amount=cost))

    def count_probe(self, probe_id: str, generator: str, amount: float, now: float) -> None:
        """In place of what that probe was last said to cost."""
        self._put(Charge(f"probe {probe_id}", generator, amount, 0, now + DAY))

    def count_footage(self, job: Job, seconds: float, now: float) -> None:
        """Free generators' footage counts too, since the figure is the cost of the channel's fresh minutes."""
        if self.prices:
            charge = self.ledger.get(job.id) or Charge(job.id, job.generator.name, 0, 0, now + DAY)
            self._put(replace(charge, footage_seconds=seconds))

    @property
    def _reserved(self) -> float:
        charges = ((self.ledger.get(job_id), running) for job_id, running in self._running.items())
        return sum(charge.amount - max(running.expected, running.earlier) for charge, running in charges if charge)

    def _least_charge(self, generator: GeneratorState, rung: Rung, limits: Limits) -> float:
        """A deadline is cut to what the money covers, but not so far that the job is likely to be wasted."""
        price, slowest = _price(rung), rung.times.slowest_seconds or rung.times.job_seconds
        in_full = price.of(generator.deadline_seconds(rung) + STOPPING_SECONDS)
        if not price.per_hour:
            return in_full
        if slowest is None:
            return min(in_full, max(UNTIMED_PART * limits.per_day, price.of(LEAST_UNTIMED_SECONDS)))
        return min(in_full, price.of(2 * slowest + STOPPING_SECONDS))

    def _put(self, charge: Charge) -> None:
        self.ledger.put(charge := replace(charge, changed=self._now or 0, debt=self._allowance.debt))
        self._emit(ChargeChanged(charge))


def usual_cost(rung: Rung) -> float:
    return _price(rung).of(rung.times.charged_seconds or rung.times.job_seconds or 0)


def _price(rung: Rung) -> Price:
    return rung.price or Price()
