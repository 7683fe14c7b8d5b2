"""The width and height of a picture."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple


class Size(NamedTuple):
    width: int
    height: int

    @property
    def area(self) -> int:
        return self.width * self.height

    def nearest(self, sizes: Iterable["Size"]) -> "Size":
        """In area."""
        return min(sizes, key=lambda size: (size != self, abs(math.log(size.area / self.area))))

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


@lru_cache(maxsize=256)
def parse_size(text: str) -> Size:
    """Raises ValueError."""
    if not (match := re.fullmatch(r"\s*([1-9]\d{0,4})\s*[xX\u00d7]\s*([1-9]\d{0,4})\s*", text)):
        raise ValueError('expected a width and a height, such as "864x480"')
    return Size(int(match[1]), int(match[2]))


def size_as_text(size: Size | None) -> str | None:
    return str(size) if size else None


def size_from_text(text: str | None) -> Size | None:
    return parse_size(text) if text else None
