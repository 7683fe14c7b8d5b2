"""Where a plan's job times come from: a probe's trace, the channel's history, or a published profile."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from streamd.core.values.failures import FailureReason
from streamd.core.values.spec import Price
from streamd.generators.kinds import GENERATOR_KINDS
from streamd.h3.timings import TIMINGS
from streamd.store.database import DatabaseFailed
from streamd.store.job_times import read_job_times
from streamd.store.layout import DATABASE_FILE
from streamd.system.files import UnreadableText, read_text

PREPARE_SPEED = 5.0
"""Times real time. A profile has no figure of its own, so this is the low end of the one in docs/performance.md."""
JITTER_STEPS = 21
Seconds = Annotated[float, Field(ge=0, le=86_400)]


class NoTimes(Exception):
    """The message gives the cause and the fix."""


@dataclass(frozen=True)
class Server:
    """Each simulated job is drawn from `jobs`: its seconds, and what it failed with, if it did."""

    clip_seconds: float
    jobs: Sequence[tuple[float, FailureReason | None]]
    price: Price | None = None
    can_cancel: bool = True
    chain_clips: int = 1
    name: str | None = None
    """Of the generator whose history this is."""

    @property
    def supply(self) -> float:
        made = sum(failure is None for _, failure in self.jobs)
        return made * self.clip_seconds / max(sum(seconds for seconds, _ in self.jobs), 0.001)


@dataclass(frozen=True)
class Times:
    label: str
    servers: Sequence[Server]
    """A pool of any size takes these in turn."""
    prepare_seconds: float


class _Trial(BaseModel):
    phase: str
    rendered: Seconds | None
    completed: Seconds | None
    prepared: Seconds | None
    clip_seconds: Annotated[float, Field(ge=0.1, le=3600)] | None
    error: str | None


class _Probe(BaseModel):
    simulated: bool
    price: Price | None = None
    trace: list[_Trial]


def from_profile(name: str, jitter: float) -> Times:
    timing = TIMINGS[name]
    spread = (1 + jitter * (2 * step / (JITTER_STEPS - 1) - 1) for step in range(JITTER_STEPS))
    server = Server(timing.clip_seconds, [(timing.job_seconds * factor, None) for factor in spread])
    return Times(f"the {name} profile, with {jitter:.0%} jitter", [server], server.clip_seconds / PREPARE_SPEED)


def from_probe(path: Path) -> Times:
    """Blocks. `path` is a probe's folder, or the probe.json in it."""
    path = path / "probe.json" if path.is_dir() else path
    try:
        probe = _Probe.model_validate(json.loads(read_text(path)))
    except UnreadableText as error:
        raise NoTimes(str(error)) from error
    except (ValidationError, ValueError, RecursionError) as error:
        raise NoTimes(f"{path} is not a probe's report; give the probe.json that `streamd probe` saved") from error
    warm = [trial for trial in probe.trace if trial.phase == "warm"]
    made = [trial for trial in warm if trial.prepared and trial.clip_seconds and not trial.error]
    if not made:
        raise NoTimes(f"no warm request in {path} gave a clip; run `streamd probe` again")
    seconds = [trial.rendered or 0 for trial in made]
    jobs: list[tuple[float, FailureReason | None]] = [(each, None) for each in seconds]
    # A trace does not say when a request failed, so it is charged in full.
    jobs += [(fmean(seconds), FailureReason.SERVER_ERROR)] * (len(warm) - len(made))
    preparing = fmean(max(0, (trial.prepared or 0) - (trial.completed or 0)) for trial in made)
    label = f"{len(warm)} warm requests in {path}{', a rehearsal' if probe.simulated else ''}"
    return Times(label, [Server(fmean(trial.clip_seconds or 0 for trial in made), jobs, probe.price)], preparing)


def from_history(state_dir: Path, prices: Mapping[str, Price | None]) -> Times:
    """Blocks. The jobs of its present generators. It only reads, so the daemon may be running."""
    path = (state_dir / DATABASE_FILE).absolute()
    try:
        kinds, measured = read_job_times(path)
    except DatabaseFailed as error:
        raise NoTimes(f"cannot read {path}: {error}; give the channel's --state-dir, or use --profile") from error
    sections = {name: GENERATOR_KINDS[kind].settings for name, kind in kinds.items() if kind in GENERATOR_KINDS}
    jobs = [job for job in measured if job.generator in sections and sections[job.generator].takes_prompts]
    if not (made := [job for job in jobs if job.failure is None]):
        raise NoTimes(f"the channel in {state_dir} has not finished a warm job yet; use --trace or --profile")
    servers = [
        Server(
            fmean(job.clip_seconds for job in made if job.generator == name),
            [(job.generating_seconds, job.failure) for job in jobs if job.generator == name],
            prices.get(name),
            getattr(sections[name], "can_cancel", True),
            name=name,
        )
        for name in dict.fromkeys(job.generator for job in made)
    ]
    rehearsal = ", a rehearsal" if any(section.simulated for section in sections.values()) else ""
    return Times(
        f"the channel's last {len(jobs)} jobs{rehearsal}", servers, fmean(job.preparing_seconds for job in made)
    )
