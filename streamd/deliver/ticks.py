"""A committed GOP as one tick for each frame, for outputs that send frame by frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from streamd.media.format import SAMPLE_RATE
from streamd.playout.feed import AiredGop
from streamd.playout.sound import SoundPacket


@dataclass(frozen=True)
class Tick:
    frame: int
    air_time: float
    date: float
    keyframe: bool
    picture: bytes
    sound: tuple[SoundPacket, ...]
    """The packets that start before the next frame."""


def ticks(gop: AiredGop, fps: int, rendition: int, sound: Sequence[SoundPacket]) -> Iterator[Tick]:
    taken = 0
    for index, picture in enumerate(gop.video[rendition]):
        frame, first = gop.first_frame + index, taken
        while taken < len(sound) and sound[taken].pts < (frame + 1) * SAMPLE_RATE // fps:
            taken += 1
        offset = index / fps
        yield Tick(frame, gop.air_time + offset, gop.date + offset, index == 0, picture, tuple(sound[first:taken]))
