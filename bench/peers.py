"""One channel, and MediaMTX serving the same stream from its push. Every frame carries its number in the picture."""

import contextlib
from collections.abc import Iterator

import av

from bench.common import sample_clips, scratch
from tests.support.channel import Channel
from tests.support.media import numbered_frame, tone, write_clip
from tests.support.programs import MediaMtx

BAND_ROWS = 32


@contextlib.contextmanager
def channel_and_mediamtx() -> Iterator[tuple[Channel, MediaMtx]]:
    """MediaMTX has the stream as `live`, with Opus for WebRTC, and as `aac` for HLS."""
    with scratch() as directory, MediaMtx(directory, paths="  aac:") as relay:
        (directory / "clips").mkdir()
        with av.open(sample_clips() / "h3-t2va.mp4") as container:
            frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        for number, frame in enumerate(frames):
            frame[-BAND_ROWS:] = numbered_frame(number + 1, 1344, 2 * BAND_ROWS)[BAND_ROWS:]
        write_clip(directory / "clips" / "numbered.mp4", frames, tone(len(frames) / 24))
        del frames
        settings = f'[[push]]\nname = "opus"\nurl = "{relay.rtmp}/live"\nsound = "opus"\n'
        settings += f'[[push]]\nname = "aac"\nurl = "{relay.rtmp}/aac"\n'
        with Channel(directory, settings, "--clips", directory / "clips") as channel:
            channel.wait_for_kind("rerun")
            relay.wait_for_log(r"is publishing|stream is available", count=2)
            yield channel, relay
