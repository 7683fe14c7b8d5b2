"""Measures one generator at one task and shape, through the code that the channel itself would use."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.spec import COLD_DEADLINE_SECONDS
from streamd.generators.examining import examine
from streamd.generators.profile_check import ProfileCheck, Unwatched, refuses
from streamd.generators.protocol import Generator, JobRequest
from streamd.media.footage import Footage
from streamd.media.size import Size, size_as_text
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
    sizes: Sequence[Size] = ()
    """Largest first. The smallest is timed first, since a GPU may lack the memory for the others."""

    @property
    def requests(self) -> int:
        """At most."""
        runs = len(self.sizes) * (1 + self.warm_runs) or 1 + self.warm_runs + 2 + self.co_batch
        return runs + bool(self.refused_steps)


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
    size: str | None = None


@dataclass
class _Stopwatch(Unwatched):
    trial: Trial
    tell: Callable[[str], None]
    started: float = field(default_factory=time.monotonic)
    deadline: asyncio.Timeout | None = None
    deadline_seconds: float = 0

    def now(self) -> float:
        return round(time.monotonic() - self.started, 3)

    def loading(self, step: str) -> None:
        """The generator gives up by itself on a load that makes no progress."""
        self.tell(f"  {step}")
        if self.deadline and not self.deadline.expired():
            self.deadline.reschedule(None)

    def paused(self, paused: bool) -> None:
        if self.deadline and self.deadline.when() is None and not paused:
            self.deadline.reschedule(asyncio.get_running_loop().time() + self.deadline_seconds)

    def rendered(self) -> None:
        self.trial.rendered = self.now()

    def held_up(self, problem: str | None, seconds: float) -> None:
        if problem:
            self.tell(f"  {problem}")

    def prepared(self, clip_seconds: float) -> None:
        self.trial.prepared, self.trial.clip_seconds = self.now(), clip_seconds

    def on_gop(self, progress: object) -> None:
        self.trial.playable = self.trial.playable or self.now()


def clip_file(folder: Path, size: Size | str | None = None) -> Path:
    return folder / (f"clip-{size}.mp4" if size else "clip.mp4")


class Probe:
    def __init__(
        self, generator: Generator, preparer: Preparer, spec: ProbeSpec, folder: Path, tell: Callable[[str], None]
    ) -> None:
        self.trials: list[Trial] = []
        self.profile_check: ProfileCheck | None = None
        self.faults: list[str] = []
        """What the server said was wrong, before any request."""
        self._first_seed = secrets.randbits(30)  # A server may answer a request that it has seen from its cache.
        self._generator = generator
        self._preparer = preparer
        self._spec = spec
        self._folder = folder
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
        if (await self._request("cold", prepare=True, size=next(reversed(spec.sizes), None), run=0)).error:
            return
        if spec.refused_steps:
            self._tell(f"a request for {spec.refused_steps} steps, which a server of this profile refuses")
            self.profile_check = await self._check_profile(spec.refused_steps)
            if self.profile_check is ProfileCheck.MISMATCH:
                return
        if spec.sizes:
            await self._time_sizes()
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
        try:
            async with asyncio.timeout(self._deadline_seconds):
                refused = await refuses(self._generator.generate, steps)
        except TimeoutError:
            self._tell(f"  no answer after {self._deadline_seconds:.0f} s")
            return ProfileCheck.UNKNOWN
        except JobFailed as failure:
            self._tell(f"  failed, {failure.reason}: {failure}")
            return ProfileCheck.UNKNOWN
        self._tell("  refused, as it should be" if refused else "  it was accepted")
        return ProfileCheck.MATCH if refused else ProfileCheck.MISMATCH

    async def _time_sizes(self) -> None:
        """Every size has the same seeds, so that their pictures are as alike as the model makes them."""
        for size in reversed(self._spec.sizes):
            if size != self._spec.sizes[-1]:
                self._tell(f"the first request at {size}, which may compile")
                if (await self._request("cold", prepare=True, size=size, run=0)).error:
                    continue
            for run in range(1, self._spec.warm_runs + 1):
                self._tell(f"warm request {run} of {self._spec.warm_runs} at {size}")
                await self._request("warm", prepare=True, size=size, run=run)

    async def _together(self, phase: str, count: int, apart: float) -> None:
        async with asyncio.TaskGroup() as requests:
            for index in range(count):
                await asyncio.sleep(apart if index else 0)
                requests.create_task(self._request(phase, prepare=False, ahead=count - 1))

    async def _request(
        self, phase: str, *, prepare: bool, ahead: int = 0, size: Size | None = None, run: int | None = None
    ) -> Trial:
        spec, trial = self._spec, Trial(phase, round(time.monotonic() - self._started, 3), size=size_as_text(size))
        self.trials.append(trial)
        seed = self._first_seed + (len(self.trials) if run is None else run)
        request = JobRequest(secrets.token_hex(8), spec.idea, spec.script, seed, spec.first_frame, size=size)
        deadline = self._deadline_seconds * (1 + ahead)
        watch = _Stopwatch(trial, self._tell, deadline_seconds=deadline)
        try:
            async with asyncio.timeout(deadline) as watch.deadline:
                footage = await self._generator.generate(request, watch)
            trial.completed, trial.peak_gpu_megabytes = watch.now(), footage.peak_gpu_megabytes
            trial.rendered = trial.rendered or trial.completed
            try:
                if prepare:
                    await self._prepare(footage, watch, size)
            finally:
                await asyncio.to_thread(remove_files, footage.spooled)
                if footage.free_memory:
                    await asyncio.to_thread(footage.free_memory)
        except TimeoutError:
            trial.error = f"{FailureReason.DEADLINE}: no clip after {deadline:.0f} s"
        except JobFailed as failure:
            trial.error = f"{failure.reason}: {failure}"
        except BadFootage as error:
            trial.error = f"{FailureReason.BAD_OUTPUT}: {error}"
        self._tell(f"  failed, {trial.error}" if trial.error else f"  complete after {trial.completed:.2f} s")
        return trial

    async def _prepare(self, footage: Footage, watch: _Stopwatch, size: Size | None) -> None:
        file = clip_file(self._folder, size)
        made = await self._preparer.prepare(footage, file, check=self._spec.check, fill=bool(size), on_gop=watch.on_gop)
        if made.dud:
            raise BadFootage(f"its clip is a dud, with {made.dud}; watch {file}. {USUAL_CAUSES}")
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
