"""A set of texts that keeps only their 64-bit hashes.

Beside a `set` of half a million, it takes a tenth of the memory, is quicker to fill, and gives the garbage collector
nothing to visit or free while playout waits for the GIL.
"""

from array import array
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np


class HashedSet:
    """Fill it with `update`, and call `seal` before the first question."""

    def __init__(self) -> None:
        self.lengths: set[int] = set()
        self._hashes = array("q")
        self._filter = bytearray(1)
        """Whether any hash ends in these bits. It answers most questions without a search."""
        self._mask = 0

    def update(self, texts: Sequence[str]) -> None:
        self._hashes.frombytes(np.fromiter(map(hash, texts), np.int64, len(texts)).tobytes())
        self.lengths.update(map(len, texts))

    def seal(self) -> None:
        hashes = np.frombuffer(self._hashes, np.int64)
        hashes.sort()
        self._mask = (1 << (8 * len(hashes)).bit_length()) - 1
        self._filter = bytearray(self._mask + 1)
        np.frombuffer(self._filter, np.uint8)[hashes & self._mask] = 1

    def __bool__(self) -> bool:
        return bool(self._hashes)

    def __contains__(self, text: str) -> bool:
        if not self._filter[(wanted := hash(text)) & self._mask]:
            return False
        place = bisect_left(self._hashes, wanted)
        return place < len(self._hashes) and self._hashes[place] == wanted
