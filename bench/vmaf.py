"""Picture quality against a reference, by libvmaf."""

import contextlib
import gc
import os
from collections.abc import Iterable
from fractions import Fraction
from itertools import chain

import av
import numpy as np
from av.filter import Graph

from bench.common import scratch


def score(
    frames: Iterable[av.VideoFrame], reference: Iterable[av.VideoFrame], model: str = "vmaf_v0.6.1"
) -> dict[str, float]:
    """The mean `vmaf` and `psnr_y` of every fifth frame."""
    pairs = zip(frames, reference, strict=True)
    first = next(pairs)
    with scratch() as folder:
        graph, log = Graph(), folder / "vmaf.csv"
        options = f"model=version={model}:feature=name=psnr:n_threads={os.cpu_count()}:n_subsample=5"
        scorer = graph.add("libvmaf", f"log_fmt=csv:log_path={log}:{options}")
        shape = f"video_size={first[1].width}x{first[1].height}:pix_fmt=yuv420p:time_base=1/24:pixel_aspect=1"
        inputs = [graph.add("buffer", shape) for _ in range(2)]
        for index, each in enumerate(inputs):
            each.link_to(scorer, 0, index)
        scorer.link_to(sink := graph.add("buffersink"))
        graph.configure()
        for index, pair in enumerate(chain([first], pairs)):
            for each, frame in zip(inputs, pair, strict=True):
                frame.pts, frame.time_base, frame.colorspace, frame.color_range = index, Fraction(1, 24), 2, 0
                each.push(frame)
            with contextlib.suppress(av.BlockingIOError):
                sink.pull()
        # The filter writes its log as it is freed.
        del graph, scorer, inputs, each, sink
        gc.collect()
        table = np.genfromtxt(log, delimiter=",", names=True)
    return {name: float(table[name].mean()) for name in ("vmaf", "psnr_y")}
