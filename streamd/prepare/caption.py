"""Burns a caption into the picture."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from av import VideoFrame
from numpy.typing import NDArray
from PIL import Image

from streamd.media.caption import Caption
from streamd.media.format import Format
from streamd.media.lettering import Colour, set_lines
from streamd.media.subtitles import Cue
from streamd.prepare.frames import FrameConverter, plane_view

SIZES_ACROSS = 32
"""Of the letters. On a phone that is 390 points wide, they are then 12 points."""
CONTROLS_HEIGHT = 0.14
"""Of a player's buttons on a phone, against the picture's width. Subtitles stay above them."""
_WHITE, _AMBER = (255, 255, 255), (255, 205, 130)
_BLACK = 16
_SMALLEST_SIDE = 16


@dataclass(frozen=True)
class _Box:
    """One line on a darkened ground. Its place and size are even, as the colour planes need."""

    left: int
    top: int
    planes: list[NDArray[Any]]

    def draw(self, luma: NDArray[Any], *chroma: NDArray[Any]) -> None:
        letters, *tints = self.planes
        area = luma[self.top :, self.left :][: letters.shape[0], : letters.shape[1]]
        np.maximum(area // 4 + _BLACK * 3 // 4, letters[: area.shape[0], : area.shape[1]], out=area)
        for plane, tint in zip(chroma, tints, strict=True):
            area = plane[self.top // 2 :, self.left // 2 :][: tint.shape[0], : tint.shape[1]]
            area[:] = tint[: area.shape[0], : area.shape[1]]


class _Layout:
    """The notice and the ask line go at the top, clear of a player's controls. The rest goes at the bottom."""

    def __init__(self, caption: Caption, width: int, height: int, note: Callable[[str], None]) -> None:
        self._width, self._note = width, note
        self._size = max(min(width // SIZES_ACROSS, height // 16), 6)
        self._margin, self._pad, self._row = (round(self._size * share / 2) * 2 for share in (0.5, 0.3, 1.3))
        above = self._lines(caption.notice) + self._lines(caption.ask_line, colour=_AMBER)
        below = self._lines(f"Asked for by {caption.author}" if caption.author else "", colour=_AMBER)
        below += self._lines(caption.title, 2 if caption.is_requested else 1)
        bottom = height - self._margin - self._row * len(below)
        self._subtitles_bottom = min(
            bottom - self._pad, (height - min(round(CONTROLS_HEIGHT * width), height // 3)) & ~1
        )
        self.fixed = self._boxes(above, self._margin) + self._boxes(below, bottom)

    def subtitle(self, cue: Cue) -> list[_Box]:
        lines = self._lines(f"{cue.speaker}: {cue.text}" if cue.speaker else cue.text, 3)
        return self._boxes(lines, self._subtitles_bottom - self._row * len(lines), centred=True)

    def _lines(self, text: str, most: int = 1, colour: Colour = _WHITE) -> list[Image.Image]:
        lines, left_out = set_lines(text, self._size, self._width - 2 * (self._margin + self._pad), most, colour)
        if left_out:
            self._note(
                f"its caption leaves out {left_out[:20]}; install fontconfig, FriBiDi and a font for that script"
            )
        return lines

    def _boxes(self, lines: list[Image.Image], top: int, *, centred: bool = False) -> list[_Box]:
        boxes = []
        for index, line in enumerate(lines):
            width = (line.width + 2 * self._pad) & ~1
            image = Image.new("RGB", (max(width, _SMALLEST_SIDE), max(self._row, _SMALLEST_SIDE)))
            image.paste(line, (self._pad, (self._row - line.height) // 2), line)
            luma, *chroma = map(plane_view, FrameConverter().convert(np.asarray(image)).planes)
            planes = [luma[: self._row, :width], *(plane[: self._row // 2, : width // 2] for plane in chroma)]
            left = (self._width - width) // 4 * 2 if centred else self._margin
            boxes.append(_Box(left, top + index * self._row, planes))
        return boxes


def captioned(
    frames: Iterable[VideoFrame], caption: Caption, format: Format, count: int, note: Callable[[str], None]
) -> Iterator[VideoFrame]:
    """For `count` conformed frames. A frame that is held stays one object until its subtitle changes."""
    layout = _Layout(caption, format.width, format.height, note)
    cues = caption.subtitles(count / format.fps) if caption.subtitles else ()
    last, shown, boxes, marked = None, None, layout.fixed, None
    for index, frame in enumerate(frames):
        if (cue := next((cue for cue in cues if cue.start <= index / format.fps < cue.end), None)) != shown:
            last, shown, boxes = None, cue, layout.fixed + (layout.subtitle(cue) if cue else [])
        if not boxes:
            last, marked = frame, frame
        elif frame is not last or not marked:
            # A copy, because the decoder still predicts from this frame.
            planes = tuple(plane_view(plane).copy() for plane in frame.planes)
            for box in boxes:
                box.draw(*planes)
            last, marked = frame, VideoFrame.from_dlpack(planes, format="yuv420p")
        yield marked
