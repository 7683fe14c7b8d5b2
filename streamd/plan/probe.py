"""Measures one generator at one task and shape, through the code that the channel itself would use."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

import psutil

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.progress import JobProgress
from streamd.core.values.spec import COLD_DEADLINE_SECONDS
from streamd.generators.examining import examine
from streamd.generators.protocol import Generator, JobRequest
from streamd.media.footage import Footage
from streamd.prepare.duds import USUAL_CAUSES
from streamd.prepare.errors import BadFootage
from streamd.prepare.preparer import Preparer
from streamd.prepare.tasks import Check
from streamd.system.files import remove_files

MEMORY_SAMPLE_SECONDS = 0.2


@dataclass(frozen=True)
class ProbeSpec:
    idea: str
    script: str
    first_frame: bytes | None
    warm_runs: int
    co_batch: int
    """How many requests to send together at the end; 0 for none."""
    stagger_seconds: float
    refused_steps: int | None = None
    """A step count that the server refuses if it was launched as its profile says."""
    check: Check | None = None

    @property
    def requests(self) -> int:
        """At most."""
        return 1 + bool(self.refused_steps) + self.warm_runs + 2 + self.co_batch


class ProfileCheck(StrEnum):
    MATCH = "match"
    MISMATCH = "mismatch"
    UNKNOWN = "unknown"


@dataclass
class Trial:
    """One request. `submitted` counts from the probe's start, and the other times from `submitted`."""

    phase: str
    submitted: float
    rendered: float | None = None
    completed: float | None = None
    playable: float | None = None
    prepared: float | None = None
    clip_seconds: float | None = None
    peak_gpu_megabytes: float | None = None
    error: str | None = None


@dataclass
class _Stopwatch:
    trial: Trial
    tell: Callable[[str], None]
    started: float = field(default_factory=time.monotonic)

    def now(self) -> float:
        return round(time.monotonic() - self.started, 3)

    def accepted(self, remote_job_id: str | None = None) -> None:
        pass

    def advanced(self, progress: JobProgress) -> None:
        pass

    def rendered(self) -> None:
        self.trial.rendered = self.now()

    def held_up(self, problem: str | None, seconds: float) -> None:
        if problem:
            self.tell(f"  {problem}")

    def is_kept(self) -> bool:
        return False

    def prepared(self, clip_seconds: float) -> None:
        self.trial.prepared, self.trial.clip_seconds = self.now(), clip_seconds

    def playable(self, progress: object) -> None:
        self.trial.playable = self.trial.playable or self.now()


class Probe:
    def __init__(
        self, generator: Generator, preparer: Preparer, spec: ProbeSpec, clip_file: Path, tell: Callable[[str], None]
    ) -> None:
        self.trials: list[Trial] = []
        self.profile_check: ProfileCheck | None = None
        self.faults: list[str] = []
        """What the server said was wrong, before any request."""
        self._first_seed = secrets.randbits(30)  # A server may answer a request that it has seen from its cache.
        self._generator = generator
        self._preparer = preparer
        self._spec = spec
        self._clip_file = clip_file
        self._tell = tell
        self._started = time.monotonic()
        self._deadline_seconds = generator.spec.deadline_seconds or COLD_DEADLINE_SECONDS

    async def measure(self) -> None:
        """Stops early if the first request fails, since the rest would only fail the same way."""
        spec = self._spec
        with contextlib.suppress(JobFailed):  # The first request will fail the same way, and be reported.
            self.faults = await examine(self._generator)
        if self.faults:
            return
        self._tell("the first request, which is cold if the generator has only just started")
        if (await self._request("cold", prepare=True)).error:
            return
        if spec.refused_steps:
            self._tell(f"a request for {spec.refused_steps} steps, which a server of this profile refuses")
            self.profile_check = await self._check_profile(spec.refused_steps)
            if self.profile_check is ProfileCheck.MISMATCH:
                return
        for run in range(1, spec.warm_runs + 1):
            self._tell(f"warm request {run} of {spec.warm_runs}")
            await self._request("warm", prepare=True)
        self._tell("two requests at once, the second queued behind the first")
        await self._together("queued", 2, 0)
        if spec.co_batch:
            self._tell(f"{spec.co_batch} requests, {spec.stagger_seconds:g} s apart")
            await self._together("co-batch", spec.co_batch, spec.stagger_seconds)

    async def _check_profile(self, steps: int) -> ProfileCheck:
        """A base server takes a distilled model's few steps without a word, and gives a poor picture."""
        request = JobRequest(secrets.token_hex(8), self._spec.idea, self._spec.script, 0, steps=steps)
        try:
            async with asyncio.timeout(self._deadline_seconds):
                footage = await self._generator.generate(request, _Stopwatch(Trial("profile", 0), self._tell))
        except TimeoutError:
            self._tell(f"  no answer after {self._deadline_seconds:.0f} s")
            return ProfileCheck.UNKNOWN
        except JobFailed as failure:
            refused = failure.reason is FailureReason.REFUSED
            self._tell("  refused, as it should be" if refused else f"  failed, {failure.reason}: {failure}")
            return ProfileCheck.MATCH if refused else ProfileCheck.UNKNOWN
        await asyncio.to_thread(remove_files, footage.spooled)
        self._tell("  it was accepted")
        return ProfileCheck.MISMATCH

    async def _together(self, phase: str, count: int, apart: float) -> None:
        async with asyncio.TaskGroup() as requests:
            for index in range(count):
                await asyncio.sleep(apart if index else 0)
                requests.create_task(self._request(phase, prepare=False, ahead=count - 1))

    async def _request(self, phase: str, *, prepare: bool, ahead: int = 0) -> Trial:
        spec, trial = self._spec, Trial(phase, round(time.monotonic() - self._started, 3))
        self.trials.append(trial)
        watch = _Stopwatch(trial, self._tell)
        request = JobRequest(
            secrets.token_hex(8), spec.idea, spec.script, self._first_seed + len(self.trials), spec.first_frame
        )
        deadline = self._deadline_seconds * (1 + ahead)
        try:
            async with asyncio.timeout(deadline):
                footage = await self._generator.generate(request, watch)
            trial.completed, trial.peak_gpu_megabytes = watch.now(), footage.peak_gpu_megabytes
            trial.rendered = trial.rendered or trial.completed
            try:
                if prepare:
                    await self._prepare(footage, watch)
            finally:
                await asyncio.to_thread(remove_files, footage.spooled)
        except TimeoutError:
            trial.error = f"{FailureReason.DEADLINE}: no clip after {deadline:.0f} s"
        except JobFailed as failure:
            trial.error = f"{failure.reason}: {failure}"
        except BadFootage as error:
            trial.error = f"{FailureReason.BAD_OUTPUT}: {error}"
        self._tell(f"  failed, {trial.error}" if trial.error else f"  complete after {trial.completed:.2f} s")
        return trial

    async def _prepare(self, footage: Footage, watch: _Stopwatch) -> None:
        made = await self._preparer.prepare(footage, self._clip_file, check=self._spec.check, on_gop=watch.playable)
        if made.dud:
            raise BadFootage(f"its clip is a dud, with {made.dud}; watch {self._clip_file}. {USUAL_CAUSES}")
        watch.prepared(made.frames / made.fps)


class HostMemory:
    """The peak resident memory of a generator's processes, where they are on this machine and known."""

    def __init__(self, server_pid: int | None) -> None:
        self.peak_megabytes: float | None = None
        self._server_pid = server_pid

    async def watch(self) -> None:
        while True:
            if used := await asyncio.to_thread(self._sample):
                self.peak_megabytes = max(self.peak_megabytes or 0, round(used / 2**20, 1))
            await asyncio.sleep(MEMORY_SAMPLE_SECONDS)

    def _sample(self) -> int:
        with contextlib.suppress(psutil.Error):
            if self._server_pid:
                roots = [psutil.Process(self._server_pid)]
            else:
                roots = [
                    child
                    for child in psutil.Process().children()
                    if "streamd.generators.local." in " ".join(child.cmdline())
                ]
            return sum(member.memory_info().rss for root in roots for member in [root, *root.children(recursive=True)])
        return 0
