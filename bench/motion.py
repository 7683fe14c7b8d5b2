"""In-between frames beside FFmpeg's minterpolate: every other frame of each sample clip is dropped and rebuilt.

Both run in this process on one thread, on the same decoded frames. Quality is luma PSNR against the dropped frames.
"""

import math
import time
from collections import defaultdict
from fractions import Fraction
from functools import partial
from itertools import islice
from statistics import fmean

import av
import numpy as np

from bench.common import race, row, sample_clips, scratch, verdict
from bench.prepare import prepare_file
from streamd.prepare.filters import filtered
from streamd.prepare.frames import plane_view
from streamd.prepare.motion import slowed

REBUILT = 24
FIRST_FRAME = 24


def psnr(made: list[av.VideoFrame], true: list[av.VideoFrame]) -> float:
    pairs = zip(made[1 : 2 * REBUILT : 2], true[1 : 2 * REBUILT : 2], strict=True)
    errors = (
        np.mean((plane_view(one.planes[0]).astype(float) - plane_view(other.planes[0])) ** 2) for one, other in pairs
    )
    return fmean(10 * math.log10(255**2 / max(error, 0.01)) for error in errors)


def timed(rebuild, kept: list[av.VideoFrame]) -> tuple[list[av.VideoFrame], float]:
    """The frames, and the CPU time for each one that was rebuilt."""
    for number, frame in enumerate(kept):
        frame.pts, frame.time_base = number, Fraction(1, 12)
    started = time.process_time()
    made = list(rebuild(kept))
    seconds = time.process_time() - started
    return made, seconds / (len(made) // 2)


def main() -> None:
    contenders = {
        "streamd": lambda kept: slowed(kept, len(kept), 2 * len(kept)),
        "minterpolate": lambda kept: filtered(kept, ["minterpolate=fps=24"]),
    }
    quality, cost = defaultdict(list), defaultdict(list)
    for path in sorted(sample_clips().glob("*.mp4")):
        with av.open(path) as container:
            # minterpolate gives nothing for the last frames that it is given.
            true = list(islice(container.decode(video=0), FIRST_FRAME, FIRST_FRAME + 2 * REBUILT + 5))
        for name, rebuild in contenders.items():
            made, seconds = timed(rebuild, true[::2])
            quality[name].append(psnr(made, true))
            cost[name].append(seconds)
        row(path.name, ", ".join(f"{n} {quality[n][-1]:.1f} dB in {1000 * cost[n][-1]:.0f} ms" for n in contenders))
    verdict(
        "PSNR against minterpolate, mean",
        fmean(quality["streamd"]) - fmean(quality["minterpolate"]),
        " dB",
        at_least=-1,
    )
    verdict("speed against minterpolate", sum(cost["minterpolate"]) / sum(cost["streamd"]), "x", at_least=8)
    with scratch() as directory:
        jobs = {s: partial(prepare_file, sample_clips() / "h3-ref2va.mp4", directory / "clip.mp4", s) for s in (1, 1.8)}
        times = race(jobs, rounds=3)
    row("preparing 5.17 s as it is, and slowed 1.8x", f"{times[1]:.2f} s, {times[1.8]:.2f} s")
    row("  a slowed second costs, against an ordinary one", f"{times[1.8] / 1.8 / times[1]:.2g}x")
