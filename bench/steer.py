"""Input-to-screen less generation time, for a lone prompt at 1344x768, and the picture under 1,000 prompts a second.

The generator is the rehearsal, so generating is simulated and is taken out; everything else is real. One Chromium page
watches on each transport. The figures are the daemon's own, from those pages' reports.
"""

import asyncio
import random
import time
from collections import Counter
from statistics import median

import aiohttp
import uvloop

from bench.common import row, scratch, verdict
from bench.prompts import metrics_gained
from tests.support.browser import Viewer, chromium
from tests.support.channel import Channel, generator

PROMPTS = 7
TARGETS = {"webrtc": 2.0, "hls": 3.0}
FLOOD_SECONDS = 15


def one_prompt(channel: Channel, number: int) -> dict[str, float]:
    gained = metrics_gained(channel, number)
    generating = gained["prompt_stage_seconds_sum:generating"]
    return {transport: gained[f"input_to_screen_seconds_sum:{transport}"] - generating for transport in TARGETS}


async def flood(url: str) -> tuple[float, Counter[int]]:
    async def send(session: aiohttp.ClientSession, number: int) -> int:
        headers = {"X-Forwarded-For": f"10.0.{number // 256}.{number % 256}"}
        async with session.post(f"{url}/api/prompts", json={"text": f"Flood {number}"}, headers=headers) as response:
            await response.read()
            return response.status

    async with aiohttp.ClientSession() as session:
        started, sent = time.monotonic(), []
        for number in range(1000 * FLOOD_SECONDS):
            if number % 20 == 0:
                await asyncio.sleep(started + number / 1000 - time.monotonic())
            sent.append(asyncio.create_task(send(session, number)))
        answers = Counter(await asyncio.gather(*sent))
        return len(sent) / (time.monotonic() - started), answers


def main() -> None:
    for target in (60, 10, 120):
        settings = f'[http]\ntrusted_proxies = ["127.0.0.1"]\n[buffer]\ntarget_seconds = {target}\n'
        with scratch() as directory, Channel(directory, settings + generator("rehearsal", job_seconds=1)) as channel:
            channel.wait(lambda status: status["lead_seconds"] > status["target_seconds"] - 5, 300)
            with chromium() as browser:
                viewers = [Viewer(browser, f"{channel.url}/?transport={transport}") for transport in TARGETS]
                for viewer in viewers:
                    viewer.watch(24)
                samples = []
                for number in range(PROMPTS):
                    time.sleep(random.uniform(1, 4))
                    samples.append(one_prompt(channel, number))
            for transport, most in TARGETS.items():
                values = [sample[transport] for sample in samples]
                label = f"{target} s buffer, {transport} ({min(values):.2f} to {max(values):.2f})"
                verdict(label, median(values), " s", at_most=most)
            if target == 10:
                rate, answers = uvloop.run(flood(channel.url))
                row(f"a flood of {rate:.0f} prompts a second was answered", str(dict(answers)))
                verdict("GOPs that missed their air time", channel.status()["late_gops"], "", at_most=0)
