"""An HTTP listener, with the limits on what one client can hold: connections, bytes and time."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from streamd.control.http.acceptor import Acceptor
from streamd.control.http.connection_slots import ConnectionSlots

MAX_BODY_BYTES = 64 * 1024
NOT_SENDING_SECONDS = 10


@contextlib.asynccontextmanager
async def serve(app: web.Application, listener: socket.socket, slots: ConnectionSlots) -> AsyncIterator[None]:
    limits = _ConnectionLimits(app)
    await limits.runner.setup()
    acceptor = Acceptor(listener, slots, limits.admit)
    try:
        yield
    finally:
        acceptor.close()
        await limits.runner.cleanup()


class _ConnectionLimits:
    def __init__(self, app: web.Application) -> None:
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
        self._silent: dict[object, asyncio.TimerHandle] = {}

    def admit(self) -> asyncio.Protocol:
        assert self.runner.server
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
