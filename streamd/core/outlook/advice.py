"""How the channel stands, why fresh footage is short, and what to do about it, in plain words."""

import math
from typing import NamedTuple

from streamd.core.air.director import Director
from streamd.core.clips import AirKind
from streamd.core.jobs.generator_state import GeneratorState
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.outlook.alarms import Alarms
from streamd.core.outlook.forecast import Outlook
from streamd.core.outlook.verdict import Level, Verdict
from streamd.core.policy import Policy
from streamd.core.stages import JobStage
from streamd.system.durations import format_duration

OVERDUE = 2.0
"""A job is called overdue at this many times its usual length, and LATE_SECONDS past it."""
LATE_SECONDS = 3.0


class Advice(NamedTuple):
    cause: str
    action: str


def judge(director: Director, alarms: Alarms, outlook: Outlook, advice: Advice | None, policy: Policy) -> Verdict:
    if director.holding_slate:
        release = "Go back on air with: streamd set --slate off"
        return Verdict(Level.HELD, "The slate is on air.", "An operator asked for it.", release)
    fresh, empty_in = director.on_air.kind is AirKind.FRESH, outlook.empty_in
    seen = "reruns" if director.on_air.kind is AirKind.RERUN else "the slate"
    level = Level.ATTENTION if advice else Level.OK
    if not director.has_been_fresh:
        level, summary = Level.ATTENTION if advice else Level.STARTING, f"No fresh clip yet; viewers see {seen}."
    elif not fresh:
        expected = (not alarms.incident or alarms.ends_in) and policy.expected_fresh_share < 1
        summary = (
            f"Viewers see {seen} between fresh clips." if expected else f"The buffer is empty; viewers see {seen}."
        )
    elif empty_in is not None and empty_in < math.inf and (advice or alarms.warning):
        summary = f"The buffer will be empty in about {format_duration(empty_in)}."
    elif alarms.incident:
        summary = "Fresh footage is back."
    else:
        summary = "Fresh footage is on air."
    level = Level.INCIDENT if alarms.incident else Level.WARNING if alarms.warning else level
    if alarms.ends_in and not advice:
        return Verdict(
            level,
            summary,
            action=f"Nothing. The incident ends after another {format_duration(alarms.ends_in)} without trouble.",
        )
    return Verdict(level, summary, *advice or ())


def diagnose(scheduler: Scheduler, outlook: Outlook, policy: Policy, now: float, *, alarmed: bool) -> Advice | None:
    """The most pressing cause, or None if the generators do what is expected of them."""
    generators = scheduler.generators.values()
    if down := next((generator for generator in generators if generator.up is False and not generator.drained), None):
        fix = "Check that server and its log" if down.spec.takes_prompts else "Check that folder"
        return Advice(f"{down.name} is down: {down.problem}.", f"{fix}. streamd takes it back by itself.")
    if late := next(filter(None, (_overdue(scheduler, generator, now) for generator in generators)), None):
        return late
    if (supply := outlook.supply) is None:
        at_first = sum(g.pace.clip_seconds / (g.pace.job_seconds or 1e-9) for g in generators if g.usable)
        return _before_it_is_measured(scheduler, now) if alarmed or at_first < policy.least_fresh_share else None
    if supply >= policy.least_supply:
        return None
    if drained := next((generator for generator in generators if generator.drained), None):
        was_down = f", and was down: {drained.problem}" if drained.problem else ""
        resume = f"Once it is fit, put it back with: streamd set --resume {drained.name}"
        return Advice(f"{drained.name} is drained{was_down}.", resume)
    short = f"{supply:.2g} s of footage a second, so at most {supply:.0%} of airtime can be fresh. No buffer cures that"
    if outlook.bottleneck is JobStage.PREPARING:
        more = f"Raise prepare.workers by {max(1, outlook.more_workers or 0)}, with a core for each,"
        return Advice(f"Preparing manages {short}.", f"{more} or use a faster prepare.preset or a smaller picture.")
    if not any(generator.spec.takes_prompts for generator in generators):
        declare = "streamd set expected_fresh_share=0"
        return Advice("The folder has no new files.", f"Add some, or declare that reruns are expected: {declare}")
    if failing := next((generator for generator in generators if generator.failed_seconds), None):
        return Advice(f"Jobs on {failing.name} fail: {failing.last_error}.", "Check that server's log.")
    declare = f"streamd set expected_fresh_share={supply:.2g}"
    servers = max(1, outlook.more_servers or 0)
    add = f"Add {servers} more {'server' if servers == 1 else 'servers'} like these"
    return Advice(f"The GPUs make {short}.", f"{add}, or declare the share that you expect: {declare}")


def _before_it_is_measured(scheduler: Scheduler, now: float) -> Advice | None:
    for generator in (g for g in scheduler.generators.values() if g.spec.takes_prompts and g.usable):
        clip = generator.pace.clip_seconds
        if (first := generator.pace.job_seconds) and first > clip:
            cause = f"The first job on {generator.name} took {first:.0f} s for {clip:.0f} s of footage."
            declare = f"streamd set expected_fresh_share={clip / first:.2g}"
            return Advice(cause, f"A first job also compiles. If later ones are as slow, add servers, or: {declare}")
        if not first and (running := scheduler.running_on(generator)):
            cause = f"A job on {generator.name} has run for {now - running[0].started:.0f} s, and none is timed yet."
            return Advice(cause, "A first job also compiles. If that is too long for this server, check its log.")
    return None


def _overdue(scheduler: Scheduler, generator: GeneratorState, now: float) -> Advice | None:
    usual = generator.pace.job_seconds
    for job in scheduler.running_on(generator):
        if usual is not None and (age := now - job.started) > max(OVERDUE * usual, usual + LATE_SECONDS):
            cause = f"A job on {generator.name} has run for {age:.0f} s, where {usual:.1f} s is usual."
            retry = f"streamd gives the job up at {job.deadline_seconds:.0f} s and tries again"
            return Advice(cause, f"Check that server, and restart it if it hangs. {retry}.")
    return None
