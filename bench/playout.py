"""The CPU of airing reruns, with and without music, beside `ffmpeg -re` re-encoding."""

import time
from pathlib import Path

import psutil

from bench.common import cores_used, family, row, sample_clips, scratch, verdict
from tests.support.channel import Channel
from tests.support.media import ffmpeg

MEASURED_SECONDS = 31
TRACK_SECONDS = 29
"""Less than is measured, so that the start of a track, which costs more, is always in the figure."""


def reruns(directory: Path, settings: str) -> float:
    with Channel(directory, settings, "--clips", sample_clips()) as channel:
        channel.wait(lambda status: status["aired_seconds"]["fresh"] > 31 and status["on_air"]["kind"] == "rerun", 90)
        return cores_used(family(channel.process), MEASURED_SECONDS)


def main() -> None:
    clips = sorted(sample_clips().glob("*.mp4"))
    with scratch() as directory:
        (directory / "music").mkdir()
        for number in range(2):
            source = ["-f", "lavfi", "-i", f"anoisesrc=d={TRACK_SECONDS}:c=pink:r=44100:seed={number}"]
            ffmpeg(*source, "-ac", 2, "-b:a", "192k", directory / "music" / f"{number}.mp3")
        ours = {
            "": reruns(directory / "plain", ""),
            " with music": reruns(directory / "with-music", f'[sound]\nmusic_dir = "{directory}/music"'),
        }

        (directory / "list.txt").write_text("".join(f"file '{clip}'\n" for clip in clips * 2))
        command = "ffmpeg -nostdin -v error -re -f concat -safe 0 -i list.txt -c:v libx264 -preset superfast"
        command += " -tune zerolatency -crf 23 -maxrate 4M -bufsize 4M -g 24 -c:a aac -ar 48000 -hls_time 1 out.m3u8"
        with psutil.Popen(command.split(), cwd=directory) as peer:
            time.sleep(2)
            theirs = cores_used([peer], MEASURED_SECONDS)
            peer.kill()
        row("ffmpeg -re, superfast, the same clips", f"{theirs:.1%} of a core")
        for kind, cores in ours.items():
            row(f"streamd airing reruns{kind}, all processes", f"{cores:.1%} of a core")
            verdict("  CPU against ffmpeg", cores / theirs, "x", at_most=0.1)
