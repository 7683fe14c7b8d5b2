"""The preparing process. Its crash costs one attempt at one clip."""

import gc
import logging
import os
from collections import deque
from dataclasses import replace

import av

from streamd.media.size import Size
from streamd.prepare.duds import Inspector
from streamd.prepare.errors import BadFootage, OtherLength, ReadFailed
from streamd.prepare.pieces import Pieces
from streamd.prepare.pipeline import NO_MEMORY, prepare
from streamd.prepare.stills import as_png
from streamd.prepare.tasks import CannotWrite, Outcome, Prepared, Progressed, Started, Stop, Stopped, Task, Unreadable
from streamd.prepare.thumbnail import write_thumbnail
from streamd.store.clipfile import ClipWriter
from streamd.system.connection import BlockingConnection

MOST_NOTES = 5


class _Unwanted(Exception):
    """The daemon has said Stop."""


def work(task: Task, connection: BlockingConnection) -> Outcome:
    latest: deque[tuple[av.VideoFrame, int]] = deque(maxlen=1)
    notes: list[str] = []

    def note(remark: str) -> None:
        if remark not in notes and len(notes) < MOST_NOTES:
            notes.append(remark)

    inspector, defects = Inspector(may_be_still=task.check == "still"), list[str]()

    def see(frame: av.VideoFrame, count: int) -> None:
        latest.append((frame, count))
        if task.check:
            inspector.see(frame)

    def dud() -> str | None:
        return next(iter(defects), inspector.verdict) if task.check else None

    def source_size() -> Size:
        return Size(latest[0][0].width, latest[0][0].height)

    gops = prepare(
        task.source,
        task.recipe,
        caption=task.caption,
        skip_first_frame=task.skip_first_frame,
        stretch=task.stretch,
        fill=task.fill,
        takes_slow_preset=task.takes_slow_preset,
        by_part=task.hand_over_gops,
        on_frame=see,
        on_defect=defects.append,
        note=note,
    )
    try:
        with ClipWriter(task.destination, task.recipe.format, task.tags) as writer:
            index = 0
            for gop in gops:
                progress = Progressed(
                    index,
                    latest[0][1],
                    task.recipe.format.fps,
                    gop if task.hand_over_gops else None,
                    bool(dud()),
                    source_size(),
                )
                if not progress.is_whole:
                    connection.send(progress)
                    continue
                writer.write(gop)
                connection.send(progress)
                if isinstance(connection.receive(), Stop):
                    raise _Unwanted
                index += 1
        if task.thumbnail:
            write_thumbnail(task.destination, task.thumbnail)
        last_frame = as_png(latest[0][0]) if task.keep_last_frame else None
        size, slow = task.destination.stat().st_size, task.takes_slow_preset(writer.frames)
        return Prepared(
            writer.frames, task.recipe.format.fps, size, last_frame, tuple(notes), slow, dud(), source_size()
        )
    except OtherLength:
        assert isinstance(task.source, Pieces)
        return work(replace(task, source=Pieces(task.source.address), hand_over_gops=False), connection)
    except _Unwanted:
        return Stopped()
    except BadFootage as error:
        return Unreadable(str(error), may_pass=isinstance(error, ReadFailed))
    except MemoryError:
        return Unreadable(NO_MEMORY)
    except OSError as error:
        return CannotWrite(error.strerror or str(error))
    except Exception as error:
        logging.exception("preparing failed in a way that is a bug in streamd")
        return Unreadable(f"streamd could not prepare it: {error!r}")


def main() -> None:
    connection = BlockingConnection()
    connection.send(Started(os.getpid()))
    os.nice(connection.receive())
    gc.freeze()  # The libraries' objects never die, so the collection after each clip need not look at them.
    while True:
        connection.send(work(connection.receive(), connection))
        # PyAV's objects hold cycles, and with them whole pictures that Python does not count as large.
        gc.collect()


if __name__ == "__main__":
    main()
