"""The one supervisor of child processes, and the link that a child talks to the daemon over.

A child is `python -m <module>` with one end of a socket pair. Messages are pickles behind a length: both ends are our
own code, and nobody else can reach the socket. A child never outlives the daemon.
"""

import asyncio
import contextlib
import ctypes
import logging
import os
import pickle
import queue
import signal
import socket
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, NoReturn

log = logging.getLogger(__name__)

_HEADER_BYTES = 8
_READ_LIMIT = 1 << 20
_PR_SET_PDEATHSIG = 1
_LONGEST_RESTART_PAUSE_SECONDS = 10.0
_STEADY_SECONDS = 10.0


class ChildDied(Exception):
    """The other end of a link has gone."""


def _pack(message: object) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(body).to_bytes(_HEADER_BYTES) + body


class Connection:
    """One end of the socket pair, on an event loop."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    async def send(self, message: object) -> None:
        try:
            self._writer.write(_pack(message))
            await self._writer.drain()
        except (OSError, RuntimeError) as error:  # uvloop reports a closed transport as RuntimeError
            raise ChildDied from error

    async def receive(self) -> Any:
        try:
            size = int.from_bytes(await self._reader.readexactly(_HEADER_BYTES))
            return pickle.loads(await self._reader.readexactly(size))
        except (asyncio.IncompleteReadError, OSError) as error:
            raise ChildDied from error


@contextlib.asynccontextmanager
async def spawn(module: str, *, python: str = sys.executable, forks: bool = False) -> AsyncIterator[Connection]:
    """Run a child for the length of the block, then kill it and whatever it started."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        process = await asyncio.create_subprocess_exec(
            *(python, "-P", "-m", module, str(theirs.fileno()), str(os.getpid())),
            stdin=asyncio.subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
        )
        our_end = ours.dup()

    def kill_group() -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)

    # What the child has forked holds its socket open, and would hide its death.
    ended, writer = asyncio.ensure_future(process.wait()), None
    ended.add_done_callback(lambda _: kill_group())
    try:
        reader, writer = await asyncio.open_unix_connection(sock=our_end, limit=_READ_LIMIT)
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
    """Keep one child running and `serve` talking to it. One that keeps dying is restarted ever more slowly."""
    pause = 0.0
    while True:
        started = time.monotonic()
        try:
            async with spawn(module) as connection:
                await serve(connection)
        except (ChildDied, OSError) as error:
            cause = str(error) or "the process ended"
            log.warning("%s stopped (%s); starting it again", name, cause)
            on_death(cause)
        steady = time.monotonic() - started > _STEADY_SECONDS
        pause = 0 if steady else min(max(2 * pause, 0.1), _LONGEST_RESTART_PAUSE_SECONDS)
        await asyncio.sleep(pause)


def _adopt_socket() -> socket.socket:
    """A child's first step: arrange to die with the daemon, even inside a call that holds the GIL."""
    descriptor, daemon = map(int, sys.argv[1:3])
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != daemon:
        os._exit(0)
    # Its own group keeps a terminal's Ctrl-C away from it, and lets one signal reach its descendants. Not its own
    # session: Linux shares the CPU equally between sessions, whatever their niceness.
    os.setpgid(0, 0)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    os.set_inheritable(descriptor, False)
    del sys.argv[1:]
    return socket.socket(fileno=descriptor)


async def connect() -> Connection:
    """A child's end of the socket pair, for a child with an event loop."""
    return Connection(*await asyncio.open_unix_connection(sock=_adopt_socket(), limit=_READ_LIMIT))


class BlockingConnection:
    """A child's end of the socket pair, for a child without an event loop."""

    def __init__(self) -> None:
        self._socket = _adopt_socket()
        self._socket.setblocking(True)
        self._inbox: queue.Queue[Any] = queue.Queue(maxsize=4)
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, message: object) -> None:
        try:
            self._socket.sendall(_pack(message))
        except OSError:
            os._exit(0)

    def receive(self) -> Any:
        return self._inbox.get()

    def _read(self) -> None:
        try:
            with self._socket.makefile("rb") as stream:
                while header := stream.read(_HEADER_BYTES):
                    self._inbox.put(pickle.loads(stream.read(int.from_bytes(header))))
        except ConnectionError:
            pass
        except Exception:
            log.exception("could not read the daemon's message")
        os._exit(0)
