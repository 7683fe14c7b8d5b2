"""200 Low-Latency HLS viewers and 25 WebRTC viewers for 90 s, a fifth of whom stop reading."""

import asyncio
import contextlib

import uvloop

from bench.common import cores_used, family, megabytes, row, sample_clips, scratch, verdict
from tests.support.audience import WhepClient, watch_hls
from tests.support.channel import Channel
from tests.support.hls import media_playlist_url

SECONDS = 90


async def crowd(channel: Channel) -> None:
    url = media_playlist_url(channel)
    async with contextlib.AsyncExitStack() as stack:
        peers = [await stack.enter_async_context(WhepClient(f"{channel.url}/whep", keep=False)) for _ in range(25)]
        players = [asyncio.create_task(watch_hls(url, 10**6, deaf_after=None if n % 5 else 20 + n)) for n in range(200)]
        await asyncio.sleep(10)
        for peer in peers[::5]:
            peer.go_deaf()
        memory, cores = [], []
        for _ in range(SECONDS // 10):
            cores.append(await asyncio.to_thread(cores_used, family(channel.process), 10))
            memory.append(megabytes(channel.process))
        status, failed = await asyncio.to_thread(channel.status), sum(player.done() for player in players)
        for player in players:
            player.cancel()
        await asyncio.wait(players)
    row("CPU, all processes", f"{sum(cores) / len(cores):.0%} of a core")
    row("memory every 10 s, MB", " ".join(f"{value:.0f}" for value in memory))
    row("WebRTC sessions left of 25, of which 5 went deaf", str(status["webrtc"]["sessions"]))
    verdict("HLS viewers that lost the stream", failed, "", at_most=0)
    verdict("GOPs that missed their air time", status["late_gops"], "", at_most=0)
    verdict("peak memory, last third against first", max(memory[-3:]) / max(memory[:3]), "x", at_most=1.05)


def main() -> None:
    with scratch() as directory, Channel(directory, "", "--clips", sample_clips()) as channel:
        channel.wait(lambda status: status["aired_seconds"]["fresh"] > 31, 90)
        uvloop.run(crowd(channel))
