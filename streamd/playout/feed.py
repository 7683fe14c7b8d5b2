"""Committed GOPs on their way to the outputs. Publishing never waits: an output that falls behind loses GOPs."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from streamd.playout.sound import SoundPacket
from streamd.system.reports import Metric, Reporter, counter


@dataclass(frozen=True)
class AiredGop:
    sequence: int
    """Rises by one for each GOP, and never falls across restarts."""
    first_frame: int
    air_time: float
    """When the first frame airs, on the monotonic clock, which all processes share."""
    date: float
    """The same moment by the wall clock as it was at start. It never steps."""
    video: tuple[tuple[bytes, ...], ...]
    aac: tuple[SoundPacket, ...]
    opus: tuple[SoundPacket, ...] = ()
    date_correction: float = 0

    @property
    def programme_date(self) -> float:
        """`date`, following the wall clock's steps."""
        return self.date + self.date_correction

    @property
    def frames(self) -> int:
        return len(self.video[0])


class Feed(Reporter):
    def __init__(self) -> None:
        self.dropped: Counter[str] = Counter()
        self._queues: dict[str, asyncio.Queue[AiredGop]] = {}

    @contextlib.contextmanager
    def subscribe(self, output: str, depth: int) -> Iterator[asyncio.Queue[AiredGop]]:
        self._queues[output] = asyncio.Queue(depth)
        self.dropped[output] += 0
        try:
            yield self._queues[output]
        finally:
            del self._queues[output]

    def metrics(self, now: float) -> Iterator[Metric]:
        yield counter("output_dropped_gops", "GOPs that an output was too slow to take.", self.dropped, "output")

    def publish(self, gop: AiredGop) -> None:
        for output, queue in self._queues.items():
            if queue.full():
                queue.get_nowait()
                self.dropped[output] += 1
            queue.put_nowait(gop)
