"""Supply: a generator's at this moment, which is none while it hangs, and the pool's usual one."""

import math

from streamd.core.jobs.generator_state import GeneratorState
from streamd.core.jobs.scheduler import Scheduler


def supply_of(generator: GeneratorState, scheduler: Scheduler, now: float) -> float | None:
    """None until it is measured. A folder's falls for as long as no file comes."""
    if not generator.usable:
        return 0
    if generator.spec.takes_prompts:
        return 0 if hangs(generator, scheduler, now) else generator.pace.supply
    if generator.has_work:
        return math.inf  # A folder with files to give.
    usual = generator.pace.supply
    return None if usual is None else min(usual, best_case_supply(generator, scheduler, now))


def best_case_supply(generator: GeneratorState, scheduler: Scheduler, now: float) -> float:
    """The supply that it would show if its running jobs all ended this instant."""
    running = scheduler.running_on(generator)
    waited = generator.failed_seconds
    if running:
        waited += now - max(running[0].started, generator.last_freed)
    elif not generator.spec.takes_prompts:
        waited = now - generator.last_freed
    return generator.pace.clip_seconds * max(1, len(running)) / waited if waited > 0 else math.inf


def hangs(generator: GeneratorState, scheduler: Scheduler, now: float) -> bool:
    """A job is overdue, or was given up with no clip since. One that fails, or is a little slow, is no hang."""
    if generator.missed_a_deadline:
        return True
    # Where jobs run side by side, one may stick while the others go on.
    is_silent = now - generator.last_freed > (generator.pace.overdue_seconds or 0)
    return is_silent and any(job.is_overdue(now) for job in scheduler.jobs_of(generator))


def is_stalled(generator: GeneratorState, scheduler: Scheduler, now: float) -> bool:
    return generator.up is False or hangs(generator, scheduler, now)


def usual_supply(scheduler: Scheduler) -> float | None:
    """Of the generators that take prompts and are in use, or of them all while none is. None until a job is timed."""
    prompted = [generator for generator in scheduler.generators.values() if generator.spec.takes_prompts]
    each = [generator.pace.likely_supply for generator in [g for g in prompted if g.usable] or prompted]
    known = [supply for supply in each if supply is not None]
    # Those that are not yet timed are taken to be like the others.
    return sum(known) * len(each) / len(known) if known else None
