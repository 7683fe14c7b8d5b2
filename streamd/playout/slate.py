"""The standby card: one GOP, made at start and kept in memory, so that it cannot fail."""

import logging
import math
from functools import partial

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from streamd.media.fonts import font
from streamd.media.format import BYTES_PER_SAMPLE, SAMPLE_RATE, Format, Gop
from streamd.media.lettering import set_lines
from streamd.prepare.encoder import encode_gops
from streamd.prepare.frames import FrameConverter

log = logging.getLogger(__name__)

_BACKGROUND = (13, 16, 24)
_ACCENT = (255, 184, 92)
_BARS = ((222, 222, 214), (226, 196, 72), (72, 190, 200), (84, 182, 110), (190, 92, 180), (214, 76, 76), (76, 98, 214))


def make_slate(format: Format, channel_name: str, picture: Image.Image | None = None, accent: str | None = None) -> Gop:
    """Blocks. A second of picture that loops; its moving dots show that the channel is alive, not frozen."""
    card = (
        _framed(picture, format.width, format.height) if picture else _card(format.width, format.height, channel_name)
    )
    # On the operator's own picture, the dots keep out of its way.
    dots = partial(_with_dots, card, ImageColor.getrgb(accent)[:3] if accent else _ACCENT, 0.45 if picture else 0.15)
    converter = FrameConverter()
    frames = (converter.convert(np.asarray(dots(index / format.fps))) for index in range(format.fps))
    (video,) = encode_gops(frames, format.fps, format)
    return Gop(video, bytes(SAMPLE_RATE * BYTES_PER_SAMPLE))


def _framed(picture: Image.Image, width: int, height: int) -> Image.Image:
    card = Image.new("RGB", (width, height), _BACKGROUND)
    card.paste(picture, ((width - picture.width) // 2, (height - picture.height) // 2), picture)
    return card


def _card(width: int, height: int, name: str) -> Image.Image:
    card, unit = Image.new("RGB", (width, height), _BACKGROUND), min(width, height)
    draw, (lines, left_out) = ImageDraw.Draw(card), set_lines(name, unit // 9, width * 0.9, 1, (240, 242, 246))
    bar = unit / 24
    for index, colour in enumerate(_BARS):
        left = width / 2 + (index - len(_BARS) / 2) * bar
        draw.rectangle((left, height / 2 - unit * 0.19, left + bar, height / 2 - unit * 0.175), colour)
    if left_out:
        log.warning("the slate leaves out %s; install fontconfig, FriBiDi and a font for that script", left_out)
    for title in lines:
        card.paste(title, ((width - title.width) // 2, round((height - title.height) / 2 - unit * 0.06)), title)
    draw.text((width / 2, height / 2 + unit * 0.06), "Please stand by", (150, 158, 176), font(unit // 24), "mm")
    return card


def _with_dots(card: Image.Image, accent: tuple[int, ...], depth: float, phase: float) -> Image.Image:
    """`depth` is how far they are below the middle, in short sides."""
    frame, unit = card.copy(), min(card.size)
    draw = ImageDraw.Draw(frame)
    for dot in (-1, 0, 1):
        glow = 0.6 + 0.4 * math.cos(2 * math.pi * (phase - dot / 6))
        colour = tuple(round(dark + (light - dark) * glow) for dark, light in zip(_BACKGROUND, accent, strict=True))
        draw.circle((card.width / 2 + dot * unit * 0.04, card.height / 2 + unit * depth), unit / 110, colour)
    return frame
