"""The daemon's side of preparing: a queue in front of the worker processes."""

import asyncio
import itertools
import logging
import math
import sys
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import Any

from streamd.media.footage import Footage
from streamd.prepare.errors import BadFootage
from streamd.prepare.tasks import CannotWrite, GoOn, Prepared, Progressed, Recipe, Task, Unreadable
from streamd.settings.model import Settings
from streamd.system.children import supervise
from streamd.system.connection import ChildDied, Connection
from streamd.system.reports import Metric, Reporter, counter

log = logging.getLogger(__name__)

ATTEMPTS = 3
"""A clip that kills this many workers is taken to be the cause."""
STUCK_SECONDS = 120.0
DISK_RETRY_SECONDS = 2.0
NICENESS = 10

Supervise = Callable[
    [str, str, Callable[[Connection], Awaitable[None]], Callable[[str], None]], Coroutine[Any, Any, None]
]


class Priority(IntEnum):
    REQUESTED = 0
    FRESH = 1
    FILLER = 2


@dataclass(order=True)
class _Entry:
    """Ordered by arrival, so that one which is put back keeps its place."""

    arrival: int
    priority: Priority = field(compare=False)
    task: Task = field(compare=False)
    on_start: Callable[[], None] = field(compare=False)
    on_gop: Callable[[Progressed], None] = field(compare=False)
    outcome: asyncio.Future[Prepared | Unreadable] = field(compare=False)
    crashes: int = field(default=0, compare=False)


def recipe_for(settings: Settings) -> Recipe:
    limits = settings.prepare
    return Recipe(settings.format, limits.loudness_lufs, limits.max_clip_seconds, limits.max_clip_bytes)


class Preparer(Reporter):
    """Each priority has its own workers, because a process cannot take back the priority that it gave up, nor lay a
    clip aside. Between GOPs, a worker waits while one of a higher priority is at work."""

    def __init__(
        self, recipe: Recipe, workers: int, *, takes_requests: bool = False, run_worker: Supervise = supervise
    ) -> None:
        """Tests replace `run_worker` to get canned GOPs without a process."""
        self.disk_problem: str | None = None
        self._unreadable = 0
        self._crashes = 0
        self._run_worker = run_worker
        self._recipe = recipe
        self._workers = {Priority.REQUESTED: int(takes_requests), Priority.FRESH: workers, Priority.FILLER: 1}
        # Callers wait for their entry, and the scheduler starts no job while entries pile up: that is the bound.
        self._queues = {priority: asyncio.PriorityQueue[_Entry]() for priority in Priority}
        self._at_work: Counter[Priority] = Counter()
        self._one_finished = asyncio.Event()
        self._filler_wanted = asyncio.Event()
        self._arrivals = itertools.count()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for priority, count in self._workers.items():
                if priority is Priority.FILLER:
                    await self._filler_wanted.wait()  # Most channels never need this one.
                for _ in range(count):
                    serve = partial(self._serve, priority)
                    group.create_task(
                        self._run_worker("a preparing worker", "streamd.prepare.worker", serve, self._crashed)
                    )

    async def prepare(
        self,
        footage: Footage,
        destination: Path,
        priority: Priority = Priority.FRESH,
        *,
        own_file: bool = False,
        caption: str | None = None,
        skip_first_frame: bool = False,
        keep_last_frame: bool = False,
        stretch: float = 1,
        tags: Mapping[str, str] | None = None,
        on_start: Callable[[], None] = lambda: None,
        on_gop: Callable[[Progressed], None] = lambda progress: None,
    ) -> Prepared:
        """Write the footage's clip file. Unreadable footage is named in the log, counted, and raises BadFootage."""
        requested = priority is Priority.REQUESTED
        # What streamd has stored met the limits of its day, and must not be lost to tighter ones.
        recipe = replace(self._recipe, max_seconds=math.inf, max_bytes=sys.maxsize) if own_file else self._recipe
        options = caption, skip_first_frame, keep_last_frame, requested, stretch, tags or {}
        task = Task(footage.source, recipe, destination, *options)
        entry = _Entry(
            next(self._arrivals), priority, task, on_start, on_gop, asyncio.get_running_loop().create_future()
        )
        self._enqueue(entry)
        outcome = await entry.outcome
        if isinstance(outcome, Unreadable):
            self._unreadable += 1
            log.warning("skipping %s: %s", footage.label, outcome.cause)
            raise BadFootage(outcome.cause)
        return outcome

    def status(self, now: float) -> dict[str, Any]:
        return {"preparing": {"unreadable_clips": self._unreadable, "worker_crashes": self._crashes}}

    def metrics(self, now: float) -> Iterator[Metric]:
        yield counter("clips_unreadable", "Clips that could not be prepared.", self._unreadable)
        yield counter("worker_crashes", "Preparing workers that had to be replaced.", self._crashes)

    def _enqueue(self, entry: _Entry) -> None:
        self._queues[entry.priority].put_nowait(entry)
        if entry.priority is Priority.FILLER:
            self._filler_wanted.set()

    async def _serve(self, priority: Priority, connection: Connection) -> None:
        await connection.send(0 if priority is Priority.REQUESTED else NICENESS)
        while True:
            entry = await self._queues[priority].get()
            if entry.outcome.done():
                continue
            entry.on_start()
            self._at_work[priority] += 1
            try:
                outcome = await self._attempt(entry, connection)
            except ChildDied:
                entry.crashes += 1
                self._settle(entry, Unreadable("it crashes the decoder") if entry.crashes >= ATTEMPTS else None)
                raise
            finally:
                self._at_work[priority] -= 1
                self._one_finished.set()
            if isinstance(outcome, CannotWrite):
                # The clip has cost GPU time, so it waits for space. Generation waits behind it.
                if self.disk_problem is None:
                    log.error("cannot write clips: %s; free space in the state directory", outcome.cause)
                self.disk_problem = outcome.cause
                await asyncio.sleep(DISK_RETRY_SECONDS)
                self._settle(entry, None)
            else:
                self.disk_problem = None
                self._settle(entry, outcome)

    async def _attempt(self, entry: _Entry, connection: Connection) -> Prepared | Unreadable | CannotWrite:
        await connection.send(entry.task)
        while True:
            try:
                async with asyncio.timeout(STUCK_SECONDS):
                    message: Progressed | Prepared | Unreadable | CannotWrite = await connection.receive()
            except TimeoutError:
                raise ChildDied(f"no progress for {STUCK_SECONDS:g} s") from None
            if not isinstance(message, Progressed):
                return message
            if not entry.outcome.done():
                entry.on_gop(message)
            while any(self._at_work[other] for other in Priority if other < entry.priority):
                self._one_finished.clear()
                await self._one_finished.wait()
            await connection.send(GoOn())

    def _settle(self, entry: _Entry, outcome: Prepared | Unreadable | None) -> None:
        """Without an outcome, the entry takes its old place in the queue."""
        if outcome is None:
            self._enqueue(entry)
        elif not entry.outcome.done():
            entry.outcome.set_result(outcome)

    def _crashed(self, cause: str) -> None:
        self._crashes += 1
