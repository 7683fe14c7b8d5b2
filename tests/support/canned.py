"""A preparing worker that needs no process and no encoder: every GOP is the start of one that was made beforehand."""

import asyncio
import contextlib
import io
import math
from functools import cache, partial

from PIL import Image

from streamd.media.footage import MediaFile
from streamd.media.format import BYTES_PER_SAMPLE, Gop, part_frames, split_into_gops
from streamd.playout.slate import make_slate
from streamd.prepare.errors import BadFootage, ReadFailed
from streamd.prepare.preparer import Preparer
from streamd.prepare.survey import survey
from streamd.prepare.tasks import CannotWrite, Prepared, Progressed, Stop, Stopped, Task, Unreadable
from streamd.store.clipfile import ClipWriter
from streamd.system.connection import ChildDied

SECONDS_A_GOP = 0.05


@cache
def _canned_gop(format):
    return make_slate(format, "Canned")


@cache
def _last_frame():
    Image.new("RGB", (256, 256)).save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def _messages(task):
    format, source = task.recipe.format, task.source
    try:
        seconds = survey(source.path, math.inf).seconds if isinstance(source, MediaFile) else source.frames / 24
    except BadFootage as error:
        yield Unreadable(str(error), may_pass=isinstance(error, ReadFailed))
        return
    frames, canned = round((round(seconds * format.fps) - task.skip_first_frame) * task.stretch), _canned_gop(format)
    step = part_frames(format.fps)
    try:
        with ClipWriter(task.destination, format, task.tags) as writer:
            for index, span in enumerate(split_into_gops(frames, format.fps)):
                silence = bytes(len(span) * format.samples_per_frame * BYTES_PER_SAMPLE)
                for ready in range(step, len(span), step) if task.hand_over_gops else ():
                    start = Gop(tuple(track[:ready] for track in canned.video), silence, len(span) - ready)
                    yield Progressed(index, frames, format.fps, start)
                writer.write(gop := Gop(tuple(track[: len(span)] for track in canned.video), silence))
                yield Progressed(index, frames, format.fps, gop if task.hand_over_gops else None)
        size = task.destination.stat().st_size
    except OSError as error:
        yield CannotWrite(error.strerror)
    else:
        last_frame = _last_frame() if task.keep_last_frame else None
        yield Prepared(frames, format.fps, size, last_frame, slow=task.takes_slow_preset(frames))


async def deliver(message):
    """Tests replace it to have a slow or faulty worker."""
    await asyncio.sleep(0 if isinstance(message, Progressed) and not message.is_whole else SECONDS_A_GOP)
    return message


class _Worker:
    async def send(self, message):
        if isinstance(message, Task):
            self._replies = _messages(message)
        elif isinstance(message, Stop):
            self._replies.close()
            self._replies = iter([Stopped()])

    async def receive(self):
        return await deliver(next(self._replies))


async def _run_worker(name, module, serve, on_death):
    while True:
        with contextlib.suppress(ChildDied):
            await serve(_Worker())


canned_preparer = partial(Preparer, run_worker=_run_worker)
