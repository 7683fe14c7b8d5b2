"""Why fresh footage is short, and what to do about it, in plain words."""

import math

from streamd.core.forecast.expected_share import SHARE_THRESHOLD
from streamd.core.forecast.forecast import Forecast
from streamd.core.forecast.sizing import round_share, stretch_to_keep_up
from streamd.core.forecast.target import BufferTarget
from streamd.core.health.view import Cause, View
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.pool.generator_state import GeneratorState
from streamd.core.review.pending import PendingClips
from streamd.core.stages import JobStage
from streamd.core.values.entry import Hold
from streamd.core.values.failures import FailureReason
from streamd.core.values.verdict import Advice, Remedy

LONG_PREPARING_SECONDS = 15
REPEATED_OUTAGES = 3
FLAGGED_IN_A_ROW = 3


def advise(
    view: View, scheduler: Scheduler, pending: PendingClips, target: BufferTarget, *, is_alarmed: bool
) -> Advice | None:
    """The most pressing cause, or None if the generators do what is expected of them."""
    if fault := view.storage_fault or _generator_fault(view, scheduler):
        return fault
    if pending.failures:
        return Advice(*pending.failure_in_words)
    if view.has(Cause.FORCED_SLATE, Cause.BUDGET):
        return None
    if advice := _in_review(pending, is_short=is_alarmed or not view.lead_seconds):
        return advice
    if is_alarmed and (advice := _stuck_in_preparing(scheduler, view.now)):
        return advice
    if view.forecast.supply is None:
        at_first = sum(g.times.likely_supply or math.inf for g in view.in_use if g.usable)
        return (
            _before_it_is_measured(scheduler, view.now)
            if is_alarmed or at_first < SHARE_THRESHOLD * view.share
            else None
        )
    if view.has(Cause.SLOW):
        advice = _too_slow(view, scheduler, is_alarmed=is_alarmed)
    else:
        advice = _repeated_outages(scheduler) if is_alarmed else None
    if not advice and is_alarmed and target.is_too_small and not (view.reserve and view.buffer_is_full):
        automatic = Remedy("Let streamd size it", "set", "buffer.target_seconds", "auto")
        return Advice(
            f"The target is too small for the lead's dips, of up to {target.deepest_dip:.0f} s.",
            "Raise it.",
            (automatic,),
        )
    return advice


def _generator_fault(view: View, scheduler: Scheduler) -> Advice | None:
    if down := next((generator for generator in view.in_use if generator.up is False), None):
        fix = f"Check {_log_of(down)}" if down.spec.takes_prompts else "Check that folder"
        return Advice(f"{down.name} is down: {down.problem}.", f"{fix}. streamd takes it back by itself.")
    # Where jobs run side by side, one can stick though its generator does not hang.
    jobs = (job for g in view.in_use if g.hangs or g.spec.max_in_flight > 1 for job in scheduler.jobs_of(g))
    if job := next((job for job in jobs if job.is_overdue(view.now)), None):
        generator, age = job.generator, job.age(view.now)
        if job.server_progress and job.server_progress.queued:
            return Advice(
                f"A job on {generator.name} has waited for {age:.0f} s behind others' jobs.", "Check its queue."
            )
        usual = f"where {job.rung.times.job_seconds:.1f} s is usual"
        check = f"A first job may also load the model and compile. If that is too long, check {_log_of(generator)}"
        return Advice(
            f"A job on {generator.name} is overdue: it has run for {age:.0f} s, {usual}.",
            f"{check if job.rung.cold else _for_a_hang(generator)}. "
            f"streamd gives the job up at {job.deadline_seconds:.0f} s and tries again.",
        )
    if hung := next((generator for generator in view.in_use if generator.hangs), None):
        missed = (
            hung.last_error if hung.last_reason is FailureReason.DEADLINE else "no clip has come since one was overdue"
        )
        return Advice(f"Jobs on {hung.name} hang: {missed}.", f"{_for_a_hang(hung)}.")
    return None


def _log_of(generator: GeneratorState) -> str:
    return "that server and its log" if generator.spec.is_a_server else "streamd's log"


def _for_a_hang(generator: GeneratorState) -> str:
    return "Check that server, and restart it if it hangs" if generator.spec.is_a_server else "Check streamd's log"


def _in_review(pending: PendingClips, *, is_short: bool) -> Advice | None:
    """Clips that wait for a person, or are flagged, matter only once fresh footage `is_short`."""
    look = "under Review in the console, or with: streamd review"
    if (count := pending.counts[Hold.APPROVAL]) and (is_short or pending.is_full):
        stopped = ", so no more are made" if pending.is_full else ""
        waiting = "A clip waits" if count == 1 else f"{count} clips wait"
        return Advice(f"{waiting} for approval{stopped}.", f"Release or delete each {look}")
    if is_short and pending.flagged_in_a_row >= FLAGGED_IN_A_ROW:
        return Advice(f"The review has flagged the last {pending.flagged_in_a_row} clips.", f"Watch them {look}")
    if is_short and pending.is_full:
        cause = f"{len(pending.waiting)} clips wait to be checked, so no more are made."
        return Advice(cause, "Check review.url's server.")
    return None


def _too_slow(view: View, scheduler: Scheduler, *, is_alarmed: bool) -> Advice | None:
    generators, forecast = scheduler.generators.values(), view.forecast
    supply, airtime = forecast.supply or 0, forecast.airtime_supply or 0
    if drained := next((generator for generator in generators if generator.drained), None):
        was_down = f", and was down: {drained.problem}" if drained.problem else ""
        resume = Remedy(f"Resume {drained.name}", "resume", drained.name)
        return Advice(f"{drained.name} is drained{was_down}.", "Put it back once it is fit.", (resume,))
    slowed = " with slow motion" if forecast.stretch > 1 else ""
    short = f"{supply:.2g} s of footage a second, so{slowed} at most {airtime:.0%} of airtime can be fresh"
    if forecast.bottleneck is JobStage.PREPARING:
        more = f"Raise prepare.workers by {max(1, forecast.more_workers or 0)}, with a core for each,"
        cause = f"Preparing manages {short}. No buffer cures that."
        return Advice(cause, f"{more} or use a faster prepare.preset or a smaller picture.")
    if not (prompted := [generator for generator in generators if generator.spec.takes_prompts]):
        if scheduler.jobs:
            return Advice("The folder's next file is still being prepared.", "Wait for it.")
        return Advice("The folder has no new files.", "Add some, or declare that reruns are expected.", (_expect(0),))
    if failing := next((generator for generator in generators if generator.failed_seconds), None):
        return _failing(failing)
    if not is_alarmed and any(0 < len(scheduler.running_on(g)) < g.spec.max_in_flight for g in prompted):
        return None  # It is not being asked for all that it can do, so its supply shows only what was wanted.
    if sum(generator.times.highest_supply for generator in prompted) * forecast.stretch >= view.least_supply:
        return _not_for_lack_of_servers(prompted, short) if is_alarmed or view.share == 1 else None
    return _too_few_servers(prompted, forecast, view.share, short)


def _too_few_servers(prompted: list[GeneratorState], forecast: Forecast, share: float, short: str) -> Advice:
    supply, airtime = forecast.supply or 0, forecast.airtime_supply or 0
    servers = forecast.more_servers if share == 1 or not airtime else math.ceil((share / airtime - 1) * len(prompted))
    add = f"Add {max(1, servers or 0)} more {'servers' if (servers or 0) > 1 else 'server'} like these"
    remedies = [_expect(round_share(airtime))]
    if (stretch := stretch_to_keep_up(supply)) and stretch > forecast.max_stretch:
        add += ", close the gap with slow motion"
        remedies.insert(0, Remedy(f"Allow slow motion up to {stretch:g}x", "set", "buffer.max_stretch", stretch))
    cause = f"The GPUs make {short}. No buffer cures that."
    return Advice(cause, f"{add}, or declare the share that you expect.", tuple(remedies))


def _not_for_lack_of_servers(prompted: list[GeneratorState], short: str) -> Advice:
    if (worst := max(prompted, key=lambda generator: generator.ladder.failures)).ladder.failures and worst.last_error:
        return _failing(worst)
    return Advice(f"The last jobs made {short}.", "Wait for a few more: job times vary, so that may be chance.")


def _failing(generator: GeneratorState) -> Advice:
    return Advice(f"Jobs on {generator.name} fail: {generator.last_error}.", f"Check {_log_of(generator)}.")


def _repeated_outages(scheduler: Scheduler) -> Advice | None:
    """They are no part of the supply, so they need naming."""
    worst = max(scheduler.generators.values(), key=lambda generator: generator.ladder.outages * generator.usable)
    if not worst.usable or (outages := worst.ladder.outages) < REPEATED_OUTAGES:
        return None
    cause = f"{outages} of the last {worst.ladder.jobs} jobs on {worst.name} hung, or took many times as long as usual."
    return Advice(cause, f"Check {_log_of(worst)}. A larger target rides out longer hangs.")


def _expect(share: float) -> Remedy:
    value = int(share) if share == int(share) else share
    return Remedy(f"Expect a fresh share of {100 * share:g}%", "set", "buffer.expected_fresh_share", value)


def _before_it_is_measured(scheduler: Scheduler, now: float) -> Advice | None:
    for generator in (g for g in scheduler.generators.values() if g.spec.takes_prompts and g.usable):
        clip = generator.times.clip_seconds
        if (first := generator.times.job_seconds) and first > clip:
            cause = f"The first job on {generator.name} took {first:.0f} s for {clip:.0f} s of footage."
            return Advice(cause, "A first job also compiles, so wait for the next ones.")
        if not first and (running := scheduler.running_on(generator)):
            if step := running[0].loading:
                return Advice(f"{generator.name} is loading its model: {step}.", "Wait for it.")
            cause = (
                f"A job on {generator.name} has run for {running[0].busy_seconds(now):.0f} s, and none is timed yet."
            )
            return Advice(cause, "A first job also compiles. If that is too long, check its log.")
    return None


def _stuck_in_preparing(scheduler: Scheduler, now: float) -> Advice | None:
    for job in (job for job in scheduler.jobs if job.stage is JobStage.PREPARING):
        usual = job.generator.times.clip_seconds / (scheduler.preparing.supply or math.inf)
        if (age := now - job.stage_started) > max(LONG_PREPARING_SECONDS, 3 * usual):
            cause = f"Clip {job.id} of {job.generator.name} has been in preparing for {age:.0f} s."
            return Advice(cause, "Wait for it, or give it up.", (Remedy("Give the clip up", "remove", job.id),))
    return None
