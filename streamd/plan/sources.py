"""Where a plan's job times come from: a probe's trace, the channel's history, or a published profile."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from streamd.core.values.failures import FailureReason
from streamd.core.values.spec import Price
from streamd.generators.kinds import GENERATOR_KINDS
from streamd.h3.rules import time_factor
from streamd.h3.timings import TIMINGS
from streamd.media.size import Size, parse_size, size_from_text
from streamd.settings.generators.common import PromptedSettings
from streamd.settings.generators.fal import FalSettings
from streamd.settings.model import Settings
from streamd.store.database import DatabaseFailed
from streamd.store.job_times import read_job_times
from streamd.store.layout import DATABASE_FILE
from streamd.system.files import UnreadableText, read_text

PREPARE_SPEED = 5.0
"""Times real time. A profile has no figure of its own, so this is the low end of what `bench prepare` measures."""
JITTER_STEPS = 21
Seconds = Annotated[float, Field(ge=0, le=86_400)]
Jobs = Sequence[tuple[float, FailureReason | None]]


class NoTimes(Exception):
    """The message gives the cause and the fix."""


@dataclass(frozen=True)
class Server:
    """Each simulated job is drawn from `jobs`: its seconds, and what it failed with, if it did."""

    clip_seconds: float
    jobs: Jobs
    price: Price | None = None
    can_cancel: bool = True
    chain_clips: int = 1
    name: str | None = None
    """Of the generator whose history this is."""
    timed_sizes: Mapping[Size, Jobs] = field(default_factory=dict)
    sizes: Sequence[Size] = ()
    """Those that it may choose among. Without any, it has `jobs` alone."""
    size_prices: Mapping[Size, Price] = field(default_factory=dict)

    @property
    def supply(self) -> float:
        """At its smallest size."""
        jobs = self.jobs_at(min(self.sizes, key=lambda size: size.area)) if self.sizes else self.jobs
        made = sum(failure is None for _, failure in jobs)
        return made * self.clip_seconds / max(sum(seconds for seconds, _ in jobs), 0.001)

    def jobs_at(self, size: Size) -> Jobs:
        """A size that was not timed is estimated from the nearest that was."""
        nearest = size.nearest(self.timed_sizes)
        factor = time_factor(size, nearest)
        return [(seconds * factor, failure) for seconds, failure in self.timed_sizes[nearest]]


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
    size: Annotated[Size | None, BeforeValidator(size_from_text)] = None


class _Probe(BaseModel):
    simulated: bool
    price: Price | None = None
    width: Annotated[int, Field(ge=1)] = 1344
    height: Annotated[int, Field(ge=1)] = 768
    trace: list[_Trial]


def from_profile(name: str, jitter: float) -> Times:
    timing = TIMINGS[name]
    spread = [1 + jitter * (2 * step / (JITTER_STEPS - 1) - 1) for step in range(JITTER_STEPS)]
    timed: dict[Size, Jobs] = {
        size: [(timing.seconds_at(size) * factor, None) for factor in spread]
        for size in (timing.size, *timing.other_sizes)
    }
    server = Server(timing.clip_seconds, timed[timing.size], timed_sizes=timed)
    return Times(f"the {name} profile, with {jitter:.0%} jitter", [server], server.clip_seconds / PREPARE_SPEED)


def from_probe(path: Path) -> Times:
    """Blocks. `path` is a probe's folder, or the probe.json in it."""
    path = path / "probe.json" if path.is_dir() else path
    try:
        return from_probe_report(json.loads(read_text(path)), path)
    except UnreadableText as error:
        raise NoTimes(str(error)) from error
    except (ValidationError, ValueError, RecursionError) as error:
        raise NoTimes(f"{path} is not a probe's report; give the probe.json that `streamd probe` saved") from error


def from_probe_report(report: object, path: Path) -> Times:
    probe = _Probe.model_validate(report)
    warm = [trial for trial in probe.trace if trial.phase == "warm"]
    made = [trial for trial in warm if trial.prepared and trial.clip_seconds and not trial.error]
    if not made:
        raise NoTimes(f"no warm request in {path} gave a clip; run `streamd probe` again")
    timed: dict[Size, Jobs] = {}
    for size in dict.fromkeys(trial.size for trial in made):
        seconds = [trial.rendered or 0 for trial in made if trial.size == size]
        # A trace does not say when a request failed, so it is charged in full.
        failed = [(fmean(seconds), FailureReason.SERVER_ERROR)] * (
            sum(each.size == size for each in warm) - len(seconds)
        )
        timed[size or Size(probe.width, probe.height)] = [*((each, None) for each in seconds), *failed]
    preparing = fmean(max(0, (trial.prepared or 0) - (trial.completed or 0)) for trial in made)
    label = f"{len(warm)} warm requests in {path}{', a rehearsal' if probe.simulated else ''}"
    clip_seconds, sizes = fmean(trial.clip_seconds or 0 for trial in made), [*timed] if len(timed) > 1 else []
    server = Server(clip_seconds, next(iter(timed.values())), probe.price, timed_sizes=timed, sizes=sizes)
    return Times(label, [server], preparing)


def from_history(state_dir: Path, prices: Mapping[str, Price | None]) -> Times:
    """Blocks. The jobs of its present generators. It only reads, so the daemon may be running."""
    path = (state_dir / DATABASE_FILE).absolute()
    try:
        meta, measured = read_job_times(path)
    except DatabaseFailed as error:
        raise NoTimes(f"cannot read {path}: {error}; give the channel's --state-dir, or use --profile") from error
    kinds = meta.get("generators", {})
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
            timed_sizes={
                size: [
                    (job.generating_seconds, job.failure) for job in jobs if (job.generator, job.size) == (name, size)
                ]
                for size in {job.size for job in made if job.generator == name}
                if size
            },
            sizes=[*map(parse_size, meta.get("generator_sizes", {}).get(name, ()))],
        )
        for name in dict.fromkeys(job.generator for job in made)
    ]
    rehearsal = ", a rehearsal" if any(section.simulated for section in sections.values()) else ""
    return Times(
        f"the channel's last {len(jobs)} jobs{rehearsal}", servers, fmean(job.preparing_seconds for job in made)
    )


def with_traits(times: Times, settings: Settings, sizes: Sequence[Size]) -> Times:
    """Each server takes those of the file's generator of its name. One that has no name takes the first's."""
    prompted = {name: each for name, each in settings.named_generators.items() if isinstance(each, PromptedSettings)}

    def of(server: Server) -> Server:
        section = prompted.get(server.name or next(iter(prompted), ""))
        if section:
            server = replace(server, can_cancel=section.can_cancel, chain_clips=section.chain_clips)
        chosen = sizes or (section and section.listed_sizes) or server.sizes
        if chosen and not server.timed_sizes:
            raise NoTimes("the channel has yet to time a job with its size; use --trace or --profile")
        if isinstance(section, FalSettings) and section.sizes:
            prices = {size: section.price_at(size.nearest(section.listed_sizes)) for size in chosen}
            server = replace(server, price=section.price, size_prices=prices)
        return replace(server, sizes=chosen)

    return replace(times, servers=list(map(of, times.servers)))
