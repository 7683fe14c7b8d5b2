"""The air loop: commit a few frames shortly before their air time, for ever."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from typing import Any

from streamd.core.air.timeline import COMMIT_AHEAD_SECONDS, LAST_COMMIT_SECONDS, Timeline
from streamd.core.channel import ChannelCore
from streamd.core.values.slot import Slot
from streamd.media.format import Format, Gop, least_segment_frames
from streamd.media.subtitles import Cue
from streamd.playout.chunks import cut_points, split_into_chunks
from streamd.playout.feed import Chunk, Feed
from streamd.playout.music.beds import MusicBeds
from streamd.playout.music.mixer import Mixer
from streamd.playout.programme import Programme
from streamd.playout.readahead import ReadAhead
from streamd.playout.soundtrack import Soundtrack
from streamd.store.sequences import Start
from streamd.system.clock import Clock
from streamd.system.reports import Metric, Problem, Reporter, counter
from streamd.system.supervisor import Supervisor

log = logging.getLogger(__name__)

PREROLL_GOPS = 8
"""Of back-dated slate, so that the playlist can be played at once. iOS wants seven whole segments."""
SHORT_PREROLL_GOPS = 6
"""Of half a second each: the least that a playlist may hold. Players that waited out a restart must sit through it."""
FIRST_SECOND = 10
"""The timeline starts above zero because the sound encoders' first packets precede their first sample."""
STALLED_SECONDS = 3.0


class AirLoop(Reporter):
    def __init__(
        self,
        format: Format,
        core: ChannelCore,
        read_ahead: ReadAhead,
        slate: Gop,
        feed: Feed,
        start: Start,
        sequence_used: Callable[[int, float], None],
        supervisor: Supervisor,
        clock: Clock,
        music: tuple[MusicBeds, Mixer] | None,
        wants_opus: Callable[[], bool],
    ) -> None:
        self.programme = Programme()
        self.on_air = asyncio.Event()
        """Set once the timeline has come from its back-dated start to the present."""
        self._late_gops = 0
        self._last_late: int | None = None
        self._has_caught_up = False
        """With its back-dated start, which takes longer when many other parts start beside it."""
        self._format = format
        self._core = core
        self._read_ahead = read_ahead
        self._slate = slate
        self._feed = feed
        self._sequence = start.sequence
        self._sequence_used = sequence_used
        self._supervisor = supervisor
        self._clock = clock
        self._soundtrack = Soundtrack(format, music, wants_opus)
        half = least_segment_frames(format.fps)
        self._preroll = [half] * SHORT_PREROLL_GOPS if start.players_waiting else [slate.frames] * PREROLL_GOPS
        # ffmpeg drops every frame until the timestamps pass the highest that it has seen.
        first_frame = round(max(FIRST_SECOND, start.seconds) * format.fps)
        air_time = clock.now() - sum(self._preroll) / format.fps + COMMIT_AHEAD_SECONDS
        self.timeline = Timeline(format.fps, first_frame, air_time, clock.date_of(air_time))

    @property
    def advancing(self) -> bool:
        return self._clock.now() - self.timeline.air_time < STALLED_SECONDS

    def status(self, now: float) -> dict[str, Any]:
        return {"late_gops": self._late_gops}

    def metrics(self, now: float) -> Iterator[Metric]:
        yield counter(
            "late_gops", "GOPs with frames that were committed after their air time. It should stay 0.", self._late_gops
        )

    def problems_to_alert(self, now: float) -> Iterator[Problem]:
        if not self.advancing:
            action = "Restart streamd, and report it as a bug."
            yield Problem("playout", "The timeline has stopped.", None, action, "playout_stalled", pages=True)

    async def run(self) -> None:
        for frames in self._preroll:
            self._begin(self._core.director.on_air, self._slate.first(frames), range(frames))
            self._sequence += 1
            await asyncio.sleep(0)
        await self._until_due()
        while True:
            await self._air_next_slot()
            self._sequence += 1

    async def _air_next_slot(self) -> None:
        """Returns when the slot after it is due."""
        date = self._clock.date_of(air_time := self.timeline.air_time)
        self.timeline.follow_wall_clock(date)
        slot = self._core.next_slot(self._read_ahead.has)
        latest = self._read_ahead.get(slot.clip, slot.gop) if slot.clip else lambda: self._slate
        gop = latest()
        first, *later = split_into_chunks(gop.frames, self._format.fps)
        self._begin(slot, gop, first)
        self._read_ahead.refresh_soon()
        self.on_air.set()
        with self._supervisor.guard("logging what airs"):
            self._core.slot_committed(slot, air_time, date)
        with self._supervisor.guard("alarms"):
            self._core.health.tick(self._clock.now())
        await self._until_due()
        for span in later:
            if gop.missing_frames and latest().extends(gop):
                gop = latest()
            if (has_run_out := span.stop > gop.encoded_frames) and slot.clip:
                self._read_ahead.fell_behind(slot.clip)
            may_cut = has_run_out or span.start in cut_points(gop.frames, self._format.fps)
            if may_cut and self._core.cut_slot(span.start, self._read_ahead.has, must=has_run_out):
                self._soundtrack.cut(span.start)
                return
            self._commit(gop, span)
            await self._until_due()

    async def _until_due(self) -> None:
        await self._clock.sleep_until(self.timeline.commit_time)
        if self._core.is_preparing_a_request:
            await self._clock.sleep_until(self.timeline.air_time - LAST_COMMIT_SECONDS)
        if lost := self.timeline.recover(self._clock.now()):
            log.warning("playout was stopped for %.1f s; going on from now", lost)
            self._count_late()

    def _begin(self, slot: Slot, gop: Gop, span: range) -> None:
        self._sequence_used(self._sequence, (self.timeline.frame + gop.frames) / self._format.fps)
        self._soundtrack.begin(slot, gop.pcm)
        self.programme.record(slot, self._commit(gop, span, slot.subtitles), self._core.schedule.on_air)

    def _commit(self, gop: Gop, span: range, subtitles: tuple[Cue, ...] = ()) -> Chunk:
        timeline = self.timeline
        aac, opus = self._soundtrack.encode(span, timeline.frame)
        chunk = Chunk(
            self._sequence,
            timeline.frame,
            timeline.air_time,
            timeline.date,
            tuple(frames[span.start : span.stop] for frames in gop.video),
            aac,
            opus,
            timeline.date_correction,
            frames_before=span.start,
            frames_after=gop.frames - span.stop,
            subtitles=subtitles,
        )
        timeline.advance(len(span))
        self._feed.publish(chunk)
        if self._clock.now() <= chunk.air_time:
            self._has_caught_up = True
        elif self._has_caught_up:
            self._count_late()
        return chunk

    def _count_late(self) -> None:
        if self.on_air.is_set() and self._last_late != self._sequence:
            self._late_gops, self._last_late = self._late_gops + 1, self._sequence
