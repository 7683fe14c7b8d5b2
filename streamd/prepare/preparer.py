"""The daemon's side of preparing: a queue in front of the worker processes."""

import asyncio
import contextlib
import itertools
import logging
import math
import sys
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from streamd.media.caption import Caption
from streamd.media.footage import Footage
from streamd.prepare.attempt import Attempt, Entry, Priority, Worker
from streamd.prepare.errors import BadFootage, Cancelled, ReadFailed
from streamd.prepare.tasks import (
    CannotWrite,
    Check,
    GoOn,
    Outcome,
    Prepared,
    Progressed,
    Recipe,
    Started,
    Stop,
    Stopped,
    Task,
    Unreadable,
)
from streamd.prepare.time_limit import TICK_SECONDS, OutOfTime, TimeLimit
from streamd.settings.model import Settings
from streamd.system.children import supervise
from streamd.system.connection import ChildDied, Connection
from streamd.system.reports import Metric, Reporter, counter

log = logging.getLogger(__name__)

ATTEMPTS = 3
"""A clip that kills or hangs this many workers is taken to be the cause."""
DISK_RETRY_SECONDS = 2.0
SPOOL_READ_ATTEMPTS = 30
"""Spooled footage has cost GPU time, and nothing else would offer it again."""
NICENESS = 10

Supervise = Callable[
    [str, str, Callable[[Connection], Awaitable[None]], Callable[[str], None]], Coroutine[Any, Any, None]
]


class _Unwanted(Exception):
    """The worker is deep in a clip that has been cancelled."""


def recipe_for(settings: Settings) -> Recipe:
    limits = settings.prepare
    return Recipe(
        settings.format,
        limits.loudness_lufs,
        limits.max_clip_seconds,
        limits.max_clip_bytes,
        has_slow_preset=not limits.preset,
    )


class Preparer(Reporter):
    """Each priority has its own workers, because a process cannot take back the priority that it gave up, nor lay a
    clip aside. Between GOPs, a worker waits while one of a higher priority is at work. For a requested clip, the
    others are suspended at once."""

    def __init__(
        self, recipe: Recipe, workers: int, *, takes_requests: bool = False, run_worker: Supervise = supervise
    ) -> None:
        """Tests replace `run_worker` to get canned GOPs without a process."""
        self.disk_problem: str | None = None
        self._unreadable = 0
        self._crashes = 0
        self._by_preset = {"fast": 0, "slow": 0}
        self._run_worker = run_worker
        self._recipe = recipe
        self._workers = {Priority.REQUESTED: int(takes_requests), Priority.FRESH: workers, Priority.FILLER: 1}
        # Callers wait for their entry, and the scheduler starts no job while entries pile up: that is the bound.
        self._queues = {priority: asyncio.PriorityQueue[Entry]() for priority in Priority}
        self._attempts: list[Attempt] = []
        self._changed = asyncio.Event()
        """An attempt has ended, or its clip is no longer wanted."""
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
        is_copy: bool = False,
        check: Check | None = None,
        caption: Caption | None = None,
        skip_first_frame: bool = False,
        keep_last_frame: bool = False,
        stretch: float = 1,
        fill: bool = False,
        tags: Mapping[str, str] | None = None,
        thumbnail: Path | None = None,
        spare_seconds: Callable[[], float] = lambda: 0,
        on_start: Callable[[], None] = lambda: None,
        on_gop: Callable[[Progressed], None] = lambda progress: None,
    ) -> Prepared:
        """Write the footage's clip file. Cancelling this stops the worker's work on it, and removes what it wrote.

        Footage that cannot be used is named in the log, counted, and raises BadFootage. If only a read has failed, that
        is a ReadFailed, which the caller should try again.
        """
        requested = priority is Priority.REQUESTED
        # What streamd has stored met the limits of its day, and must not be lost to tighter ones.
        recipe = replace(self._recipe, max_seconds=math.inf, max_bytes=sys.maxsize) if is_copy else self._recipe
        options = caption, skip_first_frame, keep_last_frame, requested, stretch, tags or {}, thumbnail, is_copy, check
        task = Task(footage.source, recipe, destination, *options, fill=fill)
        future = asyncio.get_running_loop().create_future()
        future.add_done_callback(lambda _: self._changed.set())
        self._enqueue(Entry(next(self._arrivals), priority, footage, task, spare_seconds, on_start, on_gop, future))
        try:
            outcome: Prepared | Unreadable = await future
        except asyncio.CancelledError:
            footage.on_outcome(None)
            raise
        except Cancelled as cancelled:
            footage.on_outcome(cancelled)
            raise
        if isinstance(outcome, Prepared):
            self._by_preset["slow" if outcome.slow else "fast"] += 1
            for note in outcome.notes:
                log.warning("%s: %s", footage.label, note)
            footage.on_outcome(None)
            return outcome
        if not outcome.may_pass or footage.spooled:
            self._unreadable += 1
            log.warning("skipping %s: %s", footage.label, outcome.cause)
        footage.on_outcome(error := (ReadFailed if outcome.may_pass else BadFootage)(outcome.cause))
        raise error

    def cancel(self, clip_id: str) -> bool:
        """Stop work on new footage that the status names. Returns whether there was any."""
        for entry in (attempt.entry for attempt in self._attempts):
            if entry.clip_id == clip_id and not (entry.outcome.done() or entry.task.is_copy):
                entry.outcome.set_exception(Cancelled("the operator cancelled it"))
                return True
        return False

    def status(self, now: float) -> dict[str, Any]:
        counts = {"unreadable_clips": self._unreadable, "worker_crashes": self._crashes}
        clips = [attempt.status() for attempt in self._attempts]
        return {"preparing": counts | {"profile": self._recipe.format.profile, "clips": clips}}

    def problems(self) -> dict[str, str | None]:
        slow = (attempt for attempt in self._attempts if attempt.limit.worrying and not attempt.paused)
        return {"preparing": next((attempt.problem for attempt in slow), None)}

    def metrics(self, now: float) -> Iterator[Metric]:
        yield counter(
            "clips_prepared",
            "Clips prepared with the fast or the slow preset. One that is set counts as fast.",
            self._by_preset,
            "preset",
        )
        yield counter("clips_unreadable", "Clips that could not be prepared.", self._unreadable)
        yield counter("worker_crashes", "Preparing workers that had to be replaced.", self._crashes)

    def _enqueue(self, entry: Entry) -> None:
        self._queues[entry.priority].put_nowait(entry)
        if entry.priority is Priority.FILLER:
            self._filler_wanted.set()

    async def _serve(self, priority: Priority, connection: Connection) -> None:
        """Returns, or raises ChildDied, to have the worker replaced."""
        worker = Worker(connection)
        await connection.send(0 if priority is Priority.REQUESTED else NICENESS)
        while True:
            entry = await self._queues[priority].get()
            if entry.outcome.done():
                continue
            entry.on_start()
            try:
                outcome = await self._attempt(entry, worker)
            except _Unwanted:
                await self._give_up(entry, None)
                return
            except OutOfTime as error:
                await self._give_up(entry, Unreadable(str(error)))
                return
            except ChildDied as error:
                entry.crashes += 1
                cause = f"it hangs the worker ({error})" if str(error) else "it crashes the decoder"
                await self._give_up(entry, Unreadable(cause) if entry.crashes >= ATTEMPTS else None)
                raise
            await self._conclude(entry, outcome)

    async def _attempt(self, entry: Entry, worker: Worker) -> Outcome:
        self._attempts.append(attempt := Attempt(entry, worker, TimeLimit(entry.crashes)))
        try:
            hurried = entry.priority is Priority.REQUESTED or not self._queues[entry.priority].empty()
            await worker.connection.send(replace(entry.task, spare_seconds=0 if hurried else entry.spare_seconds()))
            self._make_room_for_requests()
            while isinstance(message := await self._receive(attempt, worker), Started | Progressed):
                if isinstance(message, Started):
                    worker.pid = message.pid
                    self._make_room_for_requests()
                    continue
                if not entry.outcome.done():
                    entry.on_gop(message)
                if not message.is_whole:
                    continue
                attempt.limit.gop_done()
                attempt.progress = min(1, (message.index + 1) * message.fps / message.frames)
                await self._give_way(attempt)
                await worker.connection.send(Stop() if entry.outcome.done() else GoOn())
            return message
        finally:
            self._attempts.remove(attempt)
            worker.suspend(False)
            self._make_room_for_requests()
            self._changed.set()

    async def _receive(self, attempt: Attempt, worker: Worker) -> Started | Progressed | Outcome:
        """Only this wait counts against the time limit."""
        loop = asyncio.get_running_loop()
        # A task of its own, because a receive that is cancelled loses its place in the stream.
        reply: asyncio.Task[Started | Progressed | Outcome] = asyncio.create_task(worker.connection.receive())
        try:
            while True:
                unwanted, began = attempt.entry.outcome.done(), loop.time()
                await asyncio.wait([reply], timeout=TICK_SECONDS)
                if not worker.suspended:
                    attempt.limit.count(loop.time() - began, worker.pid)
                if reply.done():
                    return reply.result()
                if worker.suspended:
                    continue
                if unwanted:
                    raise _Unwanted
                attempt.limit.check()
        finally:
            if not reply.cancel():
                reply.exception()

    def _make_room_for_requests(self) -> None:
        """Even at low priority, the rest of another worker's GOP doubles the wait for a requested clip."""
        others = [attempt for attempt in self._attempts if attempt.entry.priority is not Priority.REQUESTED]
        for attempt in others:
            attempt.worker.suspend(len(others) < len(self._attempts))

    async def _give_way(self, attempt: Attempt) -> None:
        entry, attempt.gives_way = attempt.entry, True
        while not entry.outcome.done() and any(other.entry.priority < entry.priority for other in self._attempts):
            self._changed.clear()
            await self._changed.wait()
        attempt.gives_way = False

    async def _conclude(self, entry: Entry, outcome: Outcome) -> None:
        if entry.outcome.done() or isinstance(outcome, Stopped):
            await asyncio.to_thread(_remove_output, entry.task)
        elif isinstance(outcome, CannotWrite):
            # The clip has cost GPU time, so it waits for space. Generation waits behind it.
            if self.disk_problem is None:
                log.error("cannot write clips: %s; they wait until the state directory takes them", outcome.cause)
            self.disk_problem = outcome.cause
            await asyncio.sleep(DISK_RETRY_SECONDS)
            self._settle(entry, None)
        elif isinstance(outcome, Unreadable) and outcome.may_pass and entry.footage.spooled:
            entry.failed_reads += 1
            if entry.failed_reads == 1:
                log.warning("%s: %s; trying again", entry.footage.label, outcome.cause)
            await asyncio.sleep(DISK_RETRY_SECONDS)
            self._settle(entry, outcome if entry.failed_reads >= SPOOL_READ_ATTEMPTS else None)
        else:
            self.disk_problem = None
            self._settle(entry, outcome)

    async def _give_up(self, entry: Entry, outcome: Unreadable | None) -> None:
        """Its worker is dead or about to be killed, and cannot clear up."""
        await asyncio.to_thread(_remove_output, entry.task)
        self._settle(entry, outcome)

    def _settle(self, entry: Entry, outcome: Prepared | Unreadable | None) -> None:
        """Without an outcome, the entry takes its old place in the queue."""
        if entry.outcome.done():
            return
        if outcome is None:
            self._enqueue(entry)
        else:
            entry.outcome.set_result(outcome)

    def _crashed(self, cause: str) -> None:
        self._crashes += 1


def _remove_output(task: Task) -> None:
    """The unfinished file first, so that it cannot be renamed into place."""
    with contextlib.suppress(OSError):
        task.destination.with_suffix(".part").unlink(missing_ok=True)
        task.destination.unlink(missing_ok=True)
        if task.thumbnail:
            task.thumbnail.unlink(missing_ok=True)
