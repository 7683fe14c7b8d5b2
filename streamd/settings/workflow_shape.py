"""Works out the size and the length that a workflow asks for, through the helper nodes that templates use."""

import contextlib
import math
import re

from streamd.h3 import rules as h3
from streamd.settings.workflow_file import Graph, is_link

MEGAPIXEL = 1024 * 1024
"""As ComfyUI counts it."""
MOST_LINKS = 20
_SECONDS_AS_FRAMES = re.compile(r"round\(a\*24\).*%17")


def number_in(graph: Graph, value: object, key: str, ratio: float) -> float | None:
    """`key` is width, height or frames. A pixel count is laid out at `ratio`. None if only ComfyUI could tell."""
    for _ in range(MOST_LINKS):
        if not (isinstance(value, list) and is_link(value) and value[0] in graph):
            break
        kind, inputs = graph[value[0]]["class_type"], graph[value[0]]["inputs"]
        if kind in ("ResolutionSelector", "ImageScaleToTotalPixels") and key != "frames":
            pixels = _plain(_followed(graph, inputs.get("megapixels")))
            return pixels and 32 * round(math.sqrt(pixels * MEGAPIXEL * (ratio if key == "width" else 1 / ratio)) / 32)
        if kind == "ComfyMathExpression" and _SECONDS_AS_FRAMES.search(str(inputs.get("expression")).replace(" ", "")):
            seconds = _plain(_followed(graph, inputs.get("values.a")))
            return seconds and h3.frames_made(round(seconds * h3.FPS))
        value = inputs.get("image") if kind == "GetImageSize" else _followed(graph, value, steps=1)
    return _plain(value)


def _followed(graph: Graph, value: object, steps: int = MOST_LINKS) -> object:
    """Through nodes that hold nothing but a value."""
    for _ in range(steps):
        if isinstance(value, list) and is_link(value) and value[0] in graph:
            inputs = graph[value[0]]["inputs"]
            is_plain = len(inputs) == 1 and re.search(
                "(?i)primitive|constant|int$|float$", graph[value[0]]["class_type"]
            )
            value = next(iter(inputs.values())) if is_plain else None
    return value


def _plain(value: object) -> float | None:
    with contextlib.suppress(ValueError):
        if isinstance(value, int | float | str) and 0 < (number := float(value)) < 1e6:
            return number
    return None
