"""A small picture of a clip. Run as a program, this makes those that it is asked for."""

import contextlib
import io
import os
from pathlib import Path

import av

from streamd.media.demux import packets
from streamd.system.connection import BlockingConnection

WIDTH = 320
NICENESS = 10


def write_thumbnail(clip_file: Path, destination: Path) -> bytes | None:
    """Blocks. Of the keyframe before the middle, since many clips fade in. A clip airs all the same if this fails."""
    picture = None
    with contextlib.suppress(av.FFmpegError, OSError, LookupError, MemoryError):
        picture = _as_jpeg(clip_file)
        destination.parent.mkdir(exist_ok=True)
        partial = destination.with_suffix(".part")
        try:
            partial.write_bytes(picture)
            partial.rename(destination)
        finally:
            partial.unlink(missing_ok=True)
    return picture


def _as_jpeg(clip_file: Path) -> bytes:
    with av.open(f"file:{clip_file}", format="mp4", options={"probesize": "32", "analyzeduration": "0"}) as container:
        video = container.streams.video[0]
        container.seek((video.duration or 0) // 2, stream=video)
        keyframe = next(packets(container, video), None)
        frame = [*video.decode(keyframe), *video.decode(None)][0]
        small = frame.reformat(WIDTH, max(1, round(WIDTH * frame.height / frame.width)), "rgb24", interpolation="AREA")
    small.to_image().save(jpeg := io.BytesIO(), "JPEG", quality=80)  # type: ignore[no-untyped-call]
    return jpeg.getvalue()


def main() -> None:
    connection = BlockingConnection()
    os.nice(NICENESS)
    while True:
        connection.send(write_thumbnail(*connection.receive()))


if __name__ == "__main__":
    main()
