"""mosquitto, and a client that listens to everything."""

import asyncio
import contextlib
import getpass
import json
import shutil

import aiomqtt

from tests.conftest import require
from tests.support.ports import free_port
from tests.support.programs import Program

MOSQUITTO = shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto")


def broker(directory, settings="allow_anonymous true"):
    require(MOSQUITTO, "mosquitto")
    port = free_port()
    (directory / "mosquitto.conf").write_text(f"user {getpass.getuser()}\nlistener {port} 127.0.0.1\n{settings}\n")
    program = Program(directory, [MOSQUITTO, "-c", "mosquitto.conf"], port)
    program.port = port
    return program


@contextlib.asynccontextmanager
async def bot(port, **options):
    """A client whose `heard(topic)` lists what it has received there, and `events(name)` those events."""
    async with aiomqtt.Client("127.0.0.1", port, **options) as client:
        received = []

        async def listen():
            async for message in client.messages:
                received.append(message)

        client.heard = lambda topic: [m.payload.decode() for m in received if m.topic.value == f"streamd/{topic}"]
        client.events = lambda name: [e for e in map(json.loads, client.heard("event")) if e["event"] == name]
        listener = asyncio.create_task(listen())
        await client.subscribe("streamd/#", qos=1)
        yield client
        listener.cancel()
