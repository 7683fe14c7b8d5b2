"""Rehearsal footage: ridges sliding past a lake, drawn from a prompt and a seed, with a chord and wind for sound.

It is cheap because every layer is drawn once. Each ridge is darker than all that lies behind it, so a frame is only the
per-byte minimum of shifted layers, and the lake is that frame's own rows, mirrored and rippled.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from streamd.h3 import rules as h3
from streamd.media.fonts import font
from streamd.media.footage import RawVideo

Pixels = NDArray[np.uint8]
Colour = tuple[int, int, int]


@dataclass(frozen=True)
class _Mood:
    words: tuple[str, ...]
    zenith: Colour
    horizon: Colour
    land: Colour
    stars: bool = False


_MOODS = (
    _Mood(("night", "moon", "star", "milky", "firefl"), (10, 14, 48), (86, 104, 178), (4, 6, 22), stars=True),
    _Mood(("aurora", "kelp", "forest", "green"), (8, 30, 52), (96, 214, 172), (3, 14, 24), stars=True),
    _Mood(("desert", "dune", "canyon", "golden"), (116, 74, 122), (255, 188, 104), (52, 18, 30)),
    _Mood(("dusk", "sunset", "lantern", "storm"), (44, 30, 96), (250, 122, 104), (18, 8, 36), stars=True),
    _Mood(("morning", "sunrise", "cherry", "dawn"), (92, 124, 196), (255, 204, 180), (28, 32, 72)),
    _Mood(("snow", "cloud", "sea", "rain"), (70, 132, 190), (220, 236, 244), (14, 42, 70)),
)
_RIDGES = 4
_SHORE = 0.70


@dataclass(frozen=True)
class Landscape:
    prompt: str
    seed: int
    frames: int
    width: int
    height: int

    def open(self) -> RawVideo:
        random = np.random.default_rng([zlib.crc32(self.prompt.encode()), self.seed])
        fitting = [mood for mood in _MOODS if any(word in self.prompt.lower() for word in mood.words)] or _MOODS
        frames = _Frames(self, fitting[random.integers(len(fitting))], random)
        return RawVideo(frames, h3.FPS, _sound(self.frames, random), h3.SAMPLE_RATE)


class _Frames(Sequence[Pixels]):
    """Frames as (H, W, 3) uint8, drawn on demand."""

    def __init__(self, landscape: Landscape, mood: _Mood, random: np.random.Generator) -> None:
        self._landscape = landscape
        self._shore = int(landscape.height * _SHORE)
        self._sky = _sky(landscape.width, self._shore, mood, random)
        self._direction = int(random.choice((-1, 1)))
        self._ridges = [self._ridge(depth, mood, random) for depth in range(_RIDGES)]
        self._mark = _mark(landscape.height)

    def __len__(self) -> int:
        return self._landscape.frames

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        width = self._landscape.width
        frame = np.empty((self._landscape.height, width, 3), np.uint8)
        frame[: self._shore] = self._sky
        for layer, speed in self._ridges:
            left = int(speed * (index if self._direction > 0 else len(self) - index))
            band = frame[self._shore - len(layer) : self._shore]
            np.minimum(band, layer[:, left : left + width], out=band)
        self._reflect(frame, index)
        margin, (rows, columns, _) = self._landscape.height // 24, self._mark.shape
        left = max(0, (self._landscape.width - columns) // 2)  # A caption and a page have their own in the corners.
        area = frame[margin : margin + rows, left : left + columns]
        np.maximum(area >> 1, self._mark[:, : area.shape[1]], out=area)
        return frame

    def _ridge(self, depth: int, mood: _Mood, random: np.random.Generator) -> tuple[Pixels, float]:
        """A silhouette on white, and its speed in pixels a frame."""
        nearness = (depth + 1) / _RIDGES
        speed = (0, 1, 2, 4)[depth] * self._landscape.width / 1344
        columns, rows = self._landscape.width + int(speed * len(self)) + 1, int(self._shore * (0.62 - 0.44 * nearness))
        along = np.arange(columns) / self._landscape.width
        outline = np.zeros(columns)
        for octave in range(7):
            knots = along * (3 + depth) * 2**octave
            outline += np.interp(knots, np.arange(int(knots[-1]) + 2), random.random(int(knots[-1]) + 2)) / 2.1**octave
        crest = (outline - outline.min()) / np.ptp(outline) * 0.78 * rows + 1
        cover = np.clip(np.arange(rows)[:, None] - crest, 0, 1)[..., None].astype(np.float32)
        haze = (1 - nearness) * np.linspace(0.55, 0.8, rows, dtype=np.float32)[:, None, None]
        behind = (_floats(mood.horizon) * 2 + _floats(mood.zenith)) / 3
        colour = _floats(mood.land) * (1 - haze) + behind * haze
        edge = np.where(cover > 0, behind, np.float32(255))
        return (colour * cover + edge * (1 - cover)).astype(np.uint8), speed

    def _reflect(self, frame: Pixels, index: int) -> None:
        lake = frame[self._shore :]
        depth = np.arange(len(lake)) / len(lake)
        wave = np.sin(60 * np.sqrt(depth) - index * 0.16) + 0.5 * np.sin(150 * depth + index * 0.11)
        shifts = (wave * (0.001 + 0.008 * depth) * frame.shape[1]).astype(int)
        for row, (source, shift) in enumerate(zip(self._shore * (1 - 0.85 * depth) - 1, shifts.tolist(), strict=True)):
            mirrored = frame[int(source)]
            lake[row] = mirrored
            if shift > 0:
                lake[row, shift:] = mirrored[:-shift]
            elif shift < 0:
                lake[row, :shift] = mirrored[-shift:]
        lake -= lake >> 2


def _sky(width: int, height: int, mood: _Mood, random: np.random.Generator) -> Pixels:
    y, x = np.ogrid[:height, :width]
    low = np.clip(y / height * 1.45, 0, 1).astype(np.float32)[..., None] ** 1.5
    sky = _floats(mood.zenith) * (1 - low) + _floats(mood.horizon) * low
    distance = np.hypot(x - width * random.uniform(0.3, 0.8), y - height * random.uniform(0.26, 0.42))
    radius = height * random.uniform(0.05, 0.09)
    light = np.maximum(np.clip(radius - distance, 0, 1), 0.5 * np.exp(-distance / (3 * radius)))
    if mood.stars:
        rows, columns = random.integers(height // 2, size=220), random.integers(width, size=220)
        light[rows, columns] = np.maximum(light[rows, columns], random.uniform(0.3, 1, 220))
    return np.asarray(sky + (_floats((255, 246, 224)) - sky) * light.astype(np.float32)[..., None], np.uint8)


def _mark(frame_height: int) -> Pixels:
    face, text = font(frame_height // 36), "REHEARSAL \N{MIDDLE DOT} not model output"
    pad = max(2, frame_height // 80)
    _, _, right, bottom = face.getbbox(text)
    image = Image.new("RGB", (int(right) + 4 * pad, int(bottom) + 2 * pad))
    ImageDraw.Draw(image).text((2 * pad, pad), text, "white", face)
    return np.asarray(image)


def _sound(frames: int, random: np.random.Generator) -> NDArray[np.float32]:
    """As long as H3's: whole 40 Hz latents, which can miss the picture's length by 8 ms."""
    time = np.arange(round(frames * 40 / h3.FPS) * h3.SAMPLE_RATE // 40, dtype=np.float32) / h3.SAMPLE_RATE
    root = 110 * 2 ** (random.choice((0, 3, 5, 7, 10)) / 12)
    stereo = np.zeros((2, len(time)), np.float32)
    for semitones in (0, 7, 12, random.choice((15, 16)), 19, 26):
        swell = 1 + np.sin(time * random.uniform(0.4, 1.2) + random.uniform(0, 6))
        pan = random.uniform(0.25, 0.75)
        tone = swell * np.sin(float(2 * np.pi * root * 2 ** (semitones / 12)) * time) / (12 + int(semitones))
        stereo += _floats((pan, 1 - pan))[:, None] * tone
    for channel in stereo:
        gusts = random.normal(0, 0.012, len(time) // 24)
        channel += np.interp(np.linspace(0, len(gusts) - 1, len(time)), np.arange(len(gusts)), gusts)
    stereo *= np.clip(np.minimum(time, time[-1] - time) / 0.3, 0, 1)
    return stereo


def _floats(values: Sequence[float]) -> NDArray[np.float32]:
    return np.array(values, np.float32)
