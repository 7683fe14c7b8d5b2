"""Carries out a confirmed cut of a budget a little at a time, so that playout never waits for it."""

import asyncio

from streamd.core.channel import ChannelCore

BUSY_SECONDS = 0.05
IDLE_SECONDS = 0.5


async def evict_reruns(core: ChannelCore) -> None:
    while True:
        has_more = core.library.evict()
        await asyncio.sleep(BUSY_SECONDS if has_more else IDLE_SECONDS)
