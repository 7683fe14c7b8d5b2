"""The two listening sockets. This module is light, so that they can be taken before the rest has loaded."""

import contextlib
import errno
import os
import socket

from streamd.system import fd_store
from streamd.system.port_keeper import is_our_user, meeting_point

BACKLOG = 1024
NOT_READING_SECONDS = 20
HAND_OVER_SECONDS = 2


class CannotListen(Exception):
    """The message gives the cause and the fix."""


def bind_viewer_port(host: str, port: int) -> socket.socket:
    """Blocks. Under systemd the socket outlasts this run, so that players wait for the next and are not refused."""
    stored = fd_store.take()
    listener = _if_bound_to(stored, host, port)
    if stored and not listener:
        fd_store.remove()
    listener = listener or bind(host, port, "--port")
    fd_store.store(listener)
    return listener


def bind(host: str, port: int, flag: str) -> socket.socket:
    """Blocks. `flag` is what changes the port. A keeper that holds it gives it up, with the players in its queue."""
    try:
        listener = _if_bound_to(_from_keeper(port), host, port) or socket.create_server(
            (host, port), family=_family(host), backlog=BACKLOG, dualstack_ipv6=host == "::"
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CannotListen(
                f"port {port} is taken; stop what uses it, or choose another in [http] or with {flag}"
            ) from error
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise CannotListen(f"cannot listen on {host}:{port}: {cause}; check the [http] settings") from error
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # Connections inherit this: the kernel drops a client that stops reading, and frees its unsent response.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, NOT_READING_SECONDS * 1000)
    return listener


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def _if_bound_to(listener: socket.socket | None, host: str, port: int) -> socket.socket | None:
    """A socket from the last run is closed if the settings have changed since."""
    if listener:
        listener.set_inheritable(False)
        with contextlib.suppress(OSError):
            wanted = socket.getaddrinfo(host or None, port, _family(host), flags=socket.AI_PASSIVE)[0][4]
            if listener.getsockname() == wanted:
                return listener
        listener.close()
    return None


def _from_keeper(port: int) -> socket.socket | None:
    listener = None
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as keeper:
        keeper.settimeout(HAND_OVER_SECONDS)
        keeper.connect(meeting_point(port))
        if is_our_user(keeper) and (descriptors := socket.recv_fds(keeper, 1, 1)[1]):
            listener = socket.socket(fileno=descriptors[0])
            keeper.recv(1)  # Returns once the keeper has let go.
    return listener


def local_url(host: str, port: int) -> str:
    """How to reach a listener from its own machine."""
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{reachable}]:{port}/" if ":" in reachable else f"http://{reachable}:{port}/"
