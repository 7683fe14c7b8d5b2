"""The state directory's disk, as the preparing workers and the database find it."""

from collections.abc import Iterator
from typing import Any

from streamd.prepare.preparer import Preparer
from streamd.store.directory import StateDirectory
from streamd.system.reports import Metric, Reporter, gauge


class DiskReport(Reporter):
    def __init__(self, state: StateDirectory, preparer: Preparer) -> None:
        self._state = state
        self._preparer = preparer

    def write_problem(self) -> str | None:
        return self._preparer.disk_problem or self._state.database.problem

    def status(self, now: float) -> dict[str, Any]:
        return {"disk_free_bytes": self._state.free_bytes}

    def metrics(self, now: float) -> Iterator[Metric]:
        yield gauge("store_writable", "0 while the state directory refuses writes.", self.write_problem() is None)
        yield gauge("disk_free_bytes", "Free space on the state directory's disk.", self._state.free_bytes)

    def problems(self) -> dict[str, str | None]:
        return {"state directory": self.write_problem()}
