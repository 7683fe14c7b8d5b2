"""Simulated days of troubled hardware, and how true the verdict and the estimates were in them."""

import math
from dataclasses import dataclass, field
from random import Random

from streamd.core.clips import AirKind
from streamd.core.events import JobMeasured
from streamd.core.pool.job_times import JOBS_KEPT
from streamd.core.saved import SavedState
from streamd.core.values.requested import PromptState
from streamd.h3.rules import FPS
from tests.support.simulation import DAY, Simulation, model, saved_entries

CLIP = 124 / FPS
KINDS = ("steady", "heavy-tailed", "hangs", "slowdown", "restarts")
CHANNELS = {"supply 0.25": (0.25, 0.25, 60), "supply 0.6": (0.6, 0.55, 60), "supply 2": (2, 1, 30)}
"""The supply, the declared share and the target."""
TAIL = 0.5
"""The sigma of heavy-tailed job times, which are log-normal: one job in twelve takes twice the median."""
WARM_UP = 2400


class Server:
    """10% jitter, or a heavy tail. It does no work during a hang, and from `slow_from` on takes `slowdown` as long."""

    def __init__(self, supply, seed, *, heavy=False, hangs=(), slow_from=math.inf, slowdown=3):
        self.hangs, self.slow_from = hangs, slow_from
        self._seconds, self._random, self._heavy, self._slowdown = CLIP / supply, Random(seed), heavy, slowdown

    def __call__(self, job, now):
        random = self._random
        factor = random.lognormvariate(-(TAIL**2) / 2, TAIL) if self._heavy else random.uniform(0.9, 1.1)
        ends = now + self._seconds * factor * (self._slowdown if now >= self.slow_from else 1)
        for start, end in self.hangs:
            if start < ends and end > now:
                ends += end - max(start, now)
        return ends - now, None


def restarted(old, models, **options):
    """What a restart keeps: the clips, the prompts and the job times. Jobs under way are lost, as at worst."""
    new = Simulation(models, seed=round(old.now), **options)
    new.policy, new.now, new._order, new._agenda = old.policy, old.now, old._order, []
    new.after(0, new._air)
    new.events += old.of(JobMeasured)[-JOBS_KEPT:]
    clips = saved_entries(old.core)
    new.core.restore(
        SavedState(
            **{"slate_held": False, "opened": True, "learnt_supply": None, "incident": old.alarms.incident},
            **{name: [] for name in ("drained", "bans", "dips", "charges")},
            jobs=new.of(JobMeasured),
            aired=[(slot.frames / FPS, slot.kind is AirKind.FRESH) for slot in old.slots[-3600:]],
            clips=clips,
            prompts=list(old.prompts.open.values()),
        )
    )
    return new


@dataclass
class Findings:
    verdicts: int = 0
    false_asks: int = 0
    """Verdicts that asked for servers while the one there could meet the share."""
    jobs_until_asked: int | None = None
    """After a lasting slowdown."""
    forecasts: list[tuple[float, float]] = field(default_factory=list)
    """For each hang that emptied the buffer: "empty in" when the hang was first named, and the truth."""

    @property
    def worst_forecast(self):
        return max((abs(said - true) / true for said, true in self.forecasts), default=None)


def live_through(kind, channel, seed, seconds=DAY):
    """The verdict is read every two seconds."""
    (supply, share, target), random = CHANNELS[channel], Random(seed)
    starts = range(WARM_UP, seconds - 700, 1800) if kind in ("hangs", "restarts") else ()
    hangs = [(at := start + random.uniform(0, 100), at + 10 * 60 ** random.random() ** 0.5) for start in starts]
    slow_from = seconds / 2 if kind == "slowdown" else math.inf
    server = Server(supply, seed, heavy=kind == "heavy-tailed", hangs=hangs, slow_from=slow_from)
    models, options = [model("gpu", server)], {"alarms": True, "prepare_seconds": 0.5}
    simulation, findings = Simulation(models, target, share=share, seed=seed, **options), Findings()
    next_restart, named = random.uniform(0, 3600) if kind == "restarts" else math.inf, None
    while (now := simulation.run(2).now) < seconds:
        if now >= next_restart:
            simulation, next_restart = restarted(simulation, models, **options), now + random.uniform(30, 3600)
        verdict = simulation.core.health.verdict(now)
        findings.verdicts += 1
        if "more server" in (verdict.advice or ""):
            if now < slow_from:
                findings.false_asks += 1
            elif findings.jobs_until_asked is None:
                ended = (job for job in simulation.started if job.started >= slow_from and job.rendered_at)
                findings.jobs_until_asked = sum(1 for _ in ended)
        if not any(start < now < end for start, end in hangs):
            named = None
        elif named is None and "overdue" in (verdict.cause or ""):
            named = now, simulation.forecast.empty_in
        elif named and not simulation.core.buffer.lead_seconds:
            findings.forecasts += [(named[1], now - named[0])] if now - named[0] > 10 else []
            named = ()
    return findings


def first_estimates(channel, seed, *, restarts, seconds=DAY):
    """The first estimate and the true wait of each prompt. They come in bursts of up to four, and none has votes."""
    (supply, share, target), random = CHANNELS[channel], Random(seed)
    models, options = [model("gpu", Server(supply, seed))], {"prepare_seconds": 0.5, "cancel_seconds": 0.5}
    simulation, found = Simulation(models, target, share=share, seed=seed, **options).run(600), []
    while simulation.now < seconds:
        simulation.run(random.expovariate(1 / 60))
        if restarts and random.random() < 0.5:
            simulation = restarted(simulation, models, **options).run(random.uniform(0, 5))
        asked = []
        for _ in range(random.randint(1, 4)):
            prompt = simulation.run(random.uniform(0, 3)).ask()
            asked.append((prompt, simulation.core.dispatcher.estimates(simulation.now).get(prompt.id)))
        simulation.run_until(lambda last=prompt: last.state is PromptState.AIRED)
        found += [(estimate, prompt.air_time - prompt.received) for prompt, estimate in asked]
    return found


def share_that_came_true(estimates):
    """Within 20% or 3 s. A prompt with no estimate counts as a miss."""
    return sum(said is not None and abs(true - said) <= max(3, 0.2 * said) for said, true in estimates) / len(estimates)
