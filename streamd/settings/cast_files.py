"""A character's picture and voice sample, checked against H3's limits and put into one format each."""

import io
import os
import wave
from pathlib import Path

import av
from PIL import Image

from streamd.h3.plan import Reference
from streamd.h3.rules import SAMPLE_RATE
from streamd.settings import pictures

LEAST_SIDE, MOST_RATIO = 256, 2.5
MOST_SHORT_SIDE = 2048
"""No server uses a larger picture, so more would only make each request larger."""
MOST_PICTURE_BYTES = 30 * 2**20
LEAST_VOICE_SECONDS, MOST_VOICE_SECONDS = 2, 15


def read_picture(path: Path) -> Reference:
    """Blocks. Raises ValueError."""
    _require_file(path)
    picture = pictures.read_picture(path)
    _check_size(path, *picture.size)
    if (scale := MOST_SHORT_SIDE / min(picture.size)) < 1:
        picture = picture.resize((round(picture.width * scale), int(picture.height * scale + 0.5)))
    png = io.BytesIO()
    on_white = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    on_white.convert("RGB").save(png, "PNG", compress_level=3)
    if png.tell() > MOST_PICTURE_BYTES:
        raise ValueError(f"{path} is over H3's 30 MiB as a PNG; crop it to a square")
    return Reference("image", png.getvalue())


def _check_size(path: Path, width: int, height: int) -> None:
    if min(width, height) < LEAST_SIDE:
        raise ValueError(f"{path} is {width}x{height}; use a picture from {LEAST_SIDE} pixels a side to 64 megapixels")
    if max(width, height) > MOST_RATIO * min(width, height):
        raise ValueError(f"{path} is {width}x{height}, and H3 takes at most {MOST_RATIO}:1; crop it to a square")


def read_voice(path: Path) -> Reference:
    """Blocks. Raises ValueError."""
    _require_file(path)
    pcm, bytes_a_second = bytearray(), 2 * SAMPLE_RATE
    resampler = av.AudioResampler("s16", "mono", SAMPLE_RATE)
    try:
        with path.open("rb") as file, av.open(file, "r", options={"protocol_whitelist": "none"}) as container:
            for frame in container.decode(audio=0):
                pcm += b"".join(piece.to_ndarray().tobytes() for piece in resampler.resample(frame))
                if len(pcm) > (MOST_VOICE_SECONDS + 0.1) * bytes_a_second:  # An MP3 of 15 s has some padding.
                    raise ValueError(f"{path} is longer than H3's {MOST_VOICE_SECONDS} s; cut it")
            pcm += b"".join(piece.to_ndarray().tobytes() for piece in resampler.resample(None))
    except (OSError, IndexError, av.FFmpegError) as error:
        raise ValueError(f"cannot read {path} as sound; save it as WAV or MP3") from error
    del pcm[MOST_VOICE_SECONDS * bytes_a_second :]
    if (seconds := len(pcm) / bytes_a_second) < LEAST_VOICE_SECONDS:
        raise ValueError(f"{path} lasts {seconds:.1f} s, and H3 needs {LEAST_VOICE_SECONDS} s; record more")
    with wave.open(wav := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        writer.writeframes(pcm)
    return Reference("audio", wav.getvalue())


def _require_file(path: Path) -> None:
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises when access is denied
        raise ValueError(
            f"{path} is not a file that streamd can read; correct the path, which starts at the show's file"
        )
