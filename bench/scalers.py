"""The scalers that could enlarge a small clip. Each sample clip is shrunk, enlarged again and compared with itself.

VMAF is the model that gives nothing for sharpening. A shrunk picture only stands in for one that was generated small.
"""

import time
from itertools import islice
from statistics import fmean

import av

from bench.common import row, sample_clips
from bench.vmaf import score
from streamd.prepare.filters import filtered
from streamd.prepare.picture import ENLARGING, SHARPENING

FRAMES = 31
SHRUNK_BY = 768 / 320, 768 / 480
SCALERS = {
    "bilinear": "{}bilinear+accurate_rnd",
    "bicubic": "{}bicubic+accurate_rnd",
    "spline": "{}spline+accurate_rnd",
    "Lanczos": "{}lanczos+accurate_rnd",
    "Lanczos with 5 lobes": "{}lanczos+accurate_rnd:param0=5",
    "Lanczos, then CAS": "{}lanczos+accurate_rnd,cas=0.3",
    "Lanczos, then unsharp": "{}lanczos+accurate_rnd,unsharp=5:5:0.4",
    "unsharp, then Lanczos": f"{SHARPENING},{{}}{ENLARGING}",
}


def main() -> None:
    clips = []
    for path in sorted(sample_clips().glob("*.mp4")):
        with av.open(path) as container:
            clips.append(list(islice(container.decode(video=0), 24, 24 + FRAMES)))
    for factor in SHRUNK_BY:
        shrinking = f"scale=2*round(iw/{2 * factor}):2*round(ih/{2 * factor}):flags=area+accurate_rnd"
        small = [list(filtered(frames, [shrinking])) for frames in clips]
        for name, chain in SCALERS.items():
            scores, seconds = [], 0.0
            for frames, shrunk in zip(clips, small, strict=True):
                started = time.process_time()
                enlarged = list(
                    filtered(shrunk, chain.format(f"scale={frames[0].width}:{frames[0].height}:flags=").split(","))
                )
                seconds += time.process_time() - started
                scores.append(score(enlarged, frames, "vmaf_v0.6.1neg"))
            vmaf, psnr = (fmean(each[key] for each in scores) for key in ("vmaf", "psnr_y"))
            label = f"from {768 / factor:.0f}p, {name}{' (in use)' * (SHARPENING in chain)}"
            row(label, f"VMAF {vmaf:.1f}, {psnr:.2f} dB, {1000 * seconds / FRAMES / len(clips):.1f} ms a frame")
