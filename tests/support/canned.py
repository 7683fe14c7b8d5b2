"""Workers that need no process and no encoder: every GOP is the start of one that was made beforehand."""

import asyncio
import contextlib
import io
import math
from functools import cache, partial

import numpy as np
from PIL import Image

from streamd.media.footage import MediaFile
from streamd.media.format import BYTES_PER_SAMPLE, Gop, part_frames, split_into_gops
from streamd.playout.slate import make_slate
from streamd.playout.sound import SoundEncoder, SoundPacket
from streamd.prepare.errors import BadFootage, ReadFailed
from streamd.prepare.media_info import read_media_info
from streamd.prepare.preparer import Preparer
from streamd.prepare.tasks import CannotWrite, Prepared, Progressed, Stop, Stopped, Task, Unreadable
from streamd.store.clipfile import ClipWriter
from streamd.system.connection import ChildDied
from streamd.system.helper import Helper, HelperFailed, outcome_of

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
        seconds = (
            read_media_info(source.path, math.inf).seconds if isinstance(source, MediaFile) else source.frames / 24
        )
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


@cache
def _silent_packet():
    return SoundEncoder("aac").encode(np.zeros((8192, 2), np.int16), 0)[-1].data


class _SilenceEncoder(SoundEncoder):
    """Canned GOPs are silent, and encoding that was a quarter of this tier's time. The first real sound ends it."""

    def __init__(self, codec):
        super().__init__(codec)
        self._is_canned, self._next = codec == "aac", None

    def encode(self, samples, pts):
        self._is_canned = self._is_canned and not samples.any()
        if not self._is_canned:
            return super().encode(samples, pts)
        # As the real one does, it begins a packet early, and keeps the last whole packet back.
        starts = range(pts - 1024 if self._next is None else self._next, pts + len(samples) - 2047, 1024)
        self._next = starts.start + 1024 * len(starts)
        return tuple(SoundPacket(start, 1024, _silent_packet()) for start in starts)


async def _call_in_process(helper, *arguments, **options):
    if isinstance(outcome := outcome_of(helper.function, arguments, options), HelperFailed):
        raise outcome
    return outcome


async def _no_process(helper):
    pass


@cache
def _plain_slate(format, name):
    return make_slate(format, name)


def _slate(format, name, picture, accent):
    return make_slate(format, name, picture, accent) if picture or accent else _plain_slate(format, name)


def stay_in_process(monkeypatch):
    monkeypatch.setattr(Helper, "call", _call_in_process)
    monkeypatch.setattr(Helper, "run", _no_process)
    monkeypatch.setattr("streamd.playout.soundtrack.SoundEncoder", _SilenceEncoder)
    monkeypatch.setattr("streamd.daemon.build.make_slate", _slate)
