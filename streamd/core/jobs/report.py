"""The status and metrics of the generators and their jobs."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from streamd.core.jobs.scheduler import Scheduler
from streamd.core.jobs.supply import supply_of
from streamd.core.pool.generator_state import Activity, GeneratorState
from streamd.core.stages import JobStage
from streamd.core.values.failures import FailureReason
from streamd.system.reports import Metric, Problem, Reporter, counter, gauge, rounded


class JobsReport(Reporter):
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def status(self, now: float) -> dict[str, Any]:
        scheduler, generators = self._scheduler, self._scheduler.generators.values()
        return {
            "in_flight_seconds": round(scheduler.in_flight_seconds, 3),
            "retries": sum(generator.retries.total() for generator in generators),
            "dropped_prompts": scheduler.scenes.dropped,
            "generators": [self._generator(generator, now) for generator in generators],
            "preparing": {"behind": scheduler.preparing_is_behind},
        }

    def metrics(self, now: float) -> Iterator[Metric]:
        scheduler, generators = self._scheduler, self._scheduler.generators.items()
        up = {name: generator.up for name, generator in generators}
        yield gauge("generator_up", "0 while a generator is unreachable or keeps failing.", up, "generator")
        overdue = {name: generator.hangs for name, generator in generators}
        yield gauge("generator_overdue", "1 while a generator's jobs hang.", overdue, "generator")
        states = {(name, s): s is scheduler.activity(g, now) for name, g in generators for s in Activity}
        yield gauge(
            "generator_state",
            "1 for what a generator is doing: idle, busy, held_back by preparing, resting or drained.",
            states,
            "generator",
            "state",
        )
        retries = {(name, reason): g.retries[reason] for name, g in generators for reason in FailureReason}
        yield counter("generation_retries", "Failed jobs that were tried again.", retries, "generator", "reason")
        failures = {(name, reason): g.failures[reason] for name, g in generators for reason in FailureReason}
        yield counter("generation_failures", "Failed jobs, retried or not.", failures, "generator", "reason")
        wasted = {name: generator.wasted_seconds for name, generator in generators}
        yield counter(
            "generation_wasted_seconds", "Generator time spent on failed and cancelled jobs.", wasted, "generator"
        )
        rungs = {(g.name, str(rung.size)): (g, rung) for g in scheduler.prompted for rung in g.ladder.rungs}
        clips = {key: generator.clips[rung] for key, (generator, rung) in rungs.items()}
        yield counter("generated_clips", "Clips made at each size.", clips, "generator", "size")
        chosen = {key: rung is generator.ambient for key, (generator, rung) in rungs.items()}
        yield gauge("ambient_size", "1 for the size of a generator's next ambient scene.", chosen, "generator", "size")
        yield counter("prompts_dropped", "Prompts that were given up on.", scheduler.scenes.dropped)
        jobs = {stage: sum(job.stage is stage for job in scheduler.jobs) for stage in JobStage}
        yield gauge("jobs", "Jobs that are generating, fetching, waiting for a worker, or preparing.", jobs, "stage")

    def problems(self) -> dict[str, str | None]:
        return {f"generator {name}": generator.problem for name, generator in self._scheduler.generators.items()}

    def problems_to_alert(self, now: float) -> Iterator[Problem]:
        for name, generator in self._scheduler.generators.items():
            if generator.problem and not generator.drained:
                cause, action = f"The last error: {generator.problem}.", "Check it. streamd takes it back by itself."
                yield Problem(f"generator {name}", f"Generator {name} is down.", cause, action, "generator_down", 120)

    def _generator(self, generator: GeneratorState, now: float) -> dict[str, Any]:
        return {
            "name": generator.name,
            "up": generator.up,
            "state": self._scheduler.activity(generator, now),
            "drained": generator.drained,
            "overdue": generator.hangs,
            "supply": rounded(supply_of(generator, self._scheduler, now), 4),
            "last_error": generator.last_error,
            "clips": generator.delivered,
            "clip_seconds": round(generator.times.clip_seconds, 3),
            "generation_seconds": rounded(generator.ambient.times.job_seconds, 3),
            "deadline_seconds": round(generator.deadline_seconds(generator.ambient), 1),
            "size": str(generator.ambient.size) if generator.spec.takes_prompts else None,
            "sizes": [
                {"size": str(rung.size), "clips": generator.clips[rung], "measured": bool(rung.times.warm_clips)}
                | {"generation_seconds": rounded(rung.times.job_seconds, 3), "supply": rounded(rung.times.supply, 4)}
                | {"failing": rung.rests_until is not None}
                for rung in generator.ladder.rungs
                if generator.spec.takes_prompts
            ],
            "failures": dict(generator.failures),
            "retries": dict(generator.retries),
            "cancelled": generator.cancelled,
            "wasted_seconds": round(generator.wasted_seconds, 3),
            "jobs": [
                {"id": job.id, "prompt": job.order.prompt.text, "stage": job.stage}
                | {"seconds": round(job.age(now), 1), "overdue": job.is_overdue(now), "prompt_id": job.order.prompt.id}
                | {"withdrawn": job.withdrawn, "progress": job.server_progress and asdict(job.server_progress)}
                | {"size": str(job.rung.size) if generator.spec.takes_prompts else None}
                | {"usual_seconds": rounded(job.rung.times.job_seconds, 3), "loading": job.loading}
                | {"paused": job.is_paused, "paused_seconds": round(job.paused_seconds(now), 3)}
                for job in self._scheduler.jobs_of(generator)
            ],
        }
