"""Making clips whose every frame can be recognised, and reading them back."""

import os
import subprocess
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from streamd.media import h264
from streamd.media.footage import MediaFile, RawVideo
from streamd.media.format import Format, Rendition
from streamd.prepare.pipeline import prepare
from streamd.prepare.tasks import Recipe
from tests.support.channel import HEIGHT, WIDTH

FORMAT = Format(24, (Rendition(WIDTH, HEIGHT, 1000),), "superfast", 18)
RECIPE = Recipe(FORMAT, -18, 300, 10**9)
BITS = 14


def numbered_frame(number, width=WIDTH, height=HEIGHT):
    """Red above, and `number` below as a row of black and white bars."""
    frame = np.full((height, width, 3), (200, 40, 40), np.uint8)
    for bit in range(BITS):
        frame[height // 2 :, bit * width // BITS : (bit + 1) * width // BITS] = 255 * (number >> bit & 1)
    return frame


def number_of(rgb):
    """None for a frame that is not one of ours, such as the slate."""
    height, width = rgb.shape[:2]
    if np.abs(rgb[height // 4, width // 2].astype(int) - (200, 40, 40)).max() > 30:
        return None
    return sum(int(rgb[height * 3 // 4, int((bit + 0.5) * width / BITS), 1] > 128) << bit for bit in range(BITS))


def tone(seconds, rate=32_000, hertz=1000, amplitude=0.2, channels=2):
    wave = amplitude * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)
    return np.tile(wave.astype(np.float32), (channels, 1))


def hum(seconds):
    """A tone with a little hiss, which costs an AAC encoder a fifth of what a pure one does."""
    pure = tone(seconds, hertz=440)
    return pure + np.random.default_rng(0).normal(0, 0.006, pure.shape).astype(np.float32)


def write_clip(path, frames, sound=None, *, fps=24, rate=32_000):
    """An MP4 as vLLM-Omni writes one: untagged BT.601, AAC, `moov` last. `frames` are numbers or pictures."""
    pictures = [numbered_frame(frame) if isinstance(frame, int) else frame for frame in frames]
    with av.open(path if hasattr(path, "write") else str(path), "w", format="mp4") as container:
        video = container.add_stream("libx264", Fraction(fps), {"preset": "ultrafast", "crf": "18"})
        video.height, video.width = pictures[0].shape[:2]
        audio = None if sound is None else container.add_stream("aac", rate, layout="stereo")
        for picture in pictures:
            container.mux(video.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(video.encode(None))
        if audio:
            frame = av.AudioFrame.from_ndarray(sound, format="fltp", layout="stereo")
            frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), 0
            container.mux(audio.encode(frame))
            container.mux(audio.encode(None))
    return path


def write_animation(path, frames, milliseconds):
    """WebP, PNG or GIF through Pillow, as ComfyUI saves them. `frames` are numbers or pictures."""
    first, *rest = (Image.fromarray(numbered_frame(frame) if isinstance(frame, int) else frame) for frame in frames)
    first.save(path, save_all=True, append_images=rest, duration=milliseconds, lossless=True)
    return path


def ffmpeg(*arguments):
    """The system's ffmpeg, as a reader and writer that shares no code with streamd. Returns what it complained of."""
    done = subprocess.run(
        ["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


class InMemory:
    def __init__(self, frames, sound=None, fps=24, rate=32_000):
        self.video = RawVideo(frames, fps, sound, rate)

    def open(self):
        return self.video


def prepared(source, recipe=RECIPE):
    return list(prepare(MediaFile(source) if isinstance(source, Path) else source, recipe))


def decode(gops, rendition=0):
    decoder = av.CodecContext.create("h264", "r")
    packets = [av.Packet(h264.to_annex_b(frame)) for gop in gops for frame in gop.video[rendition]]
    return [frame for packet in [*packets, None] for frame in decoder.decode(packet)]


def rgb(frame):
    """By the frame's own colour tags, and without the bias of swscale's fast path."""
    exact = av.video.reformatter.Interpolation
    flags = exact.BILINEAR | exact.ACCURATE_RND | exact.FULL_CHR_H_INT
    return frame.reformat(format="rgb24", interpolation=flags, threads=1).to_ndarray()


def pcm_of(gops):
    return np.frombuffer(b"".join(gop.pcm for gop in gops), np.int16).reshape(-1, 2).T / np.float32(32768)


def pitch(samples, rate=48_000):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


def drop_in(folder, name, frames):
    """A clip that appears whole, with a date that orders it by its first frame number."""
    write_clip(folder / f".{name}", frames, hum(len(frames) / 24))
    os.utime(folder / f".{name}", (1e9 + frames[0], 1e9 + frames[0]))
    return (folder / f".{name}").rename(folder / name)


def write_track(path, seconds, hertz, volume=1, rate=44_100, channels=2):
    ffmpeg("-f", "lavfi", "-i", f"sine={hertz}:d={seconds}:r={rate}", "-af", f"volume={volume}", "-ac", channels, path)
    return path
