"""Seeds for the daemons that a test starts."""

import zlib
from random import Random

_source = Random(0)


def begin(name):
    _source.seed(zlib.crc32(name.encode()))


def next_seed():
    """The same whenever this test runs, and another at each start, as a real run's is."""
    return _source.getrandbits(63)
