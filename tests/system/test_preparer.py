"""The queue in front of the preparing workers."""

import asyncio

import psutil

from streamd.generators.rehearsal.landscape import Landscape
from streamd.media.footage import Footage
from streamd.prepare.attempt import Priority
from streamd.prepare.preparer import Preparer
from tests.support.media import RECIPE


async def test_an_ambient_clip_waits_between_gops_while_a_requested_one_is_prepared(tmp_path):
    preparer, order, begun = Preparer(RECIPE, 1, takes_requests=True), [], asyncio.Event()

    def prepare(name, priority, **hooks):
        footage = Footage(Landscape(name, 0, 240, 224, 128), name, name)
        return asyncio.create_task(preparer.prepare(footage, tmp_path / f"{name}.mp4", priority, **hooks))

    running = asyncio.create_task(preparer.run())
    requested = prepare("requested", Priority.REQUESTED, on_start=begun.set, on_gop=lambda _: order.append("requested"))
    await begun.wait()
    await asyncio.gather(requested, prepare("ambient", Priority.FRESH, on_gop=lambda _: order.append("ambient")))
    running.cancel()
    await asyncio.wait([running])
    assert order[-9:] == ["ambient"] * 9


async def test_a_worker_is_suspended_within_its_gop_for_a_requested_clip_and_then_goes_on(tmp_path):
    preparer, begun, stopped = Preparer(RECIPE, 1, takes_requests=True), asyncio.Event(), []

    def prepare(name, priority, on_gop):
        footage = Footage(Landscape(name, 0, 360, 224, 128), name, name)
        return asyncio.create_task(preparer.prepare(footage, tmp_path / f"{name}.mp4", priority, on_gop=on_gop))

    def count_stopped(_):
        stopped.append(sum(child.status() == psutil.STATUS_STOPPED for child in psutil.Process().children()))

    running = asyncio.create_task(preparer.run())
    ambient = prepare("ambient", Priority.FRESH, lambda _: begun.set())
    await begun.wait()
    await prepare("requested", Priority.REQUESTED, count_stopped)
    assert (stopped[-1], (await ambient).frames) == (1, 360)
    running.cancel()
    await asyncio.wait([running])
