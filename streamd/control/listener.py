"""An HTTP listener."""

import asyncio
import contextlib
import errno
import os
import socket
from collections.abc import AsyncIterator

from aiohttp import web

NOT_READING_SECONDS = 20


class CannotListen(Exception):
    """The message gives the cause and the fix."""


@contextlib.asynccontextmanager
async def listen(app: web.Application, host: str, port: int, flag: str) -> AsyncIterator[str]:
    """Serve `app` for the length of the block, and yield the address to open. `flag` is what changes the port."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2, keepalive_timeout=30, handler_cancellation=True)
    await runner.setup()
    try:
        try:
            listener = await asyncio.to_thread(_bind, host, port)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise CannotListen(f"port {port} is taken; stop what uses it, or choose another with {flag}") from error
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
            raise CannotListen(f"cannot listen on {host}:{port}: {cause}; check the [http] settings") from error
        await web.SockSite(runner, listener, backlog=1024).start()
        shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        yield f"http://{shown}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # Connections inherit this: the kernel drops a client that stops reading, and frees its unsent response.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, NOT_READING_SECONDS * 1000)
    return listener
