"""Memory that FFmpeg allocates, which Python's own accounts do not show."""

import ctypes
import gc
from itertools import pairwise

import pytest

from streamd.core.clips import Clip
from streamd.prepare import files
from streamd.prepare.media_info import read_media_info
from streamd.store.clipfile import read_gops
from tests.support.paths import FIXTURES

CLIP_FILE = min((FIXTURES / "format-2" / "clips").iterdir())
READS = {
    "a stored GOP": lambda info: read_gops(CLIP_FILE, Clip("a", "", 48, 24, 1, "gpu"), 0, 1),
    "the first picture": lambda info: next(files.pictures(CLIP_FILE, info)),
    "the first sound": lambda info: next(files.sound(CLIP_FILE, info)),
}


class MallInfo(ctypes.Structure):
    _fields_ = [("before", ctypes.c_size_t * 7), ("in_use", ctypes.c_size_t), ("after", ctypes.c_size_t * 2)]


@pytest.mark.slow
@pytest.mark.parametrize("part", READS)
@pytest.mark.sampled(1)
def test_reading_part_of_a_file_leaks_nothing(part):
    mallinfo, in_use, info = ctypes.CDLL(None).mallinfo2, [], read_media_info(CLIP_FILE, 60)
    mallinfo.restype = MallInfo
    for _ in range(4):
        for _ in range(100):
            READS[part](info)
        gc.collect()
        in_use.append(mallinfo().in_use)
    assert min(abs(later - earlier) for earlier, later in pairwise(in_use)) < 100 * 50
