"""The state directory's disk, as the preparing workers and the database find it."""

import errno
import os
from collections.abc import Iterator
from typing import Any

from streamd.prepare.preparer import Preparer
from streamd.store.directory import StateDirectory
from streamd.system.reports import Fault, Metric, Problem, Reporter, counter, gauge

LOW_BYTES = 1e9
_NO_SPACE = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))


class DiskReport(Reporter):
    def __init__(self, state: StateDirectory, preparer: Preparer) -> None:
        self._state = state
        self._preparer = preparer

    def write_problem(self) -> Fault | None:
        if not (cause := self._preparer.disk_problem):
            return self._state.database.problem
        return Fault(cause, "free space on its disk" if cause in _NO_SPACE else "check its clips folder, and its disk")

    def status(self, now: float) -> dict[str, Any]:
        return {"disk_free_bytes": self._state.free_bytes}

    def metrics(self, now: float) -> Iterator[Metric]:
        yield gauge("store_writable", "0 while the state directory refuses writes.", self.write_problem() is None)
        yield gauge("disk_free_bytes", "Free space on the state directory's disk.", self._state.free_bytes)
        database = self._state.database
        yield gauge("store_pending_writes", "Changes that wait for the database.", database.pending_writes)
        yield counter("store_dropped_writes", "Changes that the database never got.", database.dropped_writes)

    def problems(self) -> dict[str, str | None]:
        return {"state directory": str(self.write_problem() or "")}

    def problems_to_alert(self, now: float) -> Iterator[Problem]:
        summary, free = "The state directory's disk is nearly full, or takes no writes.", self._state.free_bytes
        if fault := self.write_problem():
            yield Problem(
                "disk", summary, f"The last error: {fault.cause}.", f"To mend it, {fault.fix}.", "disk_low", 60
            )
        elif free is not None and free < LOW_BYTES:
            action = "Free some space, or lower rerun_megabytes and run: streamd state trim"
            yield Problem("disk", summary, f"{free / 1e6:.0f} MB are free.", action, "disk_low", 60)
