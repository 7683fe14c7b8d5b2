"""Stopping a command's event loop."""

import asyncio
import contextlib
import signal

from streamd.cli import loop


def test_a_part_that_misses_its_cancellation_does_not_hold_up_the_stop(monkeypatch):
    monkeypatch.setattr(loop, "CLEAN_UP_SECONDS", 0.1)
    steps = []

    async def deaf_once():
        signal.raise_signal(signal.SIGTERM)
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(60)
        steps.append("missed it")
        await asyncio.sleep(60)
        steps.append("ran on")

    async def work():
        async with asyncio.TaskGroup() as parts:
            parts.create_task(deaf_once())

    loop.run_until_stopped(work())
    assert steps == ["missed it"]
