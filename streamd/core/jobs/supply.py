"""Supply: a generator's at this moment, which is none while it hangs, and the pool's usual one."""

import math
from collections.abc import Sequence

from streamd.core.jobs.scheduler import Scheduler
from streamd.core.pool.generator_state import GeneratorState
from streamd.core.pool.ladder import Rung
from streamd.core.spending.funding import Funding
from streamd.h3.rules import smaller_sizes, time_factor
from streamd.media.size import Size


def supply_of(generator: GeneratorState, scheduler: Scheduler, now: float) -> float | None:
    """None until it is measured. A folder's falls for as long as no file comes."""
    if not generator.usable:
        return 0
    if generator.spec.takes_prompts:
        usual = 0 if generator.hangs else generator.times.supply
        return usual and usual * scheduler.funding.part_of(generator)
    if generator.has_work:
        return math.inf  # A folder with files to give.
    usual = generator.times.supply
    return None if usual is None else min(usual, best_case_supply(generator, scheduler, now))


def presumed_supply(generator: GeneratorState, scheduler: Scheduler, now: float) -> float:
    """As `supply_of`, but one that is not yet measured is as fast as it could still turn out to be."""
    if (supply := supply_of(generator, scheduler, now)) is not None:
        return supply
    if not generator.spec.takes_prompts:
        return 0
    return generator.times.likely_supply or best_case_supply(generator, scheduler, now)


def best_case_supply(generator: GeneratorState, scheduler: Scheduler, now: float) -> float:
    """The supply that it would show if its running jobs all ended this instant."""
    running = scheduler.running_on(generator)
    waited = generator.failed_seconds
    if running:
        waited += now - max(running[0].started, generator.last_freed)
    elif not generator.spec.takes_prompts:
        waited = now - generator.last_freed
    return generator.times.clip_seconds * max(1, len(running)) / waited if waited > 0 else math.inf


def usual_supply(scheduler: Scheduler, *, at_any_cost: bool = False) -> float | None:
    """Of the generators that take prompts and are in use, or of them all while none is. None until a job is timed."""
    prompted = scheduler.prompted
    return _sum_of([g for g in prompted if g.usable] or prompted, None if at_any_cost else scheduler.funding)


def supply_at(scheduler: Scheduler, area: float) -> float | None:
    """As `usual_supply`, which is at the smallest sizes, but with each generator at its largest within that area."""
    if not scheduler.has_sizes:
        return usual_supply(scheduler)
    in_use = [g for g in scheduler.prompted if g.usable and not g.hangs] or scheduler.prompted
    rungs = [rung_within(scheduler, generator, area) for generator in in_use]
    if not any(rung.times.likely_supply for rung in rungs):
        return None
    afforded = scheduler.funding.afforded_at(rungs) if scheduler.funding.fills_gap else 0
    return sum((rung.times.likely_supply or 0) * (afforded if rung.price else 1) for rung in rungs)


def rung_within(scheduler: Scheduler, generator: GeneratorState, area: float) -> Rung:
    """While footage is being bought, free generators make as much as they can."""
    saves_money = (
        scheduler.funding.fills_gap and not generator.spec.price and any(g.usable for g in scheduler.budget.prices)
    )
    return generator.ladder.smallest if saves_money else generator.ladder.within(area)


def afforded_supply(scheduler: Scheduler) -> float | None:
    """What the budget would give if no generator were down. None unless it is less than they could make."""
    if scheduler.funding.afforded == 1:
        return None
    return _sum_of(scheduler.prompted, scheduler.funding)


def _sum_of(generators: Sequence[GeneratorState], funding: Funding | None) -> float | None:
    each = [generator.times.likely_supply for generator in generators]
    if not (known := [supply for supply in each if supply is not None]):
        return None
    # Those that are not yet timed are taken to be like the others.
    if not funding or funding.afforded == 1:
        return sum(known) * len(each) / len(known)
    free = [g.times.likely_supply or sum(known) / len(known) for g in generators if not g.spec.price]
    return sum(free) + funding.afforded * sum(g.times.likely_supply or 1 for g in generators if g.spec.price)


def supply_at_smaller_sizes(scheduler: Scheduler) -> dict[Size, float]:
    """An estimate for each of H3's usual sizes under those in the settings, largest first. fal has its own sizes."""
    in_use = [generator for generator in scheduler.prompted if generator.usable and generator.times.supply]
    rungs = [generator.ladder.smallest for generator in in_use]
    resizable = [rung for rung in rungs if not (rung.price and rung.price.per_clip)]

    def gain(rung: Rung, size: Size) -> float:
        return max(1, time_factor(rung.size, size)) if rung in resizable else 1

    sizes = smaller_sizes(max((rung.size for rung in resizable), key=lambda size: size.area)) if resizable else []
    parts = [(g.times.supply or 0) * scheduler.funding.part_of(g) for g in in_use]
    return {size: sum(part * gain(rung, size) for part, rung in zip(parts, rungs, strict=True)) for size in sizes}
