"""An HTTP listener."""

import contextlib
import errno
import os
from collections.abc import AsyncIterator

from aiohttp import web


class CannotListen(Exception):
    """The message gives the cause and the fix."""


@contextlib.asynccontextmanager
async def listen(app: web.Application, host: str, port: int, flag: str) -> AsyncIterator[str]:
    """Serve `app` for the length of the block, and yield the address to open. `flag` is what changes the port."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2, keepalive_timeout=30, handler_cancellation=True)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise CannotListen(f"port {port} is taken; stop what uses it, or choose another with {flag}") from error
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
            raise CannotListen(f"cannot listen on {host}:{port}: {cause}; check the [http] settings") from error
        shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        yield f"http://{shown}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()
