"""An HTTP listener, with the limits on what one client can hold: connections, bytes and time."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from streamd.system.ports import BACKLOG

MAX_BODY_BYTES = 64 * 1024
NOT_SENDING_SECONDS = 10
_FULL = b"there are too many connections; try again\n"


@contextlib.asynccontextmanager
async def serve(app: web.Application, listener: socket.socket, max_connections: int) -> AsyncIterator[None]:
    limits = _ConnectionLimits(app, max_connections)
    await limits.runner.setup()
    server = await asyncio.get_running_loop().create_server(limits.admit, sock=listener.dup(), backlog=BACKLOG)
    try:
        yield
    finally:
        server.close()
        await limits.runner.cleanup()


class _ConnectionLimits:
    def __init__(self, app: web.Application, max_connections: int) -> None:
        app.middlewares.insert(0, self._take_request)
        self.runner = web.AppRunner(
            app,
            access_log=None,
            shutdown_timeout=0.2,
            keepalive_timeout=30,
            handler_cancellation=True,
            auto_decompress=False,
            read_bufsize=MAX_BODY_BYTES,
            max_headers=64,
        )
        self._max_connections = max_connections
        self._silent: dict[object, asyncio.TimerHandle] = {}

    def admit(self) -> asyncio.Protocol:
        assert self.runner.server
        if len(self.runner.server.connections) >= self._max_connections:
            return _Rejection()
        connection = self.runner.server()

        def give_up() -> None:
            del self._silent[connection]
            connection.force_close()

        # aiohttp times a connection only once it has made a request.
        self._silent[connection] = asyncio.get_running_loop().call_later(NOT_SENDING_SECONDS, give_up)
        return connection

    @web.middleware
    async def _take_request(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if timer := self._silent.pop(request.protocol, None):
            timer.cancel()
        if request.body_exists:
            request = request.clone(client_max_size=MAX_BODY_BYTES + 1)
            if refusal := await _read_body(request):
                response = web.json_response({"error": refusal[1]}, status=refusal[0])
                response.force_close()
                return response
        return await handler(request)


async def _read_body(request: web.Request) -> tuple[HTTPStatus, str] | None:
    """Returns the refusal, if there is one."""
    with contextlib.suppress(web.HTTPRequestEntityTooLarge):
        if (request.content_length or 0) <= MAX_BODY_BYTES:
            try:
                async with asyncio.timeout(NOT_SENDING_SECONDS):
                    await request.read()
            except TimeoutError:
                return HTTPStatus.REQUEST_TIMEOUT, f"the body took over {NOT_SENDING_SECONDS} s to arrive"
            except web.RequestPayloadError:
                return HTTPStatus.BAD_REQUEST, "the body is cut short or malformed"
            return None
    return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "the body is over 64 KiB; send less"


class _Rejection(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        stream: asyncio.Transport = transport  # type: ignore[assignment]
        head = (
            f"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 5\r\nConnection: close\r\nContent-Length: {len(_FULL)}"
        )
        stream.write(f"{head}\r\n\r\n".encode() + _FULL)
        stream.write_eof()
        # Closing with the request unread would reset the connection, and the answer would be lost.
        asyncio.get_running_loop().call_later(0.5, stream.abort)
