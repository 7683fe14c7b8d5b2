"""A minute on air with every core saturated by other programs, beside a minute without them."""

import os
import subprocess
import sys
import time
from itertools import pairwise

from bench.common import row, scratch, verdict
from tests.support.channel import Channel
from tests.support.client import fetch
from tests.support.hls import Recorder, media_playlist_url, playlist_of

SECONDS = 60


def longest_wait_for_a_segment(channel: Channel) -> float:
    url, playlist, arrivals = media_playlist_url(channel), playlist_of(channel), [time.monotonic()]
    while arrivals[-1] < arrivals[0] + SECONDS:
        assert fetch(f"{url}?_HLS_msn={playlist.media_sequence + len(playlist.segments) + len(arrivals) - 2}")[0] == 200
        arrivals.append(time.monotonic())
    return max(later - earlier for earlier, later in pairwise(arrivals))


def main() -> None:
    with scratch() as directory, Channel(directory) as channel:
        channel.wait_for_kind("fresh")
        with Recorder(channel, directory / "air.mp4") as recorder:
            calm, before = longest_wait_for_a_segment(channel), channel.status()
            hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2 * os.cpu_count())]
            try:
                loaded, after = longest_wait_for_a_segment(channel), channel.status()
            finally:
                for hog in hogs:
                    hog.kill()
        recorder.check_unbroken()
    aired = {kind: round(seconds - before["aired_seconds"][kind]) for kind, seconds in after["aired_seconds"].items()}
    row(f"aired beside {len(hogs)} busy loops, with the recording unbroken", str(aired))
    row("longest wait for a segment", f"{loaded:.2f} s against {calm:.2f} s ({loaded / calm:.2f}x)")
    row("supply", f"{after['supply']} against {before['supply']}, limited by {after['bottleneck']}")
    verdict("GOPs that missed their air time", after["late_gops"], "", at_most=0)
