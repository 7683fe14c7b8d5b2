"""How far along the clip is that will end the slate."""

from collections.abc import Iterable
from dataclasses import dataclass

from streamd.core.air.buffer import Buffer
from streamd.core.air.director import Director
from streamd.core.air.opening import Opening
from streamd.core.jobs.job import Job
from streamd.core.stages import JobStage, SlateStage


@dataclass(frozen=True)
class NextClip:
    first: bool
    """No fresh clip has aired in this run."""
    stage: SlateStage
    elapsed_seconds: float | None = None
    expected_seconds: float | None = None
    ready_seconds: float | None = None
    """While the channel is opening: the footage that it has, and that it needs."""
    needed_seconds: float | None = None


def next_clip(buffer: Buffer, director: Director, opening: Opening, jobs: Iterable[Job], now: float) -> NextClip:
    stages, first = list(JobStage), not director.has_been_fresh
    job = max(jobs, key=lambda job: (stages.index(job.stage), -job.started), default=None)
    if director.on_air.held:
        return NextClip(first, SlateStage.HELD)
    if opening.pending:
        return NextClip(first, SlateStage.OPENING, None, None, round(opening.ready_seconds, 1), opening.needed_seconds)
    if buffer.lead_seconds or (job and job.stage is not JobStage.GENERATING):
        return NextClip(first, SlateStage.PREPARING)
    if job is None or not job.accepted:
        return NextClip(first, SlateStage.NO_JOB)
    return NextClip(first, SlateStage.GENERATING, round(now - job.started, 1), job.generator.pace.job_seconds)
