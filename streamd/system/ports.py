"""The two listening sockets. This module is light, so that they can be taken before the rest has loaded."""

import errno
import os
import socket

BACKLOG = 1024
NOT_READING_SECONDS = 20


class CannotListen(Exception):
    """The message gives the cause and the fix."""


def bind(host: str, port: int, flag: str) -> socket.socket:
    """Blocks. `flag` is what changes the port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG, dualstack_ipv6=host == "::")
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CannotListen(f"port {port} is taken; stop what uses it, or choose another with {flag}") from error
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise CannotListen(f"cannot listen on {host}:{port}: {cause}; check the [http] settings") from error
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # Connections inherit this: the kernel drops a client that stops reading, and frees its unsent response.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, NOT_READING_SECONDS * 1000)
    return listener


def local_url(host: str, port: int) -> str:
    """How to reach a listener from its own machine."""
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{reachable}]:{port}/" if ":" in reachable else f"http://{reachable}:{port}/"
