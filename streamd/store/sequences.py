"""The run number and the HLS sequence numbers, which must never fall, even across a crash."""

from streamd.store.meta import MetaStore
from streamd.system.clock import Clock

SEQUENCES_RESERVED = 1000


class Sequences:
    def __init__(self, meta: MetaStore, clock: Clock) -> None:
        self._meta = meta
        self._clock = clock

    async def begin_run(self) -> tuple[int, int]:
        """This run's number, and its first sequence number. Raises DatabaseFailed."""
        stored, date = await self._meta.load(), self._clock.date()
        run, sequence = stored.get("next_run", 0), stored.get("next_sequence", 0)
        # A full disk may have kept the last run from reserving more, for as long as it has been since it last did.
        sequence += 2 * int(max(0, date - stored.get("sequence_date", date)))
        self._meta.write(next_run=run + 1, next_sequence=sequence + SEQUENCES_RESERVED, sequence_date=date)
        return run, sequence

    def used(self, sequence: int) -> None:
        """Numbers are reserved well ahead of use, so that a crash cannot lose the highest one."""
        if sequence % (SEQUENCES_RESERVED // 10) == 0:
            self._meta.write(next_sequence=sequence + SEQUENCES_RESERVED, sequence_date=self._clock.date())
