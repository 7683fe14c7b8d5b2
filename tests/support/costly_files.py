"""Small files that cost release 0.1 an hour or gigabytes, and a channel whose worker has 1 GB for them."""

import contextlib

import psutil

from tests.support.channel import Channel, generator
from tests.support.media import ffmpeg, write_clip
from tests.support.waiting import wait_for

CAP_BYTES = 1_000_000_000


def two_8k_hdr_frames(path):
    colour = "-color_primaries", "bt2020", "-color_trc", "smpte2084", "-colorspace", "bt2020nc"
    source = "-f", "lavfi", "-i", "color=orange:s=7680x4320:r=1/149:d=298,format=yuv420p10le"
    ffmpeg(*source, *colour, "-c:v", "libx264", "-preset", "ultrafast", path)


def sound_that_jumps_11_hours(path):
    sources = "-f", "lavfi", "-i", "testsrc2=448x256:24:d=3", "-f", "lavfi", "-i", "sine=1000:d=3"
    ffmpeg(*sources, "-af", "asetpts='PTS+gte(T,1)*40000/TB'", "-c:a", "aac", path)


def many_tracks(path):
    ffmpeg("-i", write_clip(path.with_name("one-track.mp4"), range(12)), *["-map", 0] * 900, "-c", "copy", path)


FILES = {"8k-hdr.mp4": two_8k_hdr_frames, "jump.mkv": sound_that_jumps_11_hours, "900-tracks.mkv": many_tracks}


@contextlib.contextmanager
def capped_channel(directory, settings=""):
    """Gives the channel, its worker and its folder."""
    (folder := directory / "folder").mkdir(parents=True)
    settings += "[webrtc]\nenabled = false\n[buffer]\ntarget_seconds = 3600\n" + generator(
        "folder", path=folder, check_output=False
    )
    with Channel(directory, settings) as channel:
        (worker,) = wait_for(
            lambda: [w for w in channel.children("prepare.worker") if w.nice() > channel.process.nice()]
        )
        worker.rlimit(psutil.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
        yield channel, worker, folder


def outcome(channel, seconds):
    """Waits until the channel's first clip is "prepared" or "refused"."""

    def find():
        return "prepared" if channel.clips() else channel.status()["preparing"]["unreadable_clips"] and "refused"

    return wait_for(find, seconds, lambda: channel.log)
