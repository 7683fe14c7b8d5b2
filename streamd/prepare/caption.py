"""Burns a line of text into the picture, for viewers who have no page around it."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from av import VideoFrame
from PIL import Image

from streamd.media.lettering import set_line
from streamd.prepare.frames import FrameConverter, plane_view

_BLACK = 16
_SMALLEST_SIDE = 16


def captioned(
    frames: Iterable[VideoFrame], text: str, width: int, height: int, note: Callable[[str], None]
) -> Iterator[VideoFrame]:
    """White on a darkened box at the bottom left of conformed frames."""
    margin, pad = height // 48 * 2, max(2, height // 160 * 2)
    line = set_line(text, height // 32, width - 2 * margin - 4 * pad)
    if line.left_out:
        note(f"its caption leaves out {line.left_out[:20]}; install fontconfig, FriBiDi and a font for that script")
    box_width, box_height = (line.image.width + 4 * pad) & ~1, (height // 32 + 2 * pad) & ~1
    box = Image.new("RGB", (max(box_width, _SMALLEST_SIDE), max(box_height, _SMALLEST_SIDE)))
    box.paste(line.image, (2 * pad, (box_height - line.image.height) // 2), line.image)
    letters, *tints = map(plane_view, FrameConverter().convert(np.asarray(box)).planes)
    top, last, marked = height - margin - box_height, None, None
    for frame in frames:
        if frame is not last or not marked:
            # A copy, because the decoder still predicts from this frame.
            luma, *chroma = (plane_view(plane).copy() for plane in frame.planes)
            area = luma[top : top + box_height, margin : margin + box_width]
            np.maximum(area // 4 + _BLACK * 3 // 4, letters[: area.shape[0], : area.shape[1]], out=area)
            for plane, tint in zip(chroma, tints, strict=True):
                area = plane[top // 2 : (top + box_height) // 2, margin // 2 : (margin + box_width) // 2]
                area[:] = tint[: area.shape[0], : area.shape[1]]
            last, marked = frame, VideoFrame.from_dlpack((luma, *chroma), format="yuv420p")
        yield marked
