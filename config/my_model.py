"""A `python` generator: a colour field that drifts, with a hum. Put your model where the arithmetic is."""

import numpy as np

from streamd import Request, Video

# This module is imported once, so load the model here.


def generate(request: Request) -> Video:
    random = np.random.default_rng(request.seed)
    across = np.linspace(0, 1, request.width, dtype=np.float32)[None, None, :, None]
    time = np.arange(request.frames, dtype=np.float32)[:, None, None, None] / 24
    row = 0.5 + 0.5 * np.sin(3 * across + time + random.uniform(0, 6, 3).astype(np.float32))
    frames = np.broadcast_to(row, (request.frames, request.height, request.width, 3))

    seconds = np.arange(request.frames * 32_000 // 24) / 32_000
    hum = 0.1 * np.sin(2 * np.pi * request.options.get("hertz", 220) * seconds)
    return Video(frames, fps=24, sound=hum, sample_rate=32_000)
