"""How much of a server's own rate the channel gets, over vLLM-Omni's real HTTP routes at 8.7 s a job.

The engine is fake and sleeps; the routes and the MP4 encoding are real. The server's own rate is that of synchronous
requests sent back to back, which have no polling and no work in between. The clips are 224x128, because at
full size the fake server's own encoding takes seconds of the same cores, and swamps what is measured.
"""

import time
from itertools import pairwise
from statistics import median
from urllib.parse import urlencode

from bench.common import row, scratch, verdict
from tests.support.channel import Channel, generator
from tests.support.client import fetch
from tests.support.omni import OmniServer
from tests.support.waiting import wait_for

JOBS = 5
REQUEST = {"prompt": "A fox", "width": 224, "height": 128, "num_frames": 243, "aspect_ratio": "16:9"}


def main() -> None:
    with scratch() as directory, OmniServer(directory, real=True, seconds=8.7) as server:
        ends = []
        for _ in range(JOBS + 1):
            status, _, _ = fetch(f"{server.url}/v1/videos/sync", data=urlencode(REQUEST).encode())
            assert status == 200
            ends.append(time.monotonic())

        def start_of(job: int) -> float:
            return wait_for(lambda: len(server.engine("start")) > len(ends) + job and time.monotonic())

        source = generator("vllm-omni", url=server.url, frames=243, width=224, height=128)
        with Channel(directory, f"[buffer]\ntarget_seconds = 600\n{source}"):
            starts = [start_of(job) for job in range(JOBS + 1)]
    own, ours = (median(later - earlier for earlier, later in pairwise(moments)) for moments in (ends, starts))
    row("the server alone, MP4 encoding included", f"{own:.2f} s a job")
    row("feeding the channel", f"{ours:.2f} s a job")
    verdict("share of the server's own rate", 100 * own / ours, "%", at_least=97)
