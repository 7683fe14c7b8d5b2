"""The sound of the GOP on air: joined to what came before, mixed with the music, and encoded a chunk at a time."""

from collections.abc import Callable

import numpy as np

from streamd.core.values.slot import Slot
from streamd.media.format import CHANNELS, Format
from streamd.playout.music.beds import MusicBeds
from streamd.playout.music.mixer import Mixer, MusicPiece, eased
from streamd.playout.sound import Seams, SoundEncoder, SoundPacket


class Soundtrack:
    def __init__(self, format: Format, music: tuple[MusicBeds, Mixer] | None, wants_opus: Callable[[], bool]) -> None:
        self._step = format.samples_per_frame
        self._music = music
        self._seams = Seams()
        self._wants_opus = wants_opus
        self._aac = SoundEncoder("aac")
        self._opus: SoundEncoder | None = None
        """It is a quarter of an idle channel's CPU, so it runs only while somebody takes it."""
        self._own = self._mixed = np.zeros((0, CHANNELS), np.int16)
        self._piece: MusicPiece | None = None

    def begin(self, slot: Slot, pcm: bytes) -> None:
        """A whole GOP is mixed at once, because the mixer looks ahead."""
        if (
            self._music and self._music[0].is_playing and not (slot.clip and slot.clip.subtitles)
        ):  # It would lose words.
            pcm = eased(pcm, ease_in=slot.starts_scene, ease_out=slot.ends_scene)
        self._own = self._mixed = self._seams.join(pcm, continues=slot.continues)
        if self._music:
            bed, mixer = self._music
            self._piece = bed.take(len(self._own))
            self._mixed = mixer.mix(self._own, self._piece)

    def encode(self, span: range, first_frame: int) -> tuple[tuple[SoundPacket, ...], tuple[SoundPacket, ...]]:
        """AAC and Opus for those frames of the GOP, which start at `first_frame` of the timeline."""
        samples, pts = self._mixed[span.start * self._step : span.stop * self._step], first_frame * self._step
        self._opus = (self._opus or SoundEncoder("libopus")) if self._wants_opus() else None
        return self._aac.encode(samples, pts), self._opus.encode(samples, pts) if self._opus else ()

    def cut(self, frames: int) -> None:
        """Only so many frames of the GOP have aired. The music goes on from there."""
        self._seams.end_with(self._own[: frames * self._step])
        if self._music and self._piece:
            bed, mixer = self._music
            bed.give_back(self._piece, frames * self._step)
            mixer.rewind(frames)
