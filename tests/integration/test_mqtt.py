"""A broker that refuses a subscription, which mosquitto never does in MQTT 3.1.1 for a mere ACL."""

import asyncio
import contextlib

from streamd.control.mqtt.client import MqttClient
from streamd.control.mqtt.state import BrokerState
from streamd.settings.network import MqttSettings
from streamd.system.clock import Clock
from tests.support.waiting import until

CONNECT, SUBSCRIBE, UNSUBSCRIBE = 1, 8, 10


async def refuse_subscriptions(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            first, length = await reader.readexactly(2)
            number = (await reader.readexactly(length))[:2]
            answers = {
                CONNECT: b"\x20\x02\0\0",
                SUBSCRIBE: b"\x90\x03%b\x80" % number,
                UNSUBSCRIBE: b"\xb0\x02" + number,
            }
            writer.write(answers.get(first >> 4, b""))


async def test_a_refused_subscription_is_a_problem_that_names_its_topic():
    async with await asyncio.start_server(refuse_subscriptions, "127.0.0.1") as server:
        settings, broker = MqttSettings(url=f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"), BrokerState()
        running = asyncio.create_task(MqttClient(settings, None, broker, None, None, dict, Clock()).run())
        problem = await until(lambda: broker.problems()["MQTT"])
        running.cancel()
        await asyncio.wait([running])
    assert "refuses the subscription to streamd/prompt" in problem
