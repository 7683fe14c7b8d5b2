"""CPU for each WebRTC viewer, beside MediaMTX on the same stream: with 25 viewers less with none."""

import asyncio
import contextlib

import psutil

from bench.common import cores_used, row, verdict
from bench.peers import channel_and_mediamtx
from tests.support.audience import WhepClient

VIEWERS = 25
SECONDS = 243 / 24
"""One whole round of the clip, so that both servers send the same bytes."""


async def per_viewer(name: str, url: str, processes: list[psutil.Process]) -> float:
    idle = await asyncio.to_thread(cores_used, processes, SECONDS)
    async with contextlib.AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(WhepClient(url, keep=False)) for _ in range(VIEWERS)]
        await asyncio.sleep(3)
        before = [client.count for client in clients]
        busy = await asyncio.to_thread(cores_used, processes, SECONDS)
        fewest = min(client.count - count for client, count in zip(clients, before, strict=True))
    share = (busy - idle) / VIEWERS
    row(name, f"{share:.2%} of a core; each viewer got at least {fewest / SECONDS:.0f} packets a second")
    return share


def main() -> None:
    with channel_and_mediamtx() as (channel, relay):
        ours = asyncio.run(per_viewer("streamd", f"{channel.url}/whep", [channel.process, *channel.children("webrtc")]))
        theirs = asyncio.run(per_viewer("MediaMTX", f"{relay.webrtc}/live/whep", [relay.process]))
    verdict("CPU for each viewer against MediaMTX", ours / theirs, "x", at_most=1)
