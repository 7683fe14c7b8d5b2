"""The process that holds the viewer port open between two runs. It is run as a file, and imports nothing of streamd.

ffmpeg, mpv, VLC and hls.js give up when their connections are refused. While the port is held, they wait in its queue.
"""

import contextlib
import os
import select
import socket
import struct
import sys
import time

WATCHED, UNWATCHED = b"1", b"0"
RETURN_SECONDS = 3
"""Players reload each second. If none has connected this long after the daemon's end, none is coming."""


def meeting_point(port: int) -> str:
    """An abstract socket, which like the port belongs to one network namespace, and leaves no file."""
    return f"\0streamd-{os.geteuid()}-port-{port}"


def is_our_user(peer: socket.socket) -> bool:
    """An abstract socket has no permissions of its own."""
    credentials = struct.Struct("iII")
    _, user, _ = credentials.unpack(peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size))
    return bool(user == os.geteuid())


def keep(listener: int, daemon: socket.socket, successors: socket.socket, seconds: float) -> None:
    """The daemon keeps saying whether it is watched. The end of `daemon` is its own."""
    if _wait_for_the_end(daemon, successors) == WATCHED:
        deadline = time.monotonic() + seconds
        if select.select([listener, successors.fileno()], [], [], min(seconds, RETURN_SECONDS))[0]:
            _hand_over(listener, successors, deadline)


def _wait_for_the_end(daemon: socket.socket, successors: socket.socket) -> bytes:
    """Returns the daemon's last word."""
    last = UNWATCHED
    while True:
        if daemon not in select.select([daemon, successors], [], [])[0]:
            successors.accept()[0].close()  # The port is still in use.
        elif words := daemon.recv(4096):
            last = words[-1:]
        else:
            return last


def _hand_over(listener: int, successors: socket.socket, deadline: float) -> None:
    while (left := deadline - time.monotonic()) > 0 and select.select([successors], [], [], left)[0]:
        with successors.accept()[0] as successor, contextlib.suppress(ConnectionError):
            if is_our_user(successor):
                socket.send_fds(successor, [b"."], [listener])
                # Before the successor sees the end, so that it can bind the port anew and start a keeper of its own.
                os.close(listener)
                successors.close()
                return


if __name__ == "__main__" and os.fork() == 0:  # Unlike the daemon's children, it must outlive it.
    port, *ends = map(int, sys.argv[2:])
    keep(port, socket.socket(fileno=ends[0]), socket.socket(fileno=ends[1]), float(sys.argv[1]))
