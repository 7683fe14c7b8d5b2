"""One line of a plan: a channel with one target and one number of servers, simulated and summed up."""

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from random import Random

from streamd.core.clips import AirKind
from streamd.core.events import ClipChanged, Event, PromptOnAir
from streamd.core.policy import Policy
from streamd.core.pool.job import CANCEL_SECONDS, Job
from streamd.core.values.entry import Hold
from streamd.core.values.failures import FailureReason
from streamd.core.values.spec import GeneratorSpec
from streamd.media.size import Size
from streamd.plan.simulation import RERUN_CLIPS, JobOutcome, SimulatedGenerator, Simulation
from streamd.plan.sources import Server, Times
from streamd.prompts.shows.lineup import Lineup
from streamd.settings.show_file import Show
from streamd.settings.timetable import Timetable

DAY = 86_400
PROMPTS_PER_HOUR = 6.0
WARM_UP_SECONDS = 3600
"""Left out of the figures: the buffer fills, and "auto" leaves its starting value."""
SHORTEST_JOB_SECONDS = 0.001
STEADY_HOURS, FAILING_HOURS = 1.5, 12
"""How long the automatic target needs to settle. Only failures bring dips that are rare."""
CHECK_SECONDS, APPROVAL_SECONDS = 0.5, 60.0
"""How long the review's endpoint and a person are taken to need. They pass every clip."""
MONDAY = 1_799_625_600
"""The timetable starts at this Unix time, a Monday's midnight in UTC."""


@dataclass(frozen=True)
class Scenario:
    times: Times
    policy: Policy
    prepare_workers: int
    seconds: float
    prompts_per_hour: float = PROMPTS_PER_HOUR
    failure_rate: float = 0
    seed: int = 0
    shows: tuple[Mapping[str, Show], Timetable] | None = None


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
    sizes: Mapping[str, float] | None = None
    """The share of the clips that were made at each, largest first, if there was a choice."""


def recommended_target(scenario: Scenario, servers: int) -> float:
    """What `target_seconds = "auto"` settles on. It does not depend on how long the plan's other lines run."""
    fails = scenario.failure_rate or any(failure for server in scenario.times.servers for _, failure in server.jobs)
    simulation, seconds = _simulation(scenario, servers, None), 3600 * (FAILING_HOURS if fails else STEADY_HOURS)
    _add_prompts(simulation, replace(scenario, seconds=seconds))
    return simulation.run(seconds).core.target.automatic_seconds


def _simulation(scenario: Scenario, servers: int, target: float | None) -> Simulation:
    random = Random(scenario.seed)
    pool = enumerate(itertools.islice(itertools.cycle(scenario.times.servers), servers))
    simulation = Simulation(
        [SimulatedGenerator(_spec(str(n), each), _drawing(each, scenario.failure_rate, random)) for n, each in pool],
        replace(scenario.policy, target_seconds=target, rerun_bytes=RERUN_CLIPS, idle_after_seconds=None),
        prepare_seconds=scenario.times.prepare_seconds,
        prepare_workers=scenario.prepare_workers,
        cancel_seconds=CANCEL_SECONDS,
        seed=scenario.seed,
        shows=Lineup(*scenario.shows, lambda now: MONDAY + now, lambda event: None) if scenario.shows else None,
    )
    simulation.observers.append(partial(_review, simulation))
    return simulation


def _add_prompts(simulation: Simulation, scenario: Scenario) -> None:
    arrivals, moment = Random(scenario.seed), 0.0
    while scenario.prompts_per_hour and moment < scenario.seconds:
        simulation.after(moment := moment + arrivals.expovariate(scenario.prompts_per_hour / 3600), simulation.ask)


def predict(scenario: Scenario, servers: int, target: float | None) -> Prediction:
    simulation, waits = _simulation(scenario, servers, target).run(WARM_UP_SECONDS), list[float]()
    core, gpu_before, lead_before = simulation.core, simulation.gpu_seconds, simulation.lead_integral
    underruns_before, fresh_before = core.director.underruns, core.director.aired.seconds(AirKind.FRESH)

    spent_before, made_before = core.scheduler.budget.spent_in_all, _clips_by_size(simulation)

    def note_wait(event: Event) -> None:
        if isinstance(event, PromptOnAir):
            waits.append(event.seconds)

    simulation.observers.append(note_wait)
    _add_prompts(simulation, scenario)
    simulation.run(scenario.seconds)
    waits.sort()
    fresh, spent = (
        core.director.aired.seconds(AirKind.FRESH) - fresh_before,
        core.scheduler.budget.spent_in_all - spent_before,
    )
    is_priced = any(server.price for server in scenario.times.servers[:servers])
    made = _clips_by_size(simulation) - made_before
    mix = {str(size): round(made[size] / made.total(), 4) for size in sorted(made, key=lambda size: -size.area)}
    return Prediction(
        servers=servers,
        target_seconds=target or "auto",
        underruns_per_day=round((core.director.underruns - underruns_before) * DAY / scenario.seconds, 1),
        fresh_share=round(min(1, fresh / scenario.seconds), 4),
        mean_lead_seconds=round((simulation.lead_integral - lead_before) / scenario.seconds, 1),
        input_to_air_median_seconds=round(waits[len(waits) // 2], 1) if waits else None,
        input_to_air_p95_seconds=round(waits[len(waits) * 95 // 100], 1) if waits else None,
        gpu_use=round(min(1, (simulation.gpu_seconds - gpu_before) / servers / scenario.seconds), 3),
        spend_per_day=round(spent * DAY / scenario.seconds, 2) if is_priced else None,
        cost_per_fresh_minute=round(60 * spent / fresh, 4) if is_priced and fresh else None,
        sizes=mix if core.scheduler.has_sizes else None,
    )


def _clips_by_size(simulation: Simulation) -> Counter[Size]:
    made = Counter[Size]()
    for generator in simulation.core.scheduler.prompted:
        made.update({rung.size: clips for rung, clips in generator.clips.items()})
    return made


def _spec(name: str, server: Server) -> GeneratorSpec:
    spec = GeneratorSpec(name, server.clip_seconds, chain_links=server.chain_clips, can_cancel=server.can_cancel)
    return replace(spec, sizes=tuple(server.sizes) or spec.sizes, price=server.price, size_prices=server.size_prices)


def _review(simulation: Simulation, event: Event) -> None:
    if not isinstance(event, ClipChanged):
        return
    core, entry = simulation.core, event.entry

    def approve() -> None:
        if entry.standing.hold is Hold.APPROVAL:  # Otherwise another take has passed.
            core.review.release(entry, simulation.now)

    if event.new_hold is Hold.UNCHECKED:
        simulation.after(CHECK_SECONDS, lambda: core.review.checked(entry.clip.id, (), simulation.now))
    elif event.new_hold is Hold.APPROVAL:
        simulation.after(APPROVAL_SECONDS, approve)


def _drawing(server: Server, failure_rate: float, random: Random) -> JobOutcome:
    by_size = {size: server.jobs_at(size) for size in server.sizes}

    def outcome(job: Job, now: float) -> tuple[float, FailureReason | None]:
        seconds, failure = random.choice(by_size.get(job.rung.size, server.jobs))
        failure = FailureReason.SERVER_ERROR if random.random() < failure_rate else failure
        return max(seconds, SHORTEST_JOB_SECONDS), failure

    return outcome
