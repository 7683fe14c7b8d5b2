"""The connection between the daemon and a child process, and the child's side of starting up.

A child is `python -m <module>` with one end of a socket pair. Messages are length-prefixed pickles, which is safe
because both ends are our own code and nobody else can reach the socket.
"""

import asyncio
import ctypes
import logging
import os
import pickle
import queue
import signal
import socket
import sys
import threading
from typing import Any

log = logging.getLogger(__name__)

_HEADER_BYTES = 8
READ_LIMIT = 1 << 20
_PR_SET_PDEATHSIG = 1


class ChildDied(Exception):
    """The other end of a connection has gone."""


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
    return Connection(*await asyncio.open_unix_connection(sock=_adopt_socket(), limit=READ_LIMIT))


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

    def poll(self) -> Any:
        """The next message, or None if there is none yet."""
        try:
            return self._inbox.get_nowait()
        except queue.Empty:
            return None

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
