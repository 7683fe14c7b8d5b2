"""The writes that are still to be made, in order. The event loop adds them, and the database's thread takes them."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

MOST_WRITES = 20_000
"""Of each sort, so that days of log entries cannot crowd out the state."""

Statement = tuple[str, Sequence[object]]


@dataclass(frozen=True, eq=False)
class Write:
    """Its statements are made together or not at all."""

    statements: Sequence[Statement]
    key: Hashable
    expendable: bool


class Backlog:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._writes: OrderedDict[Hashable, Write] = OrderedDict()
        self._counts: Counter[bool] = Counter()

    def __len__(self) -> int:
        return len(self._writes)

    def add(self, write: Write) -> bool:
        """It takes the last place, and replaces any write with its key. Returns False if there is no room."""
        with self._lock:
            if replaced := self._writes.pop(write.key, None):
                self._counts[replaced.expendable] -= 1
            elif self._counts[write.expendable] >= MOST_WRITES:
                return False
            self._writes[write.key] = write
            self._counts[write.expendable] += 1
            return True

    def oldest(self, count: int) -> list[Write]:
        with self._lock:
            return list(islice(self._writes.values(), count))

    def remove(self, writes: Iterable[Write]) -> None:
        with self._lock:
            for write in writes:
                if self._writes.get(write.key) is write:
                    del self._writes[write.key]
                    self._counts[write.expendable] -= 1
