"""The bits that the sample clips take at release 1's quality, with a deep lead and for a requested clip.

Release 1 prepares each clip with its defaults, in a process of its own. This checkout prepares it at the CRFs around
its default, and its size is interpolated to release 1's VMAF. Only the picture counts.
"""

import math
import os
import pickle
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import av

from bench.common import row, sample_clips, verdict
from bench.releases import release
from bench.vmaf import score
from streamd.media import h264
from streamd.media.footage import MediaFile
from streamd.prepare.pipeline import prepare
from streamd.prepare.preparer import recipe_for
from streamd.settings.model import Settings

OLD_PROGRAM = """
import pathlib, pickle, sys
from streamd.config import Settings
from streamd.core.footage import MediaFile
from streamd.prepare.pipeline import prepare
from streamd.prepare.preparer import recipe_for

gops = prepare(MediaFile(pathlib.Path(sys.argv[1])), recipe_for(Settings()))
pickle.dump([frame for gop in gops for frame in gop.video[0]], sys.stdout.buffer)
"""


class Encode(NamedTuple):
    kbps: float
    vmaf: float


def measured(frames: list[bytes], source: Path) -> Encode:
    decoder = av.CodecContext.create("h264", "r")
    ours = (frame for data in (*frames, None) for frame in decoder.decode(data and av.Packet(h264.to_annex_b(data))))
    with av.open(source) as container:
        vmaf = score(ours, container.decode(video=0))["vmaf"]
    return Encode(sum(map(len, frames)) * 8 * 24 / len(frames) / 1000, float(vmaf))


def by_release_1(folder: Path, source: Path) -> Encode:
    command, environment = [sys.executable, "-P", "-c", OLD_PROGRAM, source], os.environ | {"PYTHONPATH": str(folder)}
    return measured(
        pickle.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout), source
    )


def by_this_checkout(source: Path, crf_offset: int, *, slow: bool) -> tuple[Encode, float]:
    """With the core-seconds that a second of it took to prepare."""
    recipe, started = recipe_for(Settings()), time.process_time()
    recipe = replace(recipe, format=replace(recipe.format, crf=recipe.format.crf + crf_offset))
    gops = prepare(MediaFile(source), recipe, takes_slow_preset=lambda frames: slow)
    frames = [frame for gop in gops for frame in gop.video[0]]
    cost = (time.process_time() - started) * 24 / len(frames)
    return measured(frames, source), cost


def kbps_at(vmaf: float, default: Encode, source: Path, *, slow: bool) -> float:
    step, near = 2 if default.vmaf > vmaf else -2, default
    for offset in range(step, 6 * step, step):
        far, _ = by_this_checkout(source, offset, slow=slow)
        if min(near.vmaf, far.vmaf) <= vmaf <= max(near.vmaf, far.vmaf):
            return near.kbps * math.pow(far.kbps / near.kbps, (vmaf - near.vmaf) / (far.vmaf - near.vmaf))
        near = far
    raise SystemExit(f"no CRF within 10 of the default gives {source.name} a VMAF of {vmaf:.2f}")


def main() -> None:
    cases = {"a deep lead": (True, 0.75), "a requested clip": (False, 1.0)}
    ratios: dict[str, list[float]] = {name: [] for name in cases}
    with release(1) as folder:
        for source in sorted(sample_clips().glob("*.mp4")):
            old = by_release_1(folder, source)
            row(f"{source.name}: release 1", f"{old.kbps:.0f} kb/s at VMAF {old.vmaf:.2f}")
            for name, (slow, _) in cases.items():
                new, cost = by_this_checkout(source, 0, slow=slow)
                ratios[name].append(kbps_at(old.vmaf, new, source, slow=slow) / old.kbps)
                as_it_is = f"{new.kbps:.0f} kb/s at VMAF {new.vmaf:.2f}, {cost:.2f} core-seconds a second"
                row(f"  {name}", f"{as_it_is}; {ratios[name][-1]:.2f}x at the same VMAF")
    for name, (_, most) in cases.items():
        verdict(f"bits with {name}, geometric mean", geometric_mean(ratios[name]), "x", at_most=most)
