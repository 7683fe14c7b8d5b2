"""Starts child processes, and restarts those that die. A child never outlives the daemon."""

import asyncio
import contextlib
import logging
import os
import signal
import socket
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import NoReturn

from tenacity import AsyncRetrying, retry_if_result, wait_exponential

from streamd.system.connection import READ_LIMIT, ChildDied, Connection
from streamd.system.secrets import child_environment

log = logging.getLogger(__name__)

_RESTART_BACKOFF = wait_exponential(0.1, max=10)
_STEADY_SECONDS = 10.0
"""A child that has run this long starts its backoff again."""


@contextlib.asynccontextmanager
async def spawn(
    module: str, *, python: str = sys.executable, forks: bool = False, output: int | None = None
) -> AsyncIterator[Connection]:
    """Run a child for the length of the block, then kill it and whatever it started.

    One that `forks` runs the operator's model, which may start processes and read secrets of its own.
    With `output`, it prints to that descriptor.
    """
    ours, theirs = socket.socketpair()
    with ours, theirs:
        process = await asyncio.create_subprocess_exec(
            *(python, "-Pu", "-m", module, str(theirs.fileno()), str(os.getpid())),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[theirs.fileno()],
            env=child_environment(runs_a_model=forks),
        )
        our_end = ours.dup()

    def kill_group() -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)

    # What the child has forked holds its socket open, and would hide its death.
    ended, writer = asyncio.ensure_future(process.wait()), None
    ended.add_done_callback(lambda _: kill_group())
    try:
        reader, writer = await asyncio.open_unix_connection(sock=our_end, limit=READ_LIMIT)
        async with _group_killer(process.pid) if forks else contextlib.nullcontext():
            yield Connection(reader, writer)
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        if writer:
            writer.transport.abort()
        await asyncio.wait([ended])


@contextlib.asynccontextmanager
async def _group_killer(group: int) -> AsyncIterator[None]:
    """The kernel kills a dead daemon's children, but not theirs. This shell does, when its input ends."""
    shell = await asyncio.create_subprocess_exec(
        *("/bin/sh", "-c", f"read -r _; kill -s KILL -- -{group} 2>/dev/null"),
        stdin=asyncio.subprocess.PIPE,
        env=child_environment(runs_a_model=False),
        start_new_session=True,
    )
    try:
        yield
    finally:
        assert shell.stdin
        shell.stdin.close()
        await shell.wait()


async def supervise(
    name: str, module: str, serve: Callable[[Connection], Awaitable[None]], on_death: Callable[[str], None]
) -> NoReturn:
    """Keep one child running and `serve` talking to it. One that keeps dying is restarted with backoff."""

    async def died_early() -> bool:
        started = time.monotonic()
        try:
            async with spawn(module) as connection:
                await serve(connection)
        except (ChildDied, OSError) as error:
            cause = str(error) or "the process ended"
            log.warning("%s stopped (%s); starting it again", name, cause)
            on_death(cause)
        return time.monotonic() - started <= _STEADY_SECONDS

    while True:
        await AsyncRetrying(wait=_RESTART_BACKOFF, retry=retry_if_result(bool))(died_early)
