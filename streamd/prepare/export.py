"""A stored clip as an MP4 that plays anywhere, and its poster. Run as a program, this makes them on request."""

from collections.abc import Mapping
from pathlib import Path

import av

from streamd.media.demux import packets
from streamd.media.format import SAMPLE_RATE
from streamd.prepare.stills import as_jpeg, middle_frame
from streamd.system.files import remove_files
from streamd.system.helper import serve

NICENESS = 19
BITS_PER_SECOND = 128_000
POSTER_WIDTH = 1200


def export_clip(clip_file: Path, video: Path, poster: Path, tags: Mapping[str, str]) -> int:
    """Blocks. The full-size picture is copied, and the sound becomes AAC. Returns the size of both files."""
    partial = video.with_suffix(".part")
    video.parent.mkdir(exist_ok=True)
    try:
        write_for_posting(clip_file, partial, tags)
        frame = middle_frame(clip_file)
        poster.write_bytes(as_jpeg(frame, min(frame.width, POSTER_WIDTH)))
        partial.rename(video)
    except Exception:
        remove_files([partial, poster])
        raise
    return video.stat().st_size + poster.stat().st_size


def write_for_posting(clip_file: Path, destination: Path, tags: Mapping[str, str]) -> None:
    with (
        av.open(f"file:{clip_file}", format="mp4") as source,
        av.open(f"file:{destination}", "w", format="mp4", options={"movflags": "+faststart"}) as output,
    ):
        output.metadata.update(tags)
        picture, sound = source.streams.video[0], source.streams.audio[0]
        copy = output.add_stream_from_template(picture)
        aac = output.add_stream("aac", SAMPLE_RATE, layout="stereo", bit_rate=BITS_PER_SECOND)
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
