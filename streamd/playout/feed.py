"""Committed GOPs on their way to the outputs. Publishing never waits: an output that falls behind loses GOPs."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from streamd.playout.sound import SoundPacket


@dataclass(frozen=True)
class AiredGop:
    sequence: int
    """Rises by one for each GOP, and never falls across restarts."""
    first_frame: int
    air_time: float
    """When the first frame airs, on the monotonic clock, which all processes share."""
    date: float
    video: tuple[tuple[bytes, ...], ...]
    aac: tuple[SoundPacket, ...]
    opus: tuple[SoundPacket, ...] = ()

    @property
    def frames(self) -> int:
        return len(self.video[0])


class Feed:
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

    def publish(self, gop: AiredGop) -> None:
        for output, queue in self._queues.items():
            if queue.full():
                queue.get_nowait()
                self.dropped[output] += 1
            queue.put_nowait(gop)


async def sleep_until(moment: float) -> None:
    """Sleeping to a moment, never for a span, is what keeps a late wake-up from adding up."""
    await asyncio.sleep(max(0, moment - time.monotonic()))
