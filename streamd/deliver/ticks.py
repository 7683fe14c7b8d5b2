"""A committed chunk as one tick for each frame, for outputs that send frame by frame."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from streamd.media.format import SAMPLE_RATE
from streamd.playout.feed import Chunk
from streamd.playout.sound import SoundPacket


@dataclass(frozen=True)
class Tick:
    frame: int
    air_time: float
    date: float
    keyframe: bool
    pictures: tuple[bytes, ...]
    """One for each of the chunk's renditions."""
    sound: tuple[SoundPacket, ...]
    """The packets that start before the next frame."""


def ticks(chunk: Chunk, fps: int, sound: deque[SoundPacket]) -> Iterator[Tick]:
    """Each tick takes its packets out of `sound`, which may grow meanwhile."""
    for index, pictures in enumerate(zip(*chunk.video, strict=True)):
        frame, offset, packets = chunk.first_frame + index, index / fps, []
        while sound and sound[0].pts < (frame + 1) * SAMPLE_RATE // fps:
            packets.append(sound.popleft())
        keyframe = chunk.starts_gop and index == 0
        yield Tick(frame, chunk.air_time + offset, chunk.date + offset, keyframe, pictures, tuple(packets))
