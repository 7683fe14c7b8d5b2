"""Ports for programs that must be told theirs before they start.

Each worker has its own, below the range that the kernel picks from. A port that the kernel had picked could go to any
other socket before the program has bound it.
"""

import contextlib
import itertools
import os
import socket

_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_COUNT = 300
_PORTS = itertools.cycle(range(21_000 + _COUNT * _WORKER, 21_000 + _COUNT * (_WORKER + 1)))


def free_port():
    for port in itertools.islice(_PORTS, _COUNT):
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind(("", port))
            return port
    raise OSError("all of this worker's ports are in use")


def own_udp_ports():
    first = 20_000 + 10 * _WORKER
    return [first, first + 9]
