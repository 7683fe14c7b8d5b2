"""Tells an animated WebP or PNG from a still one by its header. ComfyUI saves both kinds into one folder."""

import os
import struct

PICTURE_SUFFIXES = (".webp", ".png")
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_WEBP_ANIMATION_FLAG = 2
_MOST_CHUNKS = 100


def is_still(name: str) -> bool:
    """Blocks, and raises OSError. A damaged WebP is no still, so that it is refused with a cause."""
    descriptor = os.open(name, os.O_RDONLY | os.O_NONBLOCK)
    try:
        header = os.pread(descriptor, 21, 0)
        if header[8:12] == b"WEBP" and len(header) == 21:
            return not (header[12:16] == b"VP8X" and header[20] & _WEBP_ANIMATION_FLAG)
        if not header.startswith(_PNG_SIGNATURE):
            return name.lower().endswith(".png")
        position = len(_PNG_SIGNATURE)
        for _ in range(_MOST_CHUNKS):
            size, kind = struct.unpack(">I4s", os.pread(descriptor, 8, position).ljust(8, b"\0"))
            if kind in (b"acTL", b"IDAT", bytes(4)):
                return bool(kind != b"acTL")
            position += size + 12
        return True
    finally:
        os.close(descriptor)
