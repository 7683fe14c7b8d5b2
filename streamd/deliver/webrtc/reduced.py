"""The reduced picture, for viewers whose links are too narrow for every rendition.

It is encoded as it airs, and only while somebody needs it, so that no clip takes longer to prepare or more room.
"""

import av

from streamd.media import h264
from streamd.media.format import Format, Rendition
from streamd.prepare.encoder import Encoder, live_options

MOST_HEIGHT, MOST_KBPS = 288, 400
SHARE_OF_RATE = 0.2
_ENDLESS_SECONDS = 3600
_NO_DELAY = {"preset": "veryfast", "tune": "zerolatency", "threads": "1"}


def reduced_rendition(format: Format) -> Rendition:
    smallest = format.renditions[-1]
    height = 2 * (min(smallest.height // 2, MOST_HEIGHT) // 2)
    width = 2 * round(height * smallest.width / smallest.height / 2)
    return Rendition(width, height, min(round(SHARE_OF_RATE * smallest.max_kbps), MOST_KBPS))


class Reducer:
    """Takes the smallest rendition's frames in order, from a keyframe on."""

    def __init__(self, format: Format) -> None:
        to = reduced_rendition(format)
        decoder = av.CodecContext.create("h264", "r")
        assert isinstance(decoder, av.VideoCodecContext)
        decoder.thread_count = 1  # Each further thread would hold a frame back.
        self._decoder = decoder
        self._encoder = Encoder(to.width, to.height, format.fps, live_options(format, to, _ENDLESS_SECONDS) | _NO_DELAY)

    def reduce(self, picture: bytes, *, keyframe: bool) -> bytes | None:
        """Blocks. None if the frame cannot be decoded."""
        try:
            frames = self._decoder.decode(av.Packet(h264.to_annex_b(picture)))
        except av.FFmpegError:
            return None
        return self._encoder.encode(frames[-1], keyframe=keyframe)[0] if frames else None
