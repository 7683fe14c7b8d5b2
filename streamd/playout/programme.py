"""What has aired lately, by position in the media, so that each viewer's title can follow their own picture."""

import asyncio
import contextlib
from collections import deque
from dataclasses import dataclass, replace

from streamd.core.clips import AirKind, Clip
from streamd.core.values.slot import Slot
from streamd.media.subtitles import Cue, cues_within
from streamd.playout.feed import Chunk

KEPT_SECONDS = 60


@dataclass(frozen=True)
class Item:
    """An unbroken span of one clip, or of the slate. It lasts until the next item."""

    kind: AirKind
    clip: Clip | None
    first_frame: int
    date: float
    first_frame_of: str | None
    show: str | None = None
    subtitles: tuple[Cue, ...] = ()
    """From the item's own start."""


class Programme:
    def __init__(self) -> None:
        self.items: deque[Item] = deque(maxlen=256)
        self.sequence = -1
        self._date_correction = 0.0
        self._moved_on = asyncio.Event()

    def record(self, slot: Slot, chunk: Chunk, show: str | None = None) -> None:
        """Call it with the first chunk of each GOP."""
        if step := chunk.date_correction - self._date_correction:
            # Pages find their item by the playlist's dates, so the items move with those.
            self.items = deque((replace(item, date=item.date + step) for item in self.items), self.items.maxlen)
            self._date_correction = chunk.date_correction
        if not (slot.continues and self.items):
            cues = cues_within(slot.clip.subtitles, slot.from_seconds, slot.clip.seconds) if slot.clip else ()
            place = chunk.first_frame, chunk.programme_date
            self.items.append(Item(slot.kind, slot.clip, *place, slot.first_frame_of, show, cues))
        while len(self.items) > 1 and self.items[1].date < chunk.programme_date - KEPT_SECONDS:
            self.items.popleft()
        self.sequence = chunk.sequence
        self._moved_on.set()
        self._moved_on = asyncio.Event()

    async def wait_for_next(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._moved_on.wait()
