"""Small files that are costly to prepare, under a 1 GB cap on the worker's memory, beside a sample clip."""

import re
import shutil
import time
from pathlib import Path

from bench.common import row, sample_clips, scratch, verdict
from tests.support.costly_files import FILES, capped_channel, outcome


def main() -> None:
    makers = {"h3-ref2va.mp4": lambda path: shutil.copy(sample_clips() / path.name, path), **FILES}
    times = []
    for name, make in makers.items():
        with scratch() as directory:
            make(file := directory / name)
            with capped_channel(directory / "channel") as (channel, worker, folder):
                file.rename(folder / name)
                started = time.monotonic()
                result = outcome(channel, 600)
                times.append(time.monotonic() - started)
                peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{worker.pid}/status").read_text())[1]
                row(name, f"{result}, with a peak of {int(peak) * 1024 / 1e6:.0f} MB")
                verdict(f"  from its arrival, {times[-1] / times[0]:.1f}x the sample", times[-1], " s", at_most=30)
