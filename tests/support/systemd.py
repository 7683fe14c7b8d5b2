"""Stands in for systemd's notification socket."""

import contextlib
import socket


@contextlib.contextmanager
def notify_socket(address):
    """Yields a function that gives every line received so far."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(address)
        lines = []

        def received():
            with contextlib.suppress(BlockingIOError):
                while True:
                    lines.extend(server.recv(4096, socket.MSG_DONTWAIT).decode().split("\n"))
            return lines

        yield received
