"""A clip that waits to be prepared, and one worker's attempt at it."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from streamd.media.footage import Footage
from streamd.prepare.tasks import Prepared, Progressed, Task, Unreadable
from streamd.prepare.time_limit import TimeLimit
from streamd.system.connection import Connection


class Priority(IntEnum):
    REQUESTED = 0
    FRESH = 1
    FILLER = 2


@dataclass(order=True)
class Entry:
    """Ordered by arrival, so that one which is put back keeps its place."""

    arrival: int
    priority: Priority = field(compare=False)
    footage: Footage = field(compare=False)
    task: Task = field(compare=False)
    spare_seconds: Callable[[], float] = field(compare=False)
    on_start: Callable[[], None] = field(compare=False)
    on_gop: Callable[[Progressed], None] = field(compare=False)
    outcome: asyncio.Future[Prepared | Unreadable] = field(compare=False)
    """Done before the worker has answered only if the clip is no longer wanted."""
    crashes: int = field(default=0, compare=False)
    failed_reads: int = field(default=0, compare=False)

    @property
    def clip_id(self) -> str:
        return self.task.destination.name.partition(".")[0]


@dataclass
class Worker:
    connection: Connection
    pid: int | None = None
    suspended: bool = False

    def suspend(self, suspended: bool) -> None:
        if self.pid and suspended != self.suspended:
            self.suspended = suspended
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGSTOP if suspended else signal.SIGCONT)


@dataclass(eq=False)
class Attempt:
    entry: Entry
    worker: Worker
    limit: TimeLimit
    progress: float = 0
    gives_way: bool = False

    @property
    def paused(self) -> bool:
        return self.gives_way or self.worker.suspended

    @property
    def problem(self) -> str:
        if self.limit.idle:
            return f"the worker for {self.entry.footage.label} does nothing, and will be replaced"
        held = f"{self.entry.footage.label} has held a worker for {self.limit.seconds:.0f} s"
        fix = f"; to give it up, remove clip {self.entry.clip_id}"
        return held + fix

    def status(self) -> dict[str, Any]:
        footage = self.entry.footage
        names = {"clip": self.entry.clip_id, "title": footage.title, "source": footage.label}
        return names | {
            "seconds": round(self.limit.seconds, 1),
            "progress": round(self.progress, 3),
            "paused": self.paused,
        }
