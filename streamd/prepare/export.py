"""A stored clip as an MP4 that plays anywhere, and its poster. Run as a program, this makes them on request."""

import math
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import av

from streamd.media.caption import Caption
from streamd.media.demux import packets
from streamd.media.footage import MediaFile
from streamd.media.format import SAMPLE_RATE, SOUND_KBPS
from streamd.prepare.pipeline import prepare
from streamd.prepare.stills import as_jpeg, middle_frame, open_clip
from streamd.prepare.tasks import Recipe
from streamd.store.clipfile import ClipWriter
from streamd.system.files import remove_files
from streamd.system.helper import serve

NICENESS = 19
POSTER_WIDTH = 1200


def export_clip(
    clip_file: Path, video: Path, poster: Path, tags: Mapping[str, str], to_mark: Recipe | None = None
) -> int:
    """Blocks. The full-size picture is copied, and the sound becomes AAC. Returns the size of both files.

    With `to_mark`, the picture is encoded again with the comment in it.
    """
    partial = video.with_suffix(".part")
    video.parent.mkdir(exist_ok=True)
    try:
        if to_mark:
            clip_file = with_notice(clip_file, video, tags["comment"], to_mark.format.fps, to_mark)
        write_for_posting(clip_file, partial, tags)
        frame = middle_frame(clip_file)
        poster.write_bytes(as_jpeg(frame, min(frame.width, POSTER_WIDTH)))
        partial.rename(video)
    except Exception:
        remove_files([partial, poster, video])
        raise
    return video.stat().st_size + poster.stat().st_size


def with_notice(clip_file: Path, destination: Path, notice: str, fps: int, recipe: Recipe) -> Path:
    """At the file's own size."""
    with open_clip(clip_file) as container:
        video = container.streams.video[0]
        picture = replace(recipe.format.renditions[0], width=video.width, height=video.height)
    format = replace(recipe.format, fps=fps, renditions=(picture,), profile="high")
    recipe = replace(recipe, format=format, max_seconds=math.inf, max_bytes=sys.maxsize)
    return encode_file(clip_file, destination, recipe, {}, Caption(notice))


def encode_file(source: Path, destination: Path, recipe: Recipe, tags: dict[str, str], caption: Caption | None) -> Path:
    with ClipWriter(destination, recipe.format, tags) as writer:
        for gop in prepare(MediaFile(source), recipe, caption=caption):
            writer.write(gop)
    return destination


def write_for_posting(clip_file: Path, destination: Path, tags: Mapping[str, str]) -> None:
    with (
        av.open(f"file:{clip_file}", format="mp4") as source,
        av.open(f"file:{destination}", "w", format="mp4", options={"movflags": "+faststart"}) as output,
    ):
        output.metadata.update(tags)
        picture, sound = source.streams.video[0], source.streams.audio[0]
        copy = output.add_stream_from_template(picture)
        aac = output.add_stream("aac", SAMPLE_RATE, layout="stereo", bit_rate=1000 * SOUND_KBPS)
        for packet in packets(source):
            if packet.stream is sound:
                for frame in sound.decode(packet):
                    output.mux(aac.encode(frame))
            elif packet.stream is picture and packet.size:
                packet.stream = copy
                output.mux(packet)
        output.mux(aac.encode(None))


if __name__ == "__main__":
    serve(export_clip, NICENESS)
