"""Simulated weeks under a budget, with crashes. What was billed is counted by the generators, apart from the ledger."""

import heapq
from dataclasses import dataclass, field
from functools import partial
from random import Random

from streamd.core.events import AlertRaised, ChargeChanged, JobMeasured
from streamd.core.pool.job_times import JOBS_KEPT
from streamd.core.saved import SavedState
from streamd.core.values.failures import FailureReason
from streamd.core.values.spec import Price
from streamd.plan.simulation import Simulation
from tests.support.simulation import DAY, model, policy, saved_entries

BY_CLIP, BY_HOUR = Price(per_clip=0.2), Price(per_hour=2.5)
QUIET_SECONDS = 20


@dataclass
class Account:
    bills: list[tuple[float, float]] = field(default_factory=list)
    """The time and the amount of each."""
    crashes: int = 0
    alerts: list = field(default_factory=list)

    def most_in_a_day(self):
        bills, first, total, most = sorted(self.bills), 0, 0, 0
        for time, amount in bills:
            total += amount
            while bills[first][0] < time - DAY:
                total, first = total - bills[first][1], first + 1
            most = max(most, total)
        return most

    def by_period(self, seconds, count):
        """The last period's late bills are left out."""
        sums = [0] * count
        for time, amount in self.bills:
            if time < seconds * count:
                sums[int(time // seconds)] += amount
        return sums


class _Run(Simulation):
    """One run of the daemon. Unless it is `on_air` throughout, it skips the time in which nothing fresh is ready."""

    def __init__(self, models, policy, account, outcomes, *, on_air, seed):
        super().__init__(models, policy, prepare_seconds=0.5, cancel_seconds=0.5, seed=seed)
        self.charges, self.measured, self.on_air = {}, [], on_air
        self._account, self._left = account, outcomes
        self.observers.append(self._store)

    def _store(self, event):
        if isinstance(event, ChargeChanged):
            self.charges.pop(event.charge.job_id, None)
            self.charges[event.charge.job_id] = event.charge
        self.measured += [event] * isinstance(event, JobMeasured)
        self._account.alerts += [event.alert] if isinstance(event, AlertRaised) else []

    def _air(self):
        if not (self.on_air or self.core.buffer.lead_seconds):
            return self.after(QUIET_SECONDS, self._air)
        super()._air()
        return self.on_air and self.core.health.tick(self.now)

    def _start(self, job):
        seconds, failure = self._outcomes[job.generator.name](job, self.now)
        self._left[job.id] = self.now, seconds, failure
        self._follow(job)

    def _follow(self, job):
        sent, seconds, failure = self._left[job.id]
        outcomes, self._outcomes = (
            self._outcomes,
            {job.generator.name: lambda *_: (max(0, sent + seconds - self.now), failure)},
        )
        super()._start(job)
        self._outcomes = outcomes

    def _end(self, job, failure):
        if job in self._generating:
            self.bill(job)
        super()._end(job, failure)

    def bill(self, job, *, abandoned=False):
        sent, seconds, _ = self._left.pop(job.id)
        held = min(seconds, job.deadline_seconds if abandoned else self.now - sent)
        if price := job.generator.spec.price:
            self._account.bills.append((sent + held, price.of(held)))


def _crashed(old, new, away, random):
    """It keeps what was stored. Half of the jobs under way are picked up, and the others run on unseen."""
    new.now, new._agenda, new._order = old.now + away, [], old._order
    new.after(0, new._air)
    new.charges = {key: charge for key, charge in old.charges.items() if charge.until > new.now}
    new.measured = old.measured[-2 * JOBS_KEPT :]
    clips = saved_entries(old.core)
    new.core.restore(
        SavedState(
            **{"slate_held": False, "opened": True, "learnt_supply": None, "incident": None},
            **{name: [] for name in ("drained", "bans", "dips", "aired")},
            jobs=new.measured,
            charges=[*new.charges.values()],
            clips=clips,
            prompts=list(old.core.prompts.open.values()),
        )
    )
    while new.core.takedowns.go_on_rechecking():  # Until then, as in the daemon, viewers' clips do not air.
        pass
    for job in sorted(old._generating, key=lambda job: job.id):
        if random.random() < 0.5 and (
            kept := new.core.adopt_job(job.id, job.order, job.generator.name, job.rung.size, 0, new.now)
        ):
            new._follow(kept)
        else:
            old.bill(job, abandoned=True)
    return new


def troubled(name, seconds, price, random, failure_rate=0.05, **options):
    """Every job is billed, the failed ones too. One in a thousand takes ten times as long."""

    def outcome(job, now):
        failure = FailureReason.SERVER_ERROR if random.random() < failure_rate else None
        return seconds * random.uniform(0.8, 1.2) * (10 if random.random() < failure_rate / 50 else 1), failure

    return model(name, outcome, 120, {"price": price, **options})


def live_on(models, days, *, seed, prompts_per_hour=0, crashes_per_day=0, on_air=False, **changes):
    """Returns the account, and the last run."""
    random, account, end = Random(seed), Account(), days * DAY
    start = partial(_Run, models, policy(pacing=on_air, **changes), account, {}, on_air=on_air)
    run, agenda = start(seed=seed), []
    for kind, each_day in (("prompt", 24 * prompts_per_hour), ("crash", crashes_per_day)):
        agenda += [(random.uniform(0, end), kind) for _ in range(round(each_day * days))]
    heapq.heapify(agenda)
    while agenda:
        moment, kind = heapq.heappop(agenda)
        run.run(max(0, moment - run.now))
        if kind == "prompt":
            run.ask()
            continue
        # A crash matters most while a job is under way.
        for _ in range(random.choice([0, 600])):
            if not run._generating:
                run.run(1)
        account.crashes += 1
        run = _crashed(run, start(seed=random.getrandbits(32)), random.choice([1, 2, 5, 30]), random)
    return account, run.run(max(0, end - run.now))
