"""The air loop: commit one GOP shortly before its air time, for ever."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from streamd.core.air.slot import Slot
from streamd.core.air.timeline import COMMIT_AHEAD_SECONDS, Timeline
from streamd.core.channel import ChannelCore
from streamd.media.format import Format, Gop
from streamd.playout.feed import AiredGop, Feed
from streamd.playout.music.bed import MusicBed
from streamd.playout.music.mixer import Mixer, MusicPiece, eased
from streamd.playout.programme import Programme
from streamd.playout.readahead import ReadAhead
from streamd.playout.sound import Seams, SoundEncoder
from streamd.store.sequences import Start
from streamd.system.clock import Clock
from streamd.system.reports import Concern, Metric, Reporter, counter
from streamd.system.supervisor import Supervisor

log = logging.getLogger(__name__)

PREROLL_SECONDS = 8
"""Back-dated slate, so that the playlist can be played at once. iOS wants seven whole segments."""
SHORT_PREROLL_SECONDS = 3
"""The least that a playlist may hold. Players that have waited out a restart must sit through it."""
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
        music: tuple[MusicBed, Mixer] | None = None,
    ) -> None:
        self.programme = Programme()
        self.on_air = asyncio.Event()
        """Set once the timeline has come from its back-dated start to the present."""
        self._late_gops = 0
        self._format = format
        self._core = core
        self._read_ahead = read_ahead
        self._slate = slate
        self._feed = feed
        self._sequence = start.sequence
        self._sequence_used = sequence_used
        self._supervisor = supervisor
        self._clock = clock
        self._seams = Seams()
        self._bed = music[0] if music else None
        self._mixer = music[1] if music else None
        self._encoders = [SoundEncoder(codec) for codec in ("aac", "libopus")]
        # Its own thread, so that the air path never queues behind disk work.
        self._sound_thread = ThreadPoolExecutor(1, "sound")
        self._preroll = SHORT_PREROLL_SECONDS if start.players_waiting else PREROLL_SECONDS
        # ffmpeg drops every frame until the timestamps pass the highest that it has seen.
        first_frame = round(max(FIRST_SECOND, start.seconds) * format.fps)
        air_time = clock.now() - self._preroll + COMMIT_AHEAD_SECONDS
        self.timeline = Timeline(format.fps, first_frame, air_time, clock.date_of(air_time))

    @property
    def advancing(self) -> bool:
        return self._clock.now() - self.timeline.air_time < STALLED_SECONDS

    def status(self, now: float) -> dict[str, Any]:
        return {"late_gops": self._late_gops}

    def metrics(self, now: float) -> Iterator[Metric]:
        yield counter("late_gops", "GOPs that were committed after their air time.", self._late_gops)

    def concerns(self, now: float) -> Iterator[Concern]:
        if not self.advancing:
            action = "Restart streamd, and report it as a bug."
            yield Concern("playout", "The timeline has stopped.", None, action, "playout_stalled", pages=True)

    async def run(self) -> None:
        with self._sound_thread:
            for _ in range(self._preroll):
                await self._commit(self._core.on_air, self._slate)
            while True:
                await self._clock.sleep_until(self.timeline.commit_time)
                if lost := self.timeline.recover(self._clock.now()):
                    log.warning("playout was stopped for %.1f s; going on from now", lost)
                date = self._clock.date_of(self.timeline.air_time)
                self.timeline.follow_wall_clock(date)
                slot = self._core.next_slot(self._read_ahead.has)
                gop = await self._commit(slot, self._read_ahead.get(slot.clip, slot.gop) if slot.clip else self._slate)
                self._read_ahead.refresh_soon()
                self._late_gops += self.on_air.is_set() and (lost > 0 or self._clock.now() > gop.air_time)
                self.on_air.set()
                with self._supervisor.guard("logging what airs"):
                    self._core.slot_committed(slot, gop.air_time, date)
                with self._supervisor.guard("alarms"):
                    self._core.review_alarms(self._clock.now())

    async def _commit(self, slot: Slot, gop: Gop) -> AiredGop:
        music = self._bed.take(gop.frames * self._format.samples_per_frame) if self._bed else None
        aired = await asyncio.get_running_loop().run_in_executor(self._sound_thread, self._with_sound, slot, gop, music)
        self.timeline.advance(gop.frames)
        self._sequence_used(self._sequence, self.timeline.frame / self._format.fps)
        self._sequence += 1
        self.programme.record(slot, aired)
        self._feed.publish(aired)
        return aired

    def _with_sound(self, slot: Slot, gop: Gop, music: MusicPiece | None) -> AiredGop:
        timeline = self.timeline
        pcm = eased(gop.pcm, ease_in=slot.starts_scene, ease_out=slot.ends_scene) if self._mixer else gop.pcm
        samples = self._seams.join(pcm, continues=slot.continues)
        if self._mixer:
            samples = self._mixer.mix(samples, music)
        pts = timeline.frame * self._format.samples_per_frame
        aac, opus = (encoder.encode(samples, pts) for encoder in self._encoders)
        return AiredGop(
            self._sequence,
            timeline.frame,
            timeline.air_time,
            timeline.date,
            gop.video,
            aac,
            opus,
            timeline.date_correction,
        )
