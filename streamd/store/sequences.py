"""Where the stream has got to. Players follow its numbers and timestamps, so none may fall, even across a crash."""

import math
from typing import NamedTuple

from streamd.store.meta import MetaStore
from streamd.system.clock import Clock

SEQUENCES_A_SECOND = 10
"""More than a run can use, even one that does little but list its back-dated slate."""
SPARE_SEQUENCES = 10
PLAYERS_WAIT_SECONDS = 30


class Start(NamedTuple):
    discontinuity: int = 0
    sequence: int = 0
    seconds: float = 0
    """No earlier run's timeline went past this."""
    players_waiting: bool = False
    """The last run ended so lately that its players may still be there."""


class Sequences:
    """A run starts without writing, since the disk may be full or the database locked.

    The last writes may therefore be missing, or a whole run's, and a start skips all that could have been used since.
    """

    def __init__(self, meta: MetaStore, clock: Clock) -> None:
        self._meta = meta
        self._clock = clock
        self._start = Start()

    async def begin_run(self) -> Start:
        """Raises DatabaseFailed if the database cannot be read."""
        stored, date = await self._meta.load(), self._clock.date()
        if "next_sequence" in stored:
            since = max(0, date - stored.get("sequence_date", date))
            recent = since < PLAYERS_WAIT_SECONDS
            self._start = Start(
                stored.get("next_run", 0) + int(since),
                stored["next_sequence"] + SPARE_SEQUENCES + math.ceil(SEQUENCES_A_SECOND * since),
                # VLC sits out a gap in the timestamps and ffmpeg an overlap, which writes lost so lately keep short.
                stored.get("stream_seconds", 0) + (0 if recent else since),
                recent,
            )
        return self._start

    def used(self, sequence: int, seconds: float) -> None:
        """That GOP is committed, and ends `seconds` into the timeline."""
        self._meta.write(
            next_run=self._start.discontinuity + 1,
            next_sequence=sequence + 1,
            sequence_date=self._clock.date(),
            stream_seconds=seconds,
        )
