"""One line of a plan: a channel with one target and one number of servers, simulated and summed up."""

import itertools
from dataclasses import dataclass, replace
from random import Random

from streamd.core.clips import AirKind
from streamd.core.events import Event, PromptOnAir
from streamd.core.jobs.failures import FailureReason
from streamd.core.jobs.job import CANCEL_SECONDS
from streamd.core.jobs.spec import GeneratorSpec
from streamd.core.policy import Policy
from streamd.plan.simulation import JobOutcome, SimulatedGenerator, Simulation
from streamd.plan.sources import Server, Times

DAY = 86_400
WARM_UP_SECONDS = 3600
"""Left out of the figures: the buffer fills, and "auto" leaves its starting value."""
SHORTEST_JOB_SECONDS = 0.001
RERUN_CLIPS = 400


@dataclass(frozen=True)
class Scenario:
    times: Times
    policy: Policy
    prepare_workers: int
    seconds: float
    prompts_per_hour: float
    failure_rate: float
    seed: int


@dataclass(frozen=True)
class Prediction:
    servers: int
    target_seconds: float | str
    underruns_per_day: float
    fresh_share: float
    mean_lead_seconds: float
    input_to_air_median_seconds: float | None
    input_to_air_p95_seconds: float | None
    gpu_use: float
    spend_per_day: float | None = None
    cost_per_fresh_minute: float | None = None


def predict(scenario: Scenario, servers: int, target: float | None) -> Prediction:
    random, waits = Random(scenario.seed), list[float]()
    pool = enumerate(itertools.islice(itertools.cycle(scenario.times.servers), servers))
    simulation = Simulation(
        [
            SimulatedGenerator(
                GeneratorSpec(str(n), s.clip_seconds, price=s.price), _drawing(s, scenario.failure_rate, random)
            )
            for n, s in pool
        ],
        replace(scenario.policy, target_seconds=target, rerun_bytes=RERUN_CLIPS, idle_after_seconds=None),
        prepare_seconds=scenario.times.prepare_seconds,
        prepare_workers=scenario.prepare_workers,
        cancel_seconds=CANCEL_SECONDS,
        seed=scenario.seed,
    ).run(WARM_UP_SECONDS)
    core, gpu_before, lead_before = simulation.core, simulation.gpu_seconds, simulation.lead_integral
    underruns_before, fresh_before = core.underruns, core.aired_seconds(AirKind.FRESH)

    spent_before = core.jobs.spent_in_all

    def note_wait(event: Event) -> None:
        if isinstance(event, PromptOnAir):
            waits.append(event.seconds)

    simulation.observers.append(note_wait)
    arrivals, moment = Random(scenario.seed), 0.0
    while scenario.prompts_per_hour and moment < scenario.seconds:
        simulation.after(moment := moment + arrivals.expovariate(scenario.prompts_per_hour / 3600), simulation.ask)
    simulation.run(scenario.seconds)
    waits.sort()
    fresh, spent = core.aired_seconds(AirKind.FRESH) - fresh_before, core.jobs.spent_in_all - spent_before
    is_priced = any(server.price for server in scenario.times.servers[:servers])
    return Prediction(
        servers=servers,
        target_seconds=target or "auto",
        underruns_per_day=round((core.underruns - underruns_before) * DAY / scenario.seconds, 1),
        fresh_share=round(min(1, fresh / scenario.seconds), 4),
        mean_lead_seconds=round((simulation.lead_integral - lead_before) / scenario.seconds, 1),
        input_to_air_median_seconds=round(waits[len(waits) // 2], 1) if waits else None,
        input_to_air_p95_seconds=round(waits[len(waits) * 95 // 100], 1) if waits else None,
        gpu_use=round(min(1, (simulation.gpu_seconds - gpu_before) / servers / scenario.seconds), 3),
        spend_per_day=round(spent * DAY / scenario.seconds, 2) if is_priced else None,
        cost_per_fresh_minute=round(60 * spent / fresh, 4) if is_priced and fresh else None,
    )


def _drawing(server: Server, failure_rate: float, random: Random) -> JobOutcome:
    def outcome(job: object, now: float) -> tuple[float, FailureReason | None]:
        seconds, failure = random.choice(server.jobs)
        failure = FailureReason.SERVER_ERROR if random.random() < failure_rate else failure
        return max(seconds, SHORTEST_JOB_SECONDS), failure

    return outcome
