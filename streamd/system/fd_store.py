"""systemd's file descriptor store, which holds the viewer port between two runs of a unit and closes it at a stop."""

import contextlib
import os
import socket

NAME = "viewer-port"
FIRST_DESCRIPTOR = 3
ANSWER_SECONDS = 2


def is_offered() -> bool:
    """systemd sets this variable from version 254 on. The unit sets it for older ones."""
    return os.environ.get("FDSTORE", "0") != "0"


def take() -> socket.socket | None:
    """What the last run stored."""
    process, _, names = (os.environ.pop(f"LISTEN_{key}", "") for key in ("PID", "FDS", "FDNAMES"))
    if process != str(os.getpid()) or NAME not in names.split(":"):
        return None
    return socket.socket(fileno=FIRST_DESCRIPTOR + names.split(":").index(NAME))


def store(listener: socket.socket) -> None:
    _notify(f"FDSTORE=1\nFDNAME={NAME}", listener)


def remove() -> None:
    """Blocks until systemd has let go, which it shows by closing the barrier's descriptor."""
    _notify(f"FDSTOREREMOVE=1\nFDNAME={NAME}")
    ours, theirs = socket.socketpair()
    with ours, contextlib.suppress(TimeoutError):
        with theirs:
            _notify("BARRIER=1", theirs)
        ours.settimeout(ANSWER_SECONDS)
        ours.recv(1)


def _notify(message: str, *sockets: socket.socket) -> None:
    if is_offered() and (address := os.environ.get("NOTIFY_SOCKET")):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.settimeout(ANSWER_SECONDS)
            channel.connect("\0" + address[1:] if address.startswith("@") else address)
            socket.send_fds(channel, [message.encode()], [each.fileno() for each in sockets])
