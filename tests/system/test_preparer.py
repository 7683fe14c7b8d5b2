"""The queue in front of the preparing workers."""

import asyncio

from streamd.generators.rehearsal.landscape import Landscape
from streamd.media.footage import Footage
from streamd.prepare.preparer import Preparer, Priority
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
