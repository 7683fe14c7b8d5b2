"""The loop that accepts a listener's connections, and answers 503 to those for which there is no slot.

While the process is out of descriptors, uvloop's own server, and so aiohttp's site, resets every client that waits in
the kernel's queue (100 of 100, with uvloop 0.24). Here they go on waiting, and are served afterwards.
"""

import asyncio
import contextlib
import socket
from collections import deque
from collections.abc import Callable
from functools import partial

from streamd.control.http.connection_slots import ConnectionSlots, Refusal

ACCEPTED_AT_ONCE = 32
MOST_LINGERING = 32
LINGER_SECONDS = 0.5
PAUSE_SECONDS = 0.1
_BODIES = {
    Refusal.FULL: "there are too many connections; try again\n",
    Refusal.ADDRESS: "there are too many connections from your address; close some\n",
}


class Acceptor:
    def __init__(
        self, listener: socket.socket, slots: ConnectionSlots, new_handler: Callable[[], asyncio.Protocol]
    ) -> None:
        self._listener = listener
        self._slots = slots
        self._new_handler = new_handler
        self._loop = asyncio.get_running_loop()
        self._opening: set[asyncio.Task[None]] = set()
        self._lingering: deque[tuple[socket.socket, asyncio.TimerHandle]] = deque()
        listener.setblocking(False)
        self._resumption = self._loop.call_soon(self._listen)

    def close(self) -> None:
        self._resumption.cancel()
        self._loop.remove_reader(self._listener.fileno())
        while self._lingering:
            self._close_oldest()

    def _listen(self) -> None:
        self._loop.add_reader(self._listener.fileno(), self._accept)

    def _accept(self) -> None:
        for _ in range(ACCEPTED_AT_ONCE):
            try:
                connection, (host, *_) = self._listener.accept()
            except (BlockingIOError, ConnectionError):
                return
            except OSError:
                # Out of descriptors. The connection waits in the kernel's queue, which would wake us without end.
                self._loop.remove_reader(self._listener.fileno())
                self._resumption = self._loop.call_later(PAUSE_SECONDS, self._listen)
                return
            connection.setblocking(False)
            if refusal := self._slots.take(holder := self._slots.holder(host)):
                self._refuse(connection, _BODIES[refusal])
            else:
                self._opening.add(task := self._loop.create_task(self._open(connection, holder)))
                task.add_done_callback(self._opening.discard)

    async def _open(self, connection: socket.socket, holder: str | None) -> None:
        protocol = _Occupant(self._new_handler(), partial(self._slots.release, holder))
        try:
            await self._loop.connect_accepted_socket(lambda: protocol, connection)
        except OSError:
            connection.close()
            protocol.leave()

    def _refuse(self, connection: socket.socket, body: str) -> None:
        head = f"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 5\r\nConnection: close\r\nContent-Length: {len(body)}"
        with contextlib.suppress(OSError):
            connection.send(f"{head}\r\n\r\n{body}".encode())
            connection.shutdown(socket.SHUT_WR)
        # Closing before the request has come would reset the connection, and the answer could be lost.
        self._lingering.append((connection, self._loop.call_later(LINGER_SECONDS, self._close_oldest)))
        if len(self._lingering) > MOST_LINGERING:
            self._close_oldest()

    def _close_oldest(self) -> None:
        if self._lingering:
            connection, timer = self._lingering.popleft()
            timer.cancel()
            with connection, contextlib.suppress(OSError):
                connection.recv(65_536)


class _Occupant(asyncio.Protocol):
    """Hands everything on to the HTTP handler, and gives its slot back at the end."""

    def __init__(self, handler: asyncio.Protocol, release: Callable[[], None]) -> None:
        self._handler = handler
        self._release: Callable[[], None] | None = release

    def leave(self) -> None:
        if release := self._release:
            self._release = None
            release()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._handler.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._handler.data_received(data)

    def eof_received(self) -> bool | None:
        return self._handler.eof_received()

    def pause_writing(self) -> None:
        self._handler.pause_writing()

    def resume_writing(self) -> None:
        self._handler.resume_writing()

    def connection_lost(self, error: Exception | None) -> None:
        self.leave()
        self._handler.connection_lost(error)
