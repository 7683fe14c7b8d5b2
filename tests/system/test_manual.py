"""The rest of what a released manual shows, which needs a broker or the daemon's child processes."""

import asyncio
import json

from tests.support.audience import WhepClient
from tests.support.channel import PICTURE, Channel, generator, rehearsal
from tests.support.manual import RELEASES, Tour, shown, unannounced
from tests.support.mqtt import bot, broker
from tests.support.ports import free_port
from tests.support.waiting import until


async def whep(tour):
    await asyncio.to_thread(tour.wait, lambda status: status["webrtc"]["processes"])
    async with WhepClient(f"{tour.channel.url}/whep") as client:
        offer = client.peer.localDescription.sdp.encode()
    tour.ask("viewer", "POST /whep", offer, {"Content-Type": "application/sdp"})
    session = tour.headers["Location"].rpartition("/")[2]
    trickle = {"Content-Type": "application/trickle-ice-sdpfrag", "If-Match": tour.headers["ETag"]}
    tour.ask("viewer", "PATCH /whep/{session}", b"a=end-of-candidates", trickle, session=session)
    tour.ask("viewer", "DELETE /whep/{session}", session=session)


async def commands(tour, client):
    channel = tour.channel

    async def obeyed(command, effect, **body):
        await client.publish("streamd/command", json.dumps({"command": command, **body}), qos=1)
        await until(effect)
        tour.note("mqtt", "command", {command: None})

    def on_air():
        return channel.status()["on_air"]["clip"]

    first, second, *_ = await until(lambda: (held := client.events("clip_held"))[1:] and held)
    clip = first["clip"]
    await obeyed("release", lambda: on_air() == clip, id=clip)
    await obeyed("skip", lambda: client.events("underrun"), id=clip)
    await obeyed("withhold", lambda: channel.clips()[clip]["withheld"], id=clip)
    await obeyed("reinstate", lambda: not channel.clips()[clip]["withheld"], id=clip)
    await obeyed("remove", lambda: clip not in channel.clips(), id=clip)
    await obeyed("release", lambda: client.events("recovery"), id=second["clip"])

    def sent(text):
        return [prompt for prompt in channel.admin("GET", "/api/prompts")["prompts"] if prompt["text"] == text]

    await obeyed("prompt", lambda: sent("Ordered"), text="Ordered")
    await client.publish("streamd/prompt", "{broken", qos=1)
    for command in ("approve", "reject", "cancel", "ban"):
        await client.publish("streamd/prompt", json.dumps({"text": command, "author": command}), qos=1)
        (prompt,) = await until(lambda text=command: sent(text))
        tour.note("mqtt", "prompt", {key: None for key in ("text", "author") if prompt[key] == command})
        await obeyed(command, lambda key=prompt["id"]: channel.prompt(key)["state"] != "held", id=prompt["id"])


async def test_what_a_released_manual_shows_still_works(tmp_path, clips):
    with broker(tmp_path) as mosquitto:
        settings = f"""{PICTURE}
            [review]
            approval = true
            [prompts]
            approval = true
            [sound]
            music_dir = "{clips}"
            [mqtt]
            url = "mqtt://127.0.0.1:{mosquitto.port}"
            commands = true
            [[push]]
            name = "nowhere"
            url = "rtmp://127.0.0.1:{free_port()}/live"
        """
        settings += rehearsal(frames=243) + generator("vllm-omni", url=f"http://127.0.0.1:{free_port()}")
        async with bot(mosquitto.port) as client:
            with Channel(tmp_path, settings) as channel:
                await whep(tour := Tour(channel))
                await commands(tour, client)
                await until(lambda: client.events("generator_down") and client.events("generator_up"))
                tour.look()
            await until(lambda: "offline" in client.heard("online"))
    tour.note("mqtt", "online", dict.fromkeys(client.heard("online")))
    tour.note("mqtt", "status", json.loads(client.heard("status")[0]))
    tour.note("mqtt", "event", {json.loads(event)["event"]: None for event in client.heard("event")})
    for release in RELEASES:
        assert unannounced(shown(release, "viewer", "admin", "metrics", "mqtt", live=True) - tour.seen, release) == []
