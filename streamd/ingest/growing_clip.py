"""Puts a requested clip in the buffer while it is still being encoded, once the encoder will stay ahead of air."""

from collections.abc import Callable

from streamd.core.channel import ChannelCore
from streamd.core.clips import Clip
from streamd.core.pool.job import Job
from streamd.media.format import Gop
from streamd.prepare.tasks import Progressed
from streamd.store.clips import ClipStore
from streamd.system.clock import Clock

SAFETY = 1.5
START_COST_SECONDS = 0.3
"""Opening the footage and filling the encoder take at least as long as encoding this much of it."""
LONGEST_SECONDS = 30
"""The GOPs stay in memory until the file is whole."""


def stays_ahead(encoded_seconds: float, total_seconds: float, elapsed: float) -> bool:
    """Whether the last GOP is ready before its air time, even if the rest goes SAFETY times slower than so far."""
    pace = elapsed / (encoded_seconds + START_COST_SECONDS)
    return SAFETY * pace * (total_seconds - encoded_seconds) <= total_seconds - 1


class GrowingClip:
    def __init__(
        self, job: Job, core: ChannelCore, clip_store: ClipStore, clock: Clock, clip_of: Callable[..., Clip]
    ) -> None:
        """`clip_of` is `Job.clip`, with all that is known before it is encoded."""
        self._job = job
        self._core = core
        self._clip_store = clip_store
        self._clock = clock
        self._clip_of = clip_of
        self._gops: list[Gop] = []
        """Only the last may have frames missing."""
        self._started = clock.now()
        self._clip: Clip | None = None

    def on_gop(self, progress: Progressed) -> None:
        seconds, whole = progress.frames / progress.fps, [gop for gop in self._gops if not gop.missing_frames]
        # A worker that replaces a dead one starts again from the first GOP; any encode of a GOP splices with any other.
        if progress.gop is None or progress.index != len(whole) or seconds > LONGEST_SECONDS:
            return
        if self._clip and progress.may_be_a_dud:
            return  # A later piece is broken.
        before = sum(gop.frames for gop in whole)
        if before + progress.gop.frames == progress.frames:
            return  # The last one comes with the file, so a clip cannot end before it is stored.
        self._gops[progress.index :] = [progress.gop]
        now, encoded = self._clock.now(), before + progress.gop.encoded_frames
        if not (self._clip or progress.may_be_a_dud) and stays_ahead(
            encoded / progress.fps, seconds, now - self._started
        ):
            self._clip = self._clip_of(progress.frames, progress.fps, 0, generated_size=progress.source_size)
            self._clip_store.begin_unfinished(self._clip.id, self._gops)
        if self._clip:
            self._core.jobs.playable(self._job, self._clip, len(self._gops), now)

    def close(self) -> None:
        if self._clip:
            self._clip_store.end_unfinished(self._clip.id)
