"""The metrics of the decisions. They need no running daemon, so the alert rules can be tried on simulated days."""

from collections.abc import Iterator

from prometheus_client.core import Metric

from streamd.core.channel import ChannelCore
from streamd.core.jobs.failures import FailureReason
from streamd.core.jobs.generator_state import Activity
from streamd.core.jobs.job import JobStage
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.outlook.alarms import Trouble
from streamd.monitoring.families import counter, gauge


def core_metrics(core: ChannelCore, now: float) -> Iterator[Metric]:
    yield from _buffer(core, now)
    yield from _air(core)
    yield from _generators(core.scheduler, now)


def _buffer(core: ChannelCore, now: float) -> Iterator[Metric]:
    outlook, incident = core.forecast.outlook(now), core.alarms.incident
    yield gauge("buffer_lead_seconds", "Fresh footage that is ready and has not aired.", core.buffer.lead_seconds)
    yield gauge("buffer_target_seconds", "The lead that generation aims for.", core.scheduler.target_seconds)
    yield gauge("buffer_empty_in_seconds", "The forecast; +Inf while supply keeps up.", outlook.empty_in)
    yield gauge("supply_ratio", "Seconds of footage that can be made ready each second.", outlook.supply)
    yield gauge("fresh_share", "Of the last hour's airtime.", core.fresh_share.value)
    yield gauge("expected_fresh_share", "As the operator declared it.", core.policy.expected_fresh_share)
    yield gauge("underrun_warning", "1 while an underrun is expected soon.", core.alarms.warning)
    troubles = {(str(trouble),): bool(incident and incident.trouble is trouble) for trouble in Trouble}
    yield gauge("incident", "1 while an incident is open.", troubles, "trouble")


def _air(core: ChannelCore) -> Iterator[Metric]:
    director = core.director
    yield counter("underruns", "Falls from fresh footage to a rerun or the slate.", director.underruns)
    aired = {(str(kind),): frames / core.fps for kind, frames in director.aired_frames.items()}
    yield counter("aired_seconds", "Airtime by kind.", aired, "kind")
    on_air = {(str(kind),): kind is director.on_air.kind for kind in director.aired_frames}
    yield gauge("on_air", "1 for the kind that is on air.", on_air, "kind")
    yield gauge("slate_held", "1 while an operator holds the slate on air.", director.holding_slate)


def _generators(scheduler: Scheduler, now: float) -> Iterator[Metric]:
    generators = scheduler.generators.items()
    up = {(name,): generator.up for name, generator in generators}
    yield gauge("generator_up", "0 while a generator is unreachable or keeps failing.", up, "generator")
    states = {(name, str(s)): s is scheduler.activity(g, now) for name, g in generators for s in Activity}
    yield gauge("generator_state", "1 for what a generator is doing.", states, "generator", "state")
    retries = {(name, str(reason)): g.retries[reason] for name, g in generators for reason in FailureReason}
    yield counter("generation_retries", "Failed jobs that were tried again.", retries, "generator", "reason")
    failures = {(name, str(reason)): g.failures[reason] for name, g in generators for reason in FailureReason}
    yield counter("generation_failures", "Failed jobs, retried or not.", failures, "generator", "reason")
    wasted = {(name,): generator.wasted_seconds for name, generator in generators}
    yield counter(
        "generation_wasted_seconds", "Generator time spent on failed and cancelled jobs.", wasted, "generator"
    )
    yield counter("prompts_dropped", "Prompts that were given up on.", scheduler.dropped_prompts)
    jobs = {(str(stage),): sum(job.stage is stage for job in scheduler.jobs) for stage in JobStage}
    yield gauge("jobs", "Jobs in each stage.", jobs, "stage")
