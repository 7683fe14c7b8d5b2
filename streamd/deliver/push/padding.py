"""Makes a variable bit rate constant, with H.264 filler data that decoders pass over."""

from streamd.deliver.ticks import Tick
from streamd.media import h264

MOST_OWED_SECONDS = 1
"""A clip that was encoded under a higher cap must not leave the clips after it unpadded."""


class Padding:
    def __init__(self, kbps: int, fps: int) -> None:
        self._bytes_a_second = kbps * 125
        self._fps = fps
        self._room = 0.0
        """Below zero after a large frame, until the frames after it have made up for that."""

    def picture_of(self, tick: Tick) -> bytes:
        """With as much filler after it as brings picture and sound together to the rate."""
        picture = tick.pictures[0]
        self._room += self._bytes_a_second / self._fps - len(picture) - sum(len(packet.data) for packet in tick.sound)
        filler = h264.filler(int(self._room))
        self._room = max(self._room - len(filler), -MOST_OWED_SECONDS * self._bytes_a_second)
        return picture + filler
