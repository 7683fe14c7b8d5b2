"""The daemon's side of preparing: a queue in front of the worker processes."""

import asyncio
import itertools
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from pathlib import Path

from streamd.children import ChildDied, Link, supervise
from streamd.config import Settings
from streamd.core.footage import Footage
from streamd.prepare.errors import BadFootage
from streamd.prepare.tasks import CannotWrite, GoOn, Prepared, Progressed, Recipe, Task, Unreadable

log = logging.getLogger(__name__)

ATTEMPTS = 3
"""A clip that kills this many workers is taken to be the cause."""
STUCK_SECONDS = 120.0
DISK_RETRY_SECONDS = 2.0
NICENESS = 10


class Priority(IntEnum):
    REQUESTED = 0
    FRESH = 1
    FILLER = 2


@dataclass(order=True)
class _Ticket:
    priority: Priority
    arrival: int
    task: Task = field(compare=False)
    on_start: Callable[[], None] = field(compare=False)
    on_gop: Callable[[Progressed], None] = field(compare=False)
    outcome: asyncio.Future[Prepared | Unreadable] = field(compare=False)
    crashes: int = field(default=0, compare=False)


def recipe_for(settings: Settings) -> Recipe:
    limits = settings.prepare
    return Recipe(settings.format, limits.loudness_lufs, limits.max_clip_seconds, limits.max_clip_bytes)


class Preparer:
    def __init__(self, recipe: Recipe, workers: int, *, takes_requests: bool = False) -> None:
        """Requested clips have a worker of their own, since a process cannot take back the priority that it gave up."""
        self.unreadable = 0
        self.crashes = 0
        self.disk_problem: str | None = None
        self._recipe = recipe
        self._workers = workers
        # Callers wait for their ticket, and the scheduler starts no job while tickets pile up: that is the bound.
        self._queue: asyncio.PriorityQueue[_Ticket] = asyncio.PriorityQueue()
        self._requested: asyncio.PriorityQueue[_Ticket] = asyncio.PriorityQueue()
        self._takes_requests = takes_requests
        self._no_request_in_work = asyncio.Event()
        self._no_request_in_work.set()
        self._arrivals = itertools.count()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for queue in [self._queue] * self._workers + [self._requested] * self._takes_requests:
                serve = partial(self._serve, queue)
                group.create_task(supervise("a preparing worker", "streamd.prepare.worker", serve, self._crashed))

    async def prepare(
        self,
        footage: Footage,
        destination: Path,
        priority: Priority = Priority.FRESH,
        *,
        caption: str | None = None,
        skip_first_frame: bool = False,
        keep_last_frame: bool = False,
        on_start: Callable[[], None] = lambda: None,
        on_gop: Callable[[Progressed], None] = lambda progress: None,
    ) -> Prepared:
        """Write the footage's clip file. Unreadable footage is named in the log, counted, and raises BadFootage."""
        requested = priority is Priority.REQUESTED
        task = Task(footage.source, self._recipe, destination, caption, skip_first_frame, keep_last_frame, requested)
        ticket = _Ticket(
            priority, next(self._arrivals), task, on_start, on_gop, asyncio.get_running_loop().create_future()
        )
        self._enqueue(ticket)
        outcome = await ticket.outcome
        if isinstance(outcome, Unreadable):
            self.unreadable += 1
            log.warning("skipping %s: %s", footage.label, outcome.cause)
            raise BadFootage(outcome.cause)
        return outcome

    def _enqueue(self, ticket: _Ticket) -> None:
        (self._requested if ticket.priority is Priority.REQUESTED else self._queue).put_nowait(ticket)

    async def _serve(self, queue: asyncio.PriorityQueue[_Ticket], link: Link) -> None:
        await link.send(0 if queue is self._requested else NICENESS)
        while True:
            ticket = await queue.get()
            if ticket.outcome.done():
                continue
            ticket.on_start()
            if queue is self._requested:
                self._no_request_in_work.clear()
            try:
                outcome = await self._attempt(ticket, link)
            except ChildDied:
                ticket.crashes += 1
                self._settle(ticket, Unreadable("it crashes the decoder") if ticket.crashes >= ATTEMPTS else None)
                raise
            finally:
                if queue is self._requested:
                    self._no_request_in_work.set()
            if isinstance(outcome, CannotWrite):
                # The clip has cost GPU time, so it waits for space. Generation waits behind it.
                if self.disk_problem is None:
                    log.error("cannot write clips: %s; free space in the state directory", outcome.cause)
                self.disk_problem = outcome.cause
                await asyncio.sleep(DISK_RETRY_SECONDS)
                self._settle(ticket, None)
            else:
                self.disk_problem = None
                self._settle(ticket, outcome)

    async def _attempt(self, ticket: _Ticket, link: Link) -> Prepared | Unreadable | CannotWrite:
        await link.send(ticket.task)
        while True:
            try:
                async with asyncio.timeout(STUCK_SECONDS):
                    message: Progressed | Prepared | Unreadable | CannotWrite = await link.receive()
            except TimeoutError:
                raise ChildDied(f"no progress for {STUCK_SECONDS:g} s") from None
            if not isinstance(message, Progressed):
                return message
            if not ticket.outcome.done():
                ticket.on_gop(message)
            if ticket.priority is not Priority.REQUESTED:
                await self._no_request_in_work.wait()  # Between GOPs, other work gives a requested clip the cores.
            await link.send(GoOn())

    def _settle(self, ticket: _Ticket, outcome: Prepared | Unreadable | None) -> None:
        """Without an outcome, the ticket takes its old place in the queue."""
        if outcome is None:
            self._enqueue(ticket)
        elif not ticket.outcome.done():
            ticket.outcome.set_result(outcome)

    def _crashed(self, cause: str) -> None:
        self.crashes += 1
