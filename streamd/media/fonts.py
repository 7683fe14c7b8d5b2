"""Text for pictures that streamd draws itself. PyAV's wheel has no drawtext, so Pillow does it."""

from functools import lru_cache

from PIL import ImageFont

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


@lru_cache(maxsize=16)
def font(size: int) -> Font:
    """DejaVu Sans where the system has it, for its many scripts; else the Latin face that comes with Pillow."""
    try:
        return ImageFont.truetype("DejaVuSans.ttf", max(size, 6))
    except OSError:
        return ImageFont.load_default(max(size, 6))


def shorten(text: str, face: Font, width: float) -> str:
    """The text on one line, cut with dots if it is wider than `width`."""
    text = " ".join(text.split())[:200]
    if face.getlength(text) <= width:
        return text
    while text and face.getlength(f"{text}...") > width:
        text = text[:-1]
    return f"{text.rstrip()}..."
