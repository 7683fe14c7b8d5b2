"""A generator's supply at this moment, which a job that is late lowers before it has ended."""

import math

from streamd.core.jobs.generator_state import GeneratorState
from streamd.core.jobs.scheduler import Scheduler


def supply_of(generator: GeneratorState, scheduler: Scheduler, now: float) -> float | None:
    """Its usual supply, but no more than `best_case_supply`. None until it is measured."""
    if not generator.usable:
        return 0
    if generator.has_work and not generator.spec.takes_prompts:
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
