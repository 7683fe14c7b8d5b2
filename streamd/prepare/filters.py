"""Runs frames through a chain of libavfilter's filters."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar, cast

import av
from av.filter import Graph

Frame = TypeVar("Frame", av.VideoFrame, av.AudioFrame)


def filtered(frames: Iterable[Frame], filters: Sequence[str]) -> Iterator[Frame]:
    """`filters` are written as on ffmpeg's command line. The frames must all be like the first."""
    remaining = iter(frames)
    if not filters:
        yield from remaining
    if (first := next(remaining, None)) is None:
        return
    graph = Graph()
    source, sink = _ends(first)
    graph.link_nodes(*(graph.add(*step.split("=", 1)) for step in (source, *filters, sink))).configure()
    for frame in chain([first], remaining, [None]):
        graph.push(frame)
        while True:
            try:
                yield cast(Frame, graph.pull())
            except (av.BlockingIOError, av.EOFError):
                break


def _ends(frame: av.VideoFrame | av.AudioFrame) -> tuple[str, str]:
    if isinstance(frame, av.VideoFrame):
        picture = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:pixel_aspect=1"
        colour = f"colorspace={int(frame.colorspace)}:range={int(frame.color_range)}"
        return f"buffer={picture}:{colour}:time_base={frame.time_base}", "buffersink"
    sound = f"sample_rate={frame.sample_rate}:sample_fmt={frame.format.name}:channel_layout={frame.layout.name}"
    return f"abuffer={sound}:time_base={frame.time_base}", "abuffersink"
