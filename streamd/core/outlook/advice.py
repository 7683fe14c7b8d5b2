"""Why fresh footage is short, and what to do about it, in plain words."""

import math
from typing import NamedTuple

from streamd.core.jobs.generator_state import GeneratorState
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.jobs.supply import usual_supply
from streamd.core.outlook.expected_share import SHARE_THRESHOLD, ExpectedShare
from streamd.core.outlook.forecast import Outlook
from streamd.core.outlook.sizing import round_share, stretch_to_keep_up
from streamd.core.stages import JobStage

LONG_PREPARING_SECONDS = 15


class Advice(NamedTuple):
    cause: str
    action: str


def diagnose(
    scheduler: Scheduler, outlook: Outlook, expected: ExpectedShare, now: float, *, alarmed: bool, paced: bool
) -> Advice | None:
    """The most pressing cause, or None if the generators do what is expected of them."""
    generators = scheduler.generators.values()
    if down := next((generator for generator in generators if generator.up is False and not generator.drained), None):
        fix = "Check that server and its log" if down.spec.takes_prompts else "Check that folder"
        return Advice(f"{down.name} is down: {down.problem}.", f"{fix}. streamd takes it back by itself.")
    if late := next(filter(None, (_overdue(scheduler, generator, now) for generator in generators)), None):
        return late
    if paced and (hung := next((g for g in generators if g.missed_a_deadline and not g.drained), None)):
        return Advice(f"Jobs on {hung.name} hang: {hung.last_error}.", "Check that server, and restart it.")
    if alarmed and (held := _held_in_preparing(scheduler, now)):
        return held
    if (supply := outlook.supply) is None:
        at_first = sum(g.pace.likely_supply or math.inf for g in generators if g.usable)
        return (
            _before_it_is_measured(scheduler, now) if alarmed or at_first < SHARE_THRESHOLD * expected.value else None
        )
    # A reserve is there to absorb a job that fails or runs a little late, so when paced only the usual supply counts.
    if paced and outlook.bottleneck is JobStage.GENERATING and any(generator.usable for generator in generators):
        supply = max(supply, usual_supply(scheduler) or 0)
    if (airtime := supply * outlook.stretch) >= expected.least_supply:
        return None
    if drained := next((generator for generator in generators if generator.drained), None):
        was_down = f", and was down: {drained.problem}" if drained.problem else ""
        resume = f"Once it is fit, put it back with: streamd set --resume {drained.name}"
        return Advice(f"{drained.name} is drained{was_down}.", resume)
    slowed = " with slow motion" if outlook.stretch > 1 else ""
    short = f"{supply:.2g} s of footage a second, so{slowed} at most {airtime:.0%} of airtime can be fresh"
    short += ". No buffer cures that"
    if outlook.bottleneck is JobStage.PREPARING:
        more = f"Raise prepare.workers by {max(1, outlook.more_workers or 0)}, with a core for each,"
        return Advice(f"Preparing manages {short}.", f"{more} or use a faster prepare.preset or a smaller picture.")
    if not any(generator.spec.takes_prompts for generator in generators):
        if scheduler.jobs:
            return Advice("The folder's next file is still being prepared.", "Wait for it.")
        declare = "streamd set expected_fresh_share=0"
        return Advice("The folder has no new files.", f"Add some, or declare that reruns are expected: {declare}")
    if failing := next((generator for generator in generators if generator.failed_seconds), None):
        return Advice(f"Jobs on {failing.name} fail: {failing.last_error}.", "Check that server's log.")
    declare = f"streamd set expected_fresh_share={round_share(airtime):g}"
    servers = max(1, outlook.more_servers or 0)
    add = f"Add {servers} more {'server' if servers == 1 else 'servers'} like these"
    if (stretch := stretch_to_keep_up(supply)) and stretch > outlook.max_stretch:
        add += f", or close the gap with slow motion (streamd set max_stretch={stretch:g})"
    return Advice(f"The GPUs make {short}.", f"{add}, or declare the share that you expect: {declare}")


def _before_it_is_measured(scheduler: Scheduler, now: float) -> Advice | None:
    for generator in (g for g in scheduler.generators.values() if g.spec.takes_prompts and g.usable):
        clip = generator.pace.clip_seconds
        if (first := generator.pace.job_seconds) and first > clip:
            cause = f"The first job on {generator.name} took {first:.0f} s for {clip:.0f} s of footage."
            declare = f"streamd set expected_fresh_share={round_share(clip / first):g}"
            return Advice(cause, f"A first job also compiles. If later ones are as slow, add servers, or: {declare}")
        if not first and (running := scheduler.running_on(generator)):
            cause = f"A job on {generator.name} has run for {now - running[0].started:.0f} s, and none is timed yet."
            return Advice(cause, "A first job also compiles. If that is too long for this server, check its log.")
    return None


def _held_in_preparing(scheduler: Scheduler, now: float) -> Advice | None:
    for job in (job for job in scheduler.jobs if job.stage is JobStage.PREPARING):
        usual = job.generator.pace.clip_seconds / (scheduler.preparing.supply or math.inf)
        if (age := now - job.stage_started) > max(LONG_PREPARING_SECONDS, 3 * usual):
            cause = f"Clip {job.id} of {job.generator.name} has been in preparing for {age:.0f} s."
            return Advice(cause, f"streamd status shows its progress. To give it up: streamd set --remove {job.id}")
    return None


def _overdue(scheduler: Scheduler, generator: GeneratorState, now: float) -> Advice | None:
    usual, limit = generator.pace.job_seconds, generator.pace.overdue_seconds
    for job in scheduler.running_on(generator):
        if limit is not None and (age := now - job.started) > limit:
            cause = f"A job on {generator.name} has run for {age:.0f} s, where {usual:.1f} s is usual."
            retry = f"streamd gives the job up at {job.deadline_seconds:.0f} s and tries again"
            return Advice(cause, f"Check that server, and restart it if it hangs. {retry}.")
    return None
