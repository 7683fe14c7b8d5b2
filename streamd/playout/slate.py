"""The standby card: one GOP, made at start and kept in memory, so that it cannot fail."""

import logging
import math

import numpy as np
from PIL import Image, ImageDraw

from streamd.media.fonts import font
from streamd.media.format import BYTES_PER_SAMPLE, SAMPLE_RATE, Format, Gop
from streamd.media.lettering import set_line
from streamd.prepare.encoder import encode_gops
from streamd.prepare.frames import FrameConverter

log = logging.getLogger(__name__)

_BACKGROUND = (13, 16, 24)
_ACCENT = (255, 184, 92)
_BARS = ((222, 222, 214), (226, 196, 72), (72, 190, 200), (84, 182, 110), (190, 92, 180), (214, 76, 76), (76, 98, 214))


def make_slate(format: Format, channel_name: str) -> Gop:
    """Blocks. A second of picture that loops; its moving dots show that the channel is alive, not frozen."""
    card, converter = _card(format.width, format.height, channel_name), FrameConverter()
    frames = (converter.convert(np.asarray(_with_dots(card, index / format.fps))) for index in range(format.fps))
    (video,) = encode_gops(frames, format.fps, format)
    return Gop(video, bytes(SAMPLE_RATE * BYTES_PER_SAMPLE))


def _card(width: int, height: int, name: str) -> Image.Image:
    card, unit = Image.new("RGB", (width, height), _BACKGROUND), min(width, height)
    draw, title = ImageDraw.Draw(card), set_line(name, unit // 9, width * 0.9, (240, 242, 246))
    bar = unit / 24
    for index, colour in enumerate(_BARS):
        left = width / 2 + (index - len(_BARS) / 2) * bar
        draw.rectangle((left, height / 2 - unit * 0.19, left + bar, height / 2 - unit * 0.175), colour)
    if title.left_out:
        log.warning("the slate leaves out %s; install fontconfig, FriBiDi and a font for that script", title.left_out)
    corner = (width - title.image.width) // 2, round((height - title.image.height) / 2 - unit * 0.06)
    card.paste(title.image, corner, title.image)
    draw.text((width / 2, height / 2 + unit * 0.06), "Please stand by", (150, 158, 176), font(unit // 24), "mm")
    return card


def _with_dots(card: Image.Image, phase: float) -> Image.Image:
    frame, unit = card.copy(), min(card.size)
    draw = ImageDraw.Draw(frame)
    for dot in (-1, 0, 1):
        glow = 0.6 + 0.4 * math.cos(2 * math.pi * (phase - dot / 6))
        colour = tuple(round(dark + (light - dark) * glow) for dark, light in zip(_BACKGROUND, _ACCENT, strict=True))
        draw.circle((card.width / 2 + dot * unit * 0.04, card.height / 2 + unit * 0.15), unit / 110, colour)
    return frame
