"""The operator's logo and slate picture."""

import io
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from PIL import Image, ImageOps

from streamd.system.files import read_bytes

MOST_PIXELS = 64_000_000
LOGO_SIZE = 768, 192


@dataclass(frozen=True)
class Logo:
    content_type: str
    data: bytes


def in_8_bits(picture: Image.Image) -> Image.Image:
    """Pillow would clip 16-bit grey to white."""
    return picture.convert("I").point(lambda level: level / 257).convert("L") if picture.mode[0] == "I" else picture


def read_picture(path: Path, formats: str = "PNG, JPEG or WebP") -> Image.Image:
    """Blocks. Upright, as RGBA. Raises ValueError."""
    try:
        with Image.open(path) as file:
            if file.width * file.height > MOST_PIXELS:
                raise ValueError(f"{path} is {file.width}x{file.height}; use a picture of at most 64 megapixels")
            return in_8_bits(ImageOps.exif_transpose(file)).convert("RGBA")
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        if cause := getattr(error, "strerror", None):
            raise ValueError(f"cannot read {path}: {cause}; check the path and its permissions") from error
        raise ValueError(f"cannot read {path} as a picture; save it as {formats}") from error


def read_logo(path: Path | None) -> Logo | None:
    """Blocks. Raises ValueError."""
    if not path:
        return None
    if path.suffix.lower() == ".svg":
        try:
            if ElementTree.fromstring(data := read_bytes(path)).tag == "{http://www.w3.org/2000/svg}svg":
                return Logo("image/svg+xml", data)
        except ElementTree.ParseError:
            pass
        raise ValueError(f"{path} is not an SVG that a browser would show; export it again, or use a PNG")
    picture = read_picture(path, "PNG, JPEG, WebP or SVG")
    picture.thumbnail(LOGO_SIZE)
    picture.save(png := io.BytesIO(), "PNG")
    return Logo("image/png", png.getvalue())


def read_slate_picture(path: Path | None, width: int, height: int) -> Image.Image | None:
    """Blocks. As large as fits in the channel's picture. Raises ValueError."""
    return ImageOps.contain(read_picture(path), (width, height)) if path else None
