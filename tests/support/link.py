"""A link with a rate, loss and a round trip, between a browser and a channel in one network namespace.

The kernel may lack netem, so this is a TUN device. What is sent to FAR comes back to NEAR, as if from FAR.
It adds an interface, which would disturb other tests' browsers, so it needs a namespace of its own.
"""

import fcntl
import heapq
import itertools
import os
import select
import socket
import struct
import subprocess
import threading
import time
from random import Random

NEAR, FAR = "198.51.100.1", "198.51.100.2"
QUEUE_SECONDS = 0.2
_TUNSETIFF, _TUN_WITHOUT_HEADER = 0x400454CA, 0x1001


class Link:
    def __init__(self):
        self.server_ports = set()
        self.shape()
        self._device = os.open("/dev/net/tun", os.O_RDWR)
        fcntl.ioctl(self._device, _TUNSETIFF, struct.pack("16sH", b"link0", _TUN_WITHOUT_HEADER))
        for command in (f"addr add {NEAR}/24 dev link0", "link set link0 up", "route add default dev link0"):
            subprocess.run(["ip", *command.split()], check=True)
        threading.Thread(target=self._carry, daemon=True).start()

    def shape(self, kbps=1e6, loss=0, round_trip=0):
        """The rate is for what the server sends. Loss is in both directions."""
        self._kbps, self._loss, self._round_trip = kbps, loss, round_trip

    def _carry(self):
        on_the_way, order, free_at, random = [], itertools.count(), 0, Random(0)
        while True:
            while on_the_way and on_the_way[0][0] <= time.monotonic():
                os.write(self._device, heapq.heappop(on_the_way)[2])
            wait = max(0, on_the_way[0][0] - time.monotonic()) if on_the_way else None
            if not select.select([self._device], [], [], wait)[0]:
                continue
            packet, now = os.read(self._device, 65_535), time.monotonic()
            if packet[0] != 0x45 or packet[16:20] != socket.inet_aton(FAR) or random.random() < self._loss:
                continue
            if int.from_bytes(packet[20:22]) in self.server_ports:
                if free_at > now + QUEUE_SECONDS:
                    continue
                now = free_at = max(free_at, now) + len(packet) / 125 / self._kbps
            # Swapping the addresses leaves every checksum as it is.
            back = packet[:12] + packet[16:20] + packet[12:16] + packet[20:]
            heapq.heappush(on_the_way, (now + self._round_trip / 2, next(order), back))
