"""Shared by the benchmarks."""

import contextlib
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from statistics import median

import psutil

from streamd.generators.rehearsal.landscape import Landscape
from tests.support.media import write_clip

SAMPLE_FRAMES = {"h3-t2va.mp4": 243, "h3-fl2va.mp4": 192, "h3-ref2va.mp4": 124, "h3-i2va-quiet.mp4": 192}


def sample_clips() -> Path:
    """A folder with MiniMax's samples, or else with rehearsal footage of the same size, lengths and names."""
    folder = Path(os.environ.get("STREAMD_SAMPLE_CLIPS") or "unset").absolute()
    return folder if (folder / "h3-ref2va.mp4").exists() else Path(_rehearsal_clips().name)


@cache
def _rehearsal_clips() -> tempfile.TemporaryDirectory[str]:
    print(
        "  REHEARSAL FOOTAGE: from here on the figures are not for H3 output, and differ from the documented ones.\n"
        "  For those, set STREAMD_SAMPLE_CLIPS as docs/contributing/development.md describes.",
        flush=True,
    )
    folder = tempfile.TemporaryDirectory()
    for seed, (name, frames) in enumerate(SAMPLE_FRAMES.items()):
        video = Landscape("A lake", seed, frames, 1344, 768).open()
        write_clip(Path(folder.name, name), video.frames, video.sound)
    return folder


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)


def race(contenders: Mapping[str, Callable[[], object]], rounds: int = 11) -> dict[str, float]:
    """Median wall seconds. The contenders take turns, so that a noisy moment hits them all; round one only warms up."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, contender in contenders.items():
            started = time.perf_counter()
            contender()
            times[name].append(time.perf_counter() - started)
    return {name: median(seconds[1:]) for name, seconds in times.items()}


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def cores_used(processes: Iterable[psutil.Process], seconds: float) -> float:
    """The share of one core that the processes use together over the next `seconds`."""
    watched = list(processes)
    before, started = sum(sum(p.cpu_times()[:2]) for p in watched), time.monotonic()
    time.sleep(seconds)
    return (sum(sum(p.cpu_times()[:2]) for p in watched) - before) / (time.monotonic() - started)


def megabytes(process: psutil.Process) -> float:
    """Resident memory of a process and its children. Pages that they share count once for each."""
    return sum(member.memory_info().rss for member in family(process)) / 1e6


def row(label: str, value: str) -> None:
    print(f"  {label:<58}{value}", flush=True)


def verdict(
    label: str, value: float, unit: str, *, at_least: float | None = None, at_most: float | None = None
) -> None:
    met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
    target = f"at least {at_least:g}" if at_least is not None else f"at most {at_most:g}"
    row(label, f"{value:.3g}{unit}  (target: {target}{unit}; {'met' if met else 'MISSED'})")
