"""Stopping a part that is being restarted."""

import asyncio

from streamd.system.clock import Clock
from streamd.system.supervisor import Supervisor


async def test_a_part_that_fails_while_it_is_cancelled_is_not_started_again():
    started = asyncio.Event()

    async def part():
        try:
            started.set()
            await asyncio.Event().wait()
        finally:
            raise RuntimeError("a bug in its clean-up")

    task = asyncio.create_task(Supervisor(Clock()).keep_running("a part", part))
    await started.wait()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
