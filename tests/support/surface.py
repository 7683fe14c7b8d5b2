"""Lists streamd's public surface, one item a line, by using it from outside.

`python -m tests.support.surface` prints the list. Run on a release, that gives a file for tests/fixtures/surface.
"""

import asyncio
import contextlib
import dataclasses
import inspect
import json
import re
import tempfile
from pathlib import Path

import click
from prometheus_client.parser import text_string_to_metric_families

import streamd
from streamd.cli import main
from streamd.cli.options import settings_from
from tests.support.channel import PICTURE, Channel, generator, rehearsal
from tests.support.client import fetch
from tests.support.hls import media_playlist_url, playlist_of
from tests.support.mqtt import bot, broker
from tests.support.paths import FIXTURES
from tests.support.ports import free_port
from tests.support.receiver import receiver
from tests.support.waiting import until, wait_for

RELEASES = sorted((FIXTURES / "surface").glob("*.txt"))
DECLARED = ("python", "command", "setting")
"""The groups that `declared` gives. The others need a running channel."""
MQTT_EVENTS = "clip_aired underrun recovery generator_up generator_down prompt refused warning incident_ended"


def released(path, *, needs_a_channel):
    return {line for line in path.read_text().splitlines() if (line.split()[0] not in DECLARED) == needs_a_channel}


def declared():
    schema = type(settings_from()).model_json_schema()
    return {*_python(), *_commands(), *(f"setting {key}" for key in _keys(schema, schema["$defs"], ""))}


def _python():
    for name in streamd.__all__:
        yield f"python {name}"
        if dataclasses.is_dataclass(public := getattr(streamd, name)):
            for parameter in inspect.signature(public).parameters.values():
                optional = "" if parameter.default is parameter.empty else " may be left out"
                yield f"python {name}.{parameter.name} {parameter.kind.description}{optional}"
            required = [p.name for p in inspect.signature(public).parameters.values() if p.default is p.empty]
            yield f"python {name} requires only {', '.join(required)}"


def _commands():
    context = click.Context(main)
    for name, command in [("streamd", main), *((n, main.get_command(context, n)) for n in main.list_commands(context))]:
        yield f"command {name}"
        for parameter in command.params:
            takes = "" if getattr(parameter, "is_flag", False) else " VALUE"
            for flag in parameter.opts:
                yield f"command {name} {flag}{takes}" if flag.startswith("-") else f"command {name} ARGUMENT"
                yield from (f"command {name} {flag} {choice}" for choice in getattr(parameter.type, "choices", ()))


def _keys(node, definitions, path):
    node = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
    yield from (
        f"{path} = {json.dumps(value)}" for value in node.get("enum", [node["const"]] if "const" in node else [])
    )
    for inner in [*node.get("anyOf", []), *node.get("oneOf", []), *filter(None, [node.get("items")])]:
        yield from _keys(inner, definitions, path)
    if kind := node.get("properties", {}).get("kind", {}).get("const"):
        path = f"{path}[{kind}]"
    for name, inner in node.get("properties", {}).items():
        yield (key := f"{path}.{name}".removeprefix("."))
        yield from _keys(inner, definitions, key)


def _fields(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from _fields(item, f"{path}[]")
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield f"{path}.{name}"
            yield from _fields(inner, f"{path}.{name}")


class _Tour:
    """Uses every route, and takes the channel through an incident."""

    def __init__(self, channel):
        self.seen = set()
        self._channel = channel

    def ask(self, port, route, body=None, headers=None, **values):
        method, path = route.split()
        base = self._channel.admin_url if port == "admin" else self._channel.url
        headers = {"Authorization": f"Bearer {self._channel.token}", **(headers or {})}
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        status, answered, answer = fetch(base + path.format(**values), headers, data, method)
        item = f"route {port} {route} {status}"
        self.seen.add(item)
        if answered.get_content_type() == "application/json":
            answer = json.loads(answer)
            self.seen.update(f"{item} {field}" for field in _fields(answer))
        return answer

    def wait(self, condition):
        def look():
            self.ask("viewer", "GET /api/channel")
            return condition(status := self.ask("admin", "GET /api/status")) and status

        return wait_for(look, 90, lambda: self._channel.log)

    def prompts(self):
        self.wait(
            lambda status: status["lead_seconds"] > 6 and status["supply"] and status["generators"][1]["failures"]
        )
        self.wait(lambda status: status["generators"][0]["jobs"])
        self.ask("admin", "PATCH /api/settings", {"prompts": {"approval": True}})
        texts = ("Approved", "Rejected", "Cancelled", "Banned")
        ids = [self.ask("viewer", "POST /api/prompts", {"text": text, "author": "a"})["id"] for text in texts]
        self.ask("viewer", "POST /api/prompts", {"text": ""})
        self.ask("viewer", "POST /api/prompts", b"{")
        self.ask("viewer", "POST /api/prompts/{id}/votes", {}, {"X-Forwarded-For": "192.0.2.1"}, id=ids[0])
        self.ask("viewer", "POST /api/prompts/{id}/votes", {}, id=ids[0])
        self.ask("admin", "GET /api/prompts")
        for port in ("viewer", "admin"):
            self.ask(port, "GET /api/prompts/{id}", id=ids[0])
            self.ask(port, "GET /api/prompts/{id}", id="none")
        for action, prompt in zip(("approve", "reject", "cancel"), ids, strict=False):
            self.ask("admin", f"POST /api/prompts/{{id}}/{action}", {}, id=prompt)
        shown = {"event": "shown", "transport": "hls", "prompt": ids[0]}
        self.ask("viewer", "POST /api/reports", shown | {"prompt": "none"})
        self.wait(lambda _: "seconds" in self.ask("viewer", "POST /api/reports", shown))
        self.ask("viewer", "POST /api/reports", {"event": "started", "transport": "webrtc", "seconds": 1})
        self.ask("viewer", "POST /api/heartbeat", {"ticket": 0, "transport": "hls"})
        bans = [self.ask("admin", "POST /api/bans", body)["id"] for body in ({"prompt": ids[3]}, {"author": "b"})]
        self.ask("viewer", "POST /api/prompts", {"text": "Again"})
        self.ask("admin", "GET /api/bans")
        for ban in bans:
            self.ask("admin", "DELETE /api/bans/{id}", id=ban)
        self.ask("admin", "POST /api/prompts", {"text": "From the operator"})
        self.ask("viewer", "GET /api/channel")

    def actions(self):
        self.ask("admin", "GET /api/settings")
        self.ask("admin", "PATCH /api/settings", {"buffer": {"target_seconds": "soon"}})
        self.ask("admin", "DELETE /api/settings")
        self.ask("admin", "POST /api/slate", {"on": True})
        self.wait(lambda status: status["on_air"]["kind"] == "slate")
        self.ask("viewer", "GET /api/channel?after=0")
        self.ask("viewer", "GET /api/channel")
        self.ask("admin", "POST /api/slate", {"on": False})
        self.wait(lambda status: status["on_air"]["kind"] == "fresh" and not any(status["prompts"].values()))
        self.ask("admin", "POST /api/skip")
        self.ask("admin", "DELETE /api/clips/{id}", id=self.ask("admin", "GET /api/clips")["clips"][-1]["id"])

    def incident(self):
        self.ask("admin", "PATCH /api/settings", {"alerts": {"warning_seconds": 60}})
        self.wait(lambda status: status["lead_seconds"] > 8 and not status["incident"])
        self.ask("admin", "POST /api/generators/{name}/drain", name="rehearsal")
        self.wait(lambda status: status["incident"])
        self.ask("admin", "POST /api/generators/{name}/resume", name="rehearsal")
        self.wait(lambda status: not status["incident"])

    def records(self):
        for route in ("/api/as-run?since=0&until=4e9&limit=5", "/api/actions?limit=5", "/api/history?seconds=60"):
            self.ask("admin", f"GET {route}")
        columns = self.ask("admin", "GET /api/as-run.csv").decode().splitlines()[0].split(",")
        self.seen.update(f"route admin GET /api/as-run.csv 200 column {n} {name}" for n, name in enumerate(columns, 1))
        self.ask("admin", "GET /api/status", headers={"Authorization": ""})
        for family in text_string_to_metric_families(self.ask("admin", "GET /metrics").decode()):
            self.seen.add(f"metric {family.name} {family.type}")
            for sample in family.samples:
                self.seen.update(f"metric {family.name} {label}={value}" for label, value in sample.labels.items())

    def media(self):
        folder = re.search("/hls/.*/", media_playlist_url(self._channel))[0]
        for port in ("viewer", "admin"):
            segment = [segment for segment in playlist_of(self._channel).segments if segment.uri][-1]
            files = {"init": segment.init_section.uri, "segment": segment.uri, "part": segment.parts[0].uri}
            for route in ("GET /", "GET /hls/live.m3u8", "OPTIONS /hls/live.m3u8"):
                self.ask(port, route)
            self.ask(port, f"GET {media_playlist_url(self._channel).removeprefix(self._channel.url)}")
            for name in files:
                self.ask(port, f"GET {folder}{{{name}}}", **files)
        for route in ("GET /healthz", "GET /readyz", "GET /whep", "HEAD /whep", "OPTIONS /whep"):
            self.ask("viewer", route)
        offer, sdp = asyncio.run(_offer()), {"Content-Type": "application/sdp"}
        self.ask("viewer", "POST /whep", b"v=0", sdp)
        self.ask("viewer", "POST /whep", offer, sdp)
        session = fetch(f"{self._channel.url}/whep", sdp, offer)[1]["Location"].rpartition("/")[2]
        trickle = {"Content-Type": "application/trickle-ice-sdpfrag", "If-Match": f'"{session}"'}
        self.ask("viewer", "PATCH /whep/{session}", b"a=end-of-candidates", trickle, session=session)
        for method in ("GET", "OPTIONS", "DELETE"):
            self.ask("viewer", f"{method} /whep/{{session}}", session=session)


async def _offer():
    from aiortc import RTCConfiguration, RTCPeerConnection

    async with contextlib.AsyncExitStack() as stack:
        peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
        stack.push_async_callback(peer.close)
        for kind in ("video", "audio"):
            peer.addTransceiver(kind, "recvonly")
        return (await peer.createOffer()).sdp.encode()


async def observed(directory):
    """What a channel with everything switched on shows over HTTP, MQTT and the webhook."""
    with broker(directory) as mosquitto, receiver() as (hook, posted):
        settings = f"""{PICTURE}
            [buffer]
            target_seconds = 10
            [alerts]
            warning_seconds = 0
            recovery_seconds = 1
            webhook_url = "{hook}"
            [prompts]
            cooldown_seconds = 0
            [http]
            trusted_proxies = ["127.0.0.1"]
            [mqtt]
            url = "mqtt://127.0.0.1:{mosquitto.port}"
            commands = true
            [[webrtc.ice_servers]]
            url = "stun:127.0.0.1:9"
            [[push]]
            name = "nowhere"
            url = "rtmp://127.0.0.1:{free_port()}/live"
        """
        settings += rehearsal(job_seconds=0.5) + generator("vllm-omni", url=f"http://127.0.0.1:{free_port()}")
        async with bot(mosquitto.port) as client:
            with Channel(directory, settings) as channel:
                tour = _Tour(channel)
                await until(lambda: client.heard("online"))
                for part in (tour.prompts, tour.actions, tour.incident, tour.records, tour.media):
                    await asyncio.to_thread(part)
                tour.seen |= await _mqtt_input(client, channel)
                await until(lambda: all(map(client.events, MQTT_EVENTS.split())) and len(posted) >= 3)
            await until(lambda: "offline" in client.heard("online"))
    seen = tour.seen | {f"mqtt online {word}" for word in client.heard("online")}
    seen |= {f"mqtt status .{name}" for name in json.loads(client.heard("status")[0])}
    for route, messages in (("mqtt event", map(json.loads, client.heard("event"))), ("webhook", posted)):
        for message in messages:
            seen.update(f"{route} {message['event']} {field}" for field in _fields(message))
            seen.update(f"{route} {message['event']} is a {message[key]}" for key in {"severity"} & message.keys())
    return seen


async def _mqtt_input(client, channel):
    def state_of(text):
        found = [prompt for prompt in channel.admin("GET", "/api/prompts")["prompts"] if prompt["text"] == text]
        return found and found[0]

    channel.admin("PATCH", "/api/settings", {"prompts": {"approval": True}})
    await client.publish("streamd/prompt", "{broken", qos=1)
    await client.publish("streamd/command", json.dumps({"command": "prompt", "text": "Ordered"}), qos=1)
    await until(lambda: any(event["text"] == "Ordered" for event in client.events("prompt")))
    seen = {"mqtt command prompt"}
    for command, payload in (
        ("approve", "approve"),
        ("reject", '{"text": "reject", "author": "c"}'),
        ("cancel", "cancel"),
    ):
        await client.publish("streamd/prompt", payload, qos=1)
        held = await until(lambda text=command: state_of(text))
        await client.publish("streamd/command", json.dumps({"command": command, "id": held["id"]}), qos=1)
        await until(lambda key=held["id"]: channel.prompt(key)["state"] != "held")
        seen |= {f"mqtt command {command}", f"mqtt prompt {'JSON' if payload.startswith('{') else 'text'}"}
    return seen


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(*sorted(declared() | asyncio.run(observed(Path(scratch)))), sep="\n")
