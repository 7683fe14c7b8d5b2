"""A viewer's UDP sockets."""

import errno
import itertools
import socket
import struct
import sys
from collections.abc import Iterator, Sequence
from typing import Any

SEND_QUEUE_BYTES = 256 * 1024
"""The socket's buffer is the viewer's queue. Nothing waits behind it in Python."""
_UDP_SEGMENT = 103
_MOST_SEGMENTS = 48
_turns = itertools.count()
"""Ports are taken in turn, so that a new viewer does not get the last one's stray packets."""


def bind(address: str, ports: Sequence[int] | None) -> socket.socket:
    """On a free port between `ports`' two, or on any."""
    udp = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)
    udp.setblocking(False)
    udp.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_QUEUE_BYTES)
    choices = range(ports[0], ports[1] + 1) if ports else range(1)
    start = next(_turns)
    for step in range(len(choices)):
        try:
            udp.bind((address, choices[(start + step) % len(choices)]))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                udp.close()
                raise
        else:
            return udp
    udp.close()
    raise OSError(errno.EADDRINUSE, "every port in webrtc.udp_ports is in use")


class Sender:
    """Sends a run of equal datagrams in one system call where the kernel can, as the calls are most of the cost."""

    def __init__(self) -> None:
        self._segmenting = sys.platform == "linux"

    def send(self, udp: socket.socket, address: Any, datagrams: Sequence[bytes]) -> bool:
        """False if the queue is full or the path is gone, and some were not sent."""
        try:
            for run in _runs(datagrams):
                if not (len(run) > 1 and self._segmenting and self._send_as_one(udp, address, run)):
                    for datagram in run:
                        udp.sendto(datagram, address)
        except OSError:
            return False
        return True

    def _send_as_one(self, udp: socket.socket, address: Any, run: Sequence[bytes]) -> bool:
        try:
            udp.sendmsg(run, [(socket.IPPROTO_UDP, _UDP_SEGMENT, struct.pack("H", len(run[0])))], 0, address)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.EIO, errno.ENOPROTOOPT, errno.EMSGSIZE):
                raise
            self._segmenting = False
        return self._segmenting


def _runs(datagrams: Sequence[bytes]) -> Iterator[Sequence[bytes]]:
    """Datagrams of one size, each run perhaps ending in a shorter one."""
    start = 0
    while start < len(datagrams):
        size, end, limit = len(datagrams[start]), start + 1, min(len(datagrams), start + _MOST_SEGMENTS)
        while end < limit and len(datagrams[end - 1]) == size and len(datagrams[end]) <= size:
            end += 1
        yield datagrams[start:end]
        start = end
