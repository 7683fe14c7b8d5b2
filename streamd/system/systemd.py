"""systemd's notification socket and watchdog, as sd_notify(3) defines them. Without systemd it does nothing."""

import asyncio
import contextlib
import os
import socket
import time
from collections.abc import Callable

STATUS_SECONDS = 2.0


class Notifier:
    def __init__(self) -> None:
        # Taken out of the environment, so that no child, such as a model, speaks for the daemon.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        microseconds, watched = os.environ.pop("WATCHDOG_USEC", ""), os.environ.pop("WATCHDOG_PID", os.getpid())
        self._address = "\0" + address[1:] if address.startswith("@") else address
        is_watched = microseconds.isdecimal() and str(watched) == str(os.getpid())
        self._watchdog_seconds = int(microseconds) / 1e6 if is_watched else 0

    def ready(self) -> None:
        self._send("READY=1")

    def reloading(self) -> None:
        self._send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    async def keep_informed(self, frame: Callable[[], int], summary: Callable[[], str]) -> None:
        """Feeds the watchdog only while `frame` rises: a live event loop is no proof of a live channel."""
        last = frame()
        while self._address:
            await asyncio.sleep(min(self._watchdog_seconds / 4, STATUS_SECONDS) or STATUS_SECONDS)
            advanced, last = frame() > last, frame()
            fed = ["WATCHDOG=1"] if advanced and self._watchdog_seconds else []
            self._send(f"STATUS={' '.join(summary().split())}", *fed)

    def _send(self, *lines: str) -> None:
        if self._address:
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto("\n".join(lines).encode(errors="replace"), socket.MSG_DONTWAIT, self._address)
