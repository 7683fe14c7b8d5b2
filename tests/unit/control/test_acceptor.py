"""Accepting connections, on the event loop that the daemon uses."""

import asyncio
import contextlib
import resource
import socket

import uvloop

from streamd.control.http.acceptor import PAUSE_SECONDS, Acceptor
from streamd.control.http.clients import Clients
from streamd.control.http.connection_slots import ConnectionSlots
from streamd.system.clock import Clock


class Greeter(asyncio.Protocol):
    def connection_made(self, transport):
        transport.write(b"hello")
        transport.close()


@contextlib.contextmanager
def no_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_client_that_comes_while_there_are_no_descriptors_is_served_afterwards():
    async def greeting(listener, client):
        with contextlib.closing(Acceptor(listener, ConnectionSlots(10, Clients([]), Clock()), Greeter)):
            with no_descriptors():
                client.connect(listener.getsockname())
                await asyncio.sleep(2 * PAUSE_SECONDS)
            client.settimeout(30)
            return await asyncio.to_thread(client.recv, 99)

    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket() as client:
        assert uvloop.run(greeting(listener, client)) == b"hello"
