"""How busy a channel keeps a stand-in for ComfyUI, SGLang and fal, at 8.7 s a job.

The stand-ins sleep, and note when each job had the GPU. The time in which they draw the clip counts as idle.
"""

import asyncio
import contextlib
from itertools import pairwise
from pathlib import Path

from aiohttp.test_utils import TestServer

from bench.common import row, scratch, verdict
from tests.support.channel import Channel, generator
from tests.support.servers import SERVERS, keys_for
from tests.support.waiting import until

JOB_SECONDS = 8.7
FIRST_JOBS, JOBS = 3, 8
"""streamd knows when to poll only once it has timed the first jobs."""
CASES = {
    "ComfyUI": ("comfyui", {}),
    "ComfyUI, with no WebSocket and no /api/jobs": ("comfyui", {"has_socket": False, "has_jobs_route": False}),
    "SGLang": ("sglang", {}),
    "fal, one job at a time": ("fal", {"gpus": 1}),
}


async def spans_of(kind: str, options: dict[str, object], directory: Path) -> list[tuple[float, float]]:
    stand_in = SERVERS[kind](JOB_SECONDS, **options)
    async with TestServer(stand_in.app()) as server:
        source = generator(**keys_for(kind, str(server.make_url("")), directory), max_in_flight=1)
        channel = Channel(directory, f"[buffer]\ntarget_seconds = 600\n[budget]\nper_day = 100000\n{source}")
        await asyncio.to_thread(channel.start)
        try:
            await until(lambda: len(stand_in.spans) > FIRST_JOBS + JOBS, 300)
        finally:
            await asyncio.to_thread(channel.stop)
    return stand_in.spans[FIRST_JOBS:]


def main() -> None:
    for label, (kind, options) in CASES.items():
        with scratch() as directory, contextlib.redirect_stdout(None):  # The stand-ins announce each job.
            spans = asyncio.run(spans_of(kind, options, directory))
        gaps = [later[0] - earlier[1] for earlier, later in pairwise(spans)]
        verdict(label, 100 * (1 - sum(gaps) / (spans[-1][0] - spans[0][0])), "%", at_least=97)
        row("  longest gap between two jobs", f"{max(gaps):.3f} s")
