"""Committed frames on their way to the outputs. Publishing never waits: an output that falls behind loses GOPs."""

import asyncio
import contextlib
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass

from streamd.media.subtitles import Cue
from streamd.playout.sound import SoundPacket
from streamd.system.reports import Metric, Reporter, counter


@dataclass(frozen=True)
class Chunk:
    """Some frames of a GOP. A cut may start the next GOP after any chunk."""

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
    frames_before: int = 0
    frames_after: int = 0
    """Both within its GOP."""
    subtitles: tuple[Cue, ...] = ()
    """A GOP's first chunk has those of the whole GOP."""

    @property
    def programme_date(self) -> float:
        """`date`, following the wall clock's steps."""
        return self.date + self.date_correction

    @property
    def frames(self) -> int:
        return len(self.video[0])

    @property
    def starts_gop(self) -> bool:
        return self.frames_before == 0


class Subscription:
    """It starts at a keyframe, and goes on at one after a loss."""

    def __init__(self, depth: int) -> None:
        self._depth = depth
        self._gops: deque[deque[Chunk]] = deque()
        self._added = asyncio.Event()

    def put(self, chunk: Chunk) -> bool:
        """Returns whether a GOP, or the rest of one, was dropped to make room."""
        if chunk.starts_gop:
            self._gops.append(deque())
        if self._gops:
            self._gops[-1].append(chunk)
            self._added.set()
        return len(self._gops) > self._depth and bool(self._gops.popleft())

    async def get(self) -> Chunk:
        while not (gop := next(filter(None, self._gops), None)):
            self._added.clear()
            await self._added.wait()
        return gop.popleft()


class Feed(Reporter):
    def __init__(self) -> None:
        self.dropped: Counter[str] = Counter()
        self._subscriptions: dict[str, Subscription] = {}

    @contextlib.contextmanager
    def subscribe(self, output: str, depth: int) -> Iterator[Subscription]:
        """`depth` counts GOPs."""
        self._subscriptions[output] = Subscription(depth)
        self.dropped[output] += 0
        try:
            yield self._subscriptions[output]
        finally:
            del self._subscriptions[output]

    def metrics(self, now: float) -> Iterator[Metric]:
        yield counter("output_dropped_gops", "GOPs that an output was too slow to take.", self.dropped, "output")

    def publish(self, chunk: Chunk) -> None:
        for output, subscription in self._subscriptions.items():
            self.dropped[output] += subscription.put(chunk)
