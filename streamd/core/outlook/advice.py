"""Why fresh footage is short, and what to do about it, in plain words."""

import math
from typing import NamedTuple

from streamd.core.jobs.generator_state import GeneratorState
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.library.entry import Hold
from streamd.core.outlook.expected_share import SHARE_THRESHOLD, ExpectedShare
from streamd.core.outlook.forecast import Outlook
from streamd.core.outlook.sizing import round_share, stretch_to_keep_up
from streamd.core.outlook.verdict import Remedy
from streamd.core.review.pending import PendingClips
from streamd.core.stages import JobStage

LONG_PREPARING_SECONDS = 15
REPEATED_OUTAGES = 3
FLAGGED_IN_A_ROW = 3


class Advice(NamedTuple):
    cause: str
    action: str
    remedies: tuple[Remedy, ...] = ()


def find_fault(scheduler: Scheduler, now: float) -> Advice | None:
    """A generator that is down or hangs."""
    generators = [generator for generator in scheduler.generators.values() if not generator.drained]
    if down := next((generator for generator in generators if generator.up is False), None):
        fix = "Check that server and its log" if down.spec.takes_prompts else "Check that folder"
        return Advice(f"{down.name} is down: {down.problem}.", f"{fix}. streamd takes it back by itself.")
    if job := next((job for job in scheduler.jobs if job.is_overdue(now)), None):
        name, usual = job.generator.name, job.generator.pace.job_seconds
        cause = f"A job on {name} is overdue: it has run for {job.age(now):.0f} s, where {usual:.1f} s is usual."
        if job.server_progress and job.server_progress.queued:
            return Advice(
                f"A job on {name} has waited for {job.age(now):.0f} s behind others' jobs.", "Check its queue."
            )
        check = "A first job may also load the model and compile. If that is too long, check the server's log"
        check = check if job.generator.cold else "Check that server, and restart it if it hangs"
        return Advice(cause, f"{check}. streamd gives the job up at {job.deadline_seconds:.0f} s and tries again.")
    if hung := next((generator for generator in generators if generator.missed_a_deadline), None):
        return Advice(f"Jobs on {hung.name} hang: {hung.last_error}.", "Check that server, and restart it.")
    return None


def review_failure(held: PendingClips) -> Advice | None:
    if not held.failures:
        return None
    cause = f"Clips are held because they cannot be checked: {held.last_failure}."
    fix = "Check the server of review.url. streamd asks again by itself. To watch and release clips: streamd review"
    return Advice(cause, fix)


def held_in_review(held: PendingClips, *, is_short: bool) -> Advice | None:
    """Clips that wait for a person, or are flagged, matter only once fresh footage `is_short`."""
    look = "under Review in the console, or with: streamd review"
    if failure := review_failure(held):
        return failure
    if (count := held.counts[Hold.APPROVAL]) and (is_short or held.is_full):
        stopped = ", so no more are made" if held.is_full else ""
        waiting = "A clip waits" if count == 1 else f"{count} clips wait"
        return Advice(f"{waiting} for approval{stopped}.", f"Release or delete each {look}")
    if is_short and held.flagged_in_a_row >= FLAGGED_IN_A_ROW:
        return Advice(f"The review has flagged the last {held.flagged_in_a_row} clips.", f"Watch them {look}")
    if is_short and held.is_full:
        return Advice(
            f"{len(held.waiting)} clips wait to be checked, so no more are made.", "Check review.url's server."
        )
    return None


def diagnose(
    scheduler: Scheduler, outlook: Outlook, expected: ExpectedShare, now: float, *, alarmed: bool
) -> Advice | None:
    """The most pressing cause, or None if the generators do what is expected of them."""
    generators = scheduler.generators.values()
    if fault := find_fault(scheduler, now) or (alarmed and _held_in_preparing(scheduler, now)):
        return fault
    if (supply := outlook.supply) is None:
        at_first = sum(g.pace.likely_supply or math.inf for g in generators if g.usable)
        return (
            _before_it_is_measured(scheduler, now) if alarmed or at_first < SHARE_THRESHOLD * expected.value else None
        )
    if (airtime := supply * outlook.stretch) >= expected.least_supply:
        return _repeated_outages(scheduler) if alarmed else None
    if drained := next((generator for generator in generators if generator.drained), None):
        was_down = f", and was down: {drained.problem}" if drained.problem else ""
        resume = Remedy(f"Resume {drained.name}", "resume", drained.name)
        return Advice(f"{drained.name} is drained{was_down}.", "Put it back once it is fit.", (resume,))
    slowed = " with slow motion" if outlook.stretch > 1 else ""
    short = f"{supply:.2g} s of footage a second, so{slowed} at most {airtime:.0%} of airtime can be fresh"
    if outlook.bottleneck is JobStage.PREPARING:
        more = f"Raise prepare.workers by {max(1, outlook.more_workers or 0)}, with a core for each,"
        cause = f"Preparing manages {short}. No buffer cures that."
        return Advice(cause, f"{more} or use a faster prepare.preset or a smaller picture.")
    if not (prompted := [generator for generator in generators if generator.spec.takes_prompts]):
        if scheduler.jobs:
            return Advice("The folder's next file is still being prepared.", "Wait for it.")
        return Advice("The folder has no new files.", "Add some, or declare that reruns are expected.", (_expect(0),))
    if failing := next((generator for generator in generators if generator.failed_seconds), None):
        return _failing(failing)
    if not alarmed and any(0 < len(scheduler.running_on(g)) < g.spec.max_in_flight for g in prompted):
        return None  # It is not being asked for all that it can do, so its supply shows only what was wanted.
    if sum(generator.pace.highest_supply for generator in prompted) * outlook.stretch >= expected.least_supply:
        return _not_for_lack_of_servers(prompted, short) if alarmed or expected.value == 1 else None
    return _too_few_servers(prompted, outlook, expected.value, short)


def _too_few_servers(prompted: list[GeneratorState], outlook: Outlook, share: float, short: str) -> Advice:
    supply, airtime = outlook.supply or 0, outlook.airtime_supply or 0
    servers = outlook.more_servers if share == 1 or not airtime else math.ceil((share / airtime - 1) * len(prompted))
    add = f"Add {max(1, servers or 0)} more {'servers' if (servers or 0) > 1 else 'server'} like these"
    remedies = [_expect(round_share(airtime))]
    if (stretch := stretch_to_keep_up(supply)) and stretch > outlook.max_stretch:
        add += ", close the gap with slow motion"
        remedies.insert(0, Remedy(f"Allow slow motion up to {stretch:g}x", "set", "buffer.max_stretch", stretch))
    cause = f"The GPUs make {short}. No buffer cures that."
    return Advice(cause, f"{add}, or declare the share that you expect.", tuple(remedies))


def _not_for_lack_of_servers(prompted: list[GeneratorState], short: str) -> Advice:
    if (worst := max(prompted, key=lambda generator: generator.pace.failures)).pace.failures and worst.last_error:
        return _failing(worst)
    return Advice(f"The last jobs made {short}.", "Wait for a few more: job times vary, so that may be chance.")


def _failing(generator: GeneratorState) -> Advice:
    return Advice(f"Jobs on {generator.name} fail: {generator.last_error}.", "Check that server's log.")


def _repeated_outages(scheduler: Scheduler) -> Advice | None:
    """They are no part of the supply, so they need naming."""
    worst = max(scheduler.generators.values(), key=lambda generator: generator.pace.outages * generator.usable)
    if not worst.usable or (outages := worst.pace.outages) < REPEATED_OUTAGES:
        return None
    cause = f"{outages} of the last {worst.pace.jobs} jobs on {worst.name} hung, or took many times as long as usual."
    return Advice(cause, "Check that server's log. A larger target rides out longer hangs.")


def _expect(share: float) -> Remedy:
    value = int(share) if share == int(share) else share
    return Remedy(f"Expect a fresh share of {100 * share:g}%", "set", "buffer.expected_fresh_share", value)


def _before_it_is_measured(scheduler: Scheduler, now: float) -> Advice | None:
    for generator in (g for g in scheduler.generators.values() if g.spec.takes_prompts and g.usable):
        clip = generator.pace.clip_seconds
        if (first := generator.pace.job_seconds) and first > clip:
            cause = f"The first job on {generator.name} took {first:.0f} s for {clip:.0f} s of footage."
            return Advice(cause, "A first job also compiles, so wait for the next ones.")
        if not first and (running := scheduler.running_on(generator)):
            cause = f"A job on {generator.name} has run for {now - running[0].started:.0f} s, and none is timed yet."
            return Advice(cause, "A first job also compiles. If that is too long for this server, check its log.")
    return None


def _held_in_preparing(scheduler: Scheduler, now: float) -> Advice | None:
    for job in (job for job in scheduler.jobs if job.stage is JobStage.PREPARING):
        usual = job.generator.pace.clip_seconds / (scheduler.preparing.supply or math.inf)
        if (age := now - job.stage_started) > max(LONG_PREPARING_SECONDS, 3 * usual):
            cause = f"Clip {job.id} of {job.generator.name} has been in preparing for {age:.0f} s."
            return Advice(cause, "Wait for it, or give it up.", (Remedy("Give the clip up", "remove", job.id),))
    return None
