"""Burns a line of text into the picture, for viewers who have no page around it."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
from av import VideoFrame
from PIL import Image, ImageDraw

from streamd.media.fonts import font, shorten
from streamd.prepare.frames import plane_view

_BLACK, _WHITE, _GREY = 16, 235, 128


def captioned(frames: Iterable[VideoFrame], text: str, width: int, height: int) -> Iterator[VideoFrame]:
    """White on a darkened box at the bottom left of conformed frames."""
    margin, pad, face = height // 48 * 2, max(2, height // 160 * 2), font(height // 32)
    line = shorten(text, face, width - 2 * margin - 4 * pad)
    box = Image.new("L", ((int(face.getlength(line)) + 4 * pad) & ~1, (height // 32 + 2 * pad) & ~1))
    ImageDraw.Draw(box).text((2 * pad, box.height / 2), line, 255, face, "lm")
    letters = (_BLACK + np.asarray(box, np.uint16) * (_WHITE - _BLACK) // 255).astype(np.uint8)
    top = height - margin - box.height
    for _, same in groupby(frames, id):
        frame = next(same)
        # A copy, because the decoder still predicts from this frame, and a slower source shows it twice.
        luma, *chroma = (plane_view(plane).copy() for plane in frame.planes)
        area = luma[top : top + box.height, margin : margin + box.width]
        np.maximum(area // 4 + _BLACK * 3 // 4, letters, out=area)
        for plane in chroma:
            plane[top // 2 : (top + box.height) // 2, margin // 2 : (margin + box.width) // 2] = _GREY
        yield (marked := VideoFrame.from_dlpack((luma, *chroma), format="yuv420p"))
        yield from (marked for _ in same)
