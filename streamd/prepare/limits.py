"""The most that preparing takes on, whether the pictures come from a file or from a generator's memory."""

from streamd.prepare.errors import BadFootage

MAX_SIDE = 8192
MAX_PIXELS = MAX_SIDE * 4352
MAX_TRACKS = 64
"""Of picture and sound. Subtitles and attached fonts cost nothing, and are not counted."""
LOWEST_SAMPLE_RATE = 1000
_PIXELS_A_SECOND = 4096 * 2304 * 60
_USUAL_MAX_SECONDS = 300


def check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise BadFootage(f"its pictures are {width}x{height}, which is larger than 8192x4352; scale them down")


def check_length(seconds: float, max_seconds: float) -> None:
    if seconds > max_seconds:
        raise BadFootage(f"it is longer than {max_seconds:g} s; shorten it or raise prepare.max_clip_seconds")


def check_work(frames: int, width: int, height: int, max_seconds: float) -> None:
    """Every frame must be decoded, and a few bytes can stand for a very large one."""
    seconds = max(max_seconds, _USUAL_MAX_SECONDS)
    if frames * width * height > seconds * _PIXELS_A_SECOND:
        raise BadFootage(
            f"its {frames} pictures of {width}x{height} are more than {seconds:g} s of 4K at 60 fps; "
            "shorten it or scale it down"
        )
