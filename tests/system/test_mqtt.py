"""MQTT, against mosquitto."""

import json
import signal
import ssl
import subprocess

import pytest

from tests.support.channel import SMALL, STUCK, Channel, rehearsal
from tests.support.hls import Recorder
from tests.support.mqtt import bot, broker
from tests.support.programs import certificate
from tests.support.waiting import until


async def test_prompts_come_in_events_go_out_and_retained_messages_and_commands_are_ignored(tmp_path):
    with broker(tmp_path) as mosquitto:
        async with bot(mosquitto.port) as client:
            await client.publish("streamd/prompt", "An old one", qos=1, retain=True)
            settings = SMALL + f'[buffer]\ntarget_seconds = 1\n[mqtt]\nurl = "mqtt://127.0.0.1:{mosquitto.port}"\n'
            with Channel(tmp_path, settings + rehearsal(job_seconds=0.1)) as channel:
                await until(lambda: client.heard("online") == ["online"])
                await client.publish("streamd/command", '{"command": "prompt", "text": "Not enabled"}', qos=1)
                messages = [
                    "Plain words",
                    '{"text": "A fox", "author": "Ann"}',
                    '{"text": "More", "author": "ann"}',
                    "{broken",
                    b"\xff",
                ]
                for message in messages:
                    await client.publish("streamd/prompt", message, qos=1)
                await until(lambda: any(event["state"] == "aired" for event in client.events("prompt")))

                states = [event["state"] for event in client.events("prompt") if event["text"] == "Plain words"]
                assert states == ["queued", "generating", "ready", "airing", "aired"]
                assert {(e["text"], e["author"]) for e in client.events("prompt")} == {
                    ("Plain words", None),
                    ("A fox", "Ann"),
                }
                assert [event["reason"][:12] for event in client.events("refused")] == [
                    "this channel",
                    *["the message "] * 2,
                ]
                assert "Plain words" in [event["title"] for event in client.events("clip_aired")]

                channel.stop(signal.SIGKILL)
                await until(lambda: client.heard("online") == ["online", "offline"])
        async with bot(mosquitto.port) as late:
            await until(lambda: late.heard("online") == ["offline"] and late.heard("status"))
            assert json.loads(late.heard("status")[0])["target_seconds"] == 1


async def test_tls_credentials_commands_and_underruns(tmp_path):
    cert, key = certificate(tmp_path)
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "users", "me", "pa55word"], check=True)  # noqa: ASYNC221
    with broker(tmp_path, f"password_file users\ncertfile {cert}\nkeyfile {key}") as mosquitto:
        settings = SMALL + "[prompts]\napproval = true\n" + rehearsal(job_seconds=6)
        settings += f'[mqtt]\nurl = "mqtts://127.0.0.1:{mosquitto.port}"\nca_file = "{cert}"\ncommands = true\n'
        settings += 'username = "me"\npassword_env = "PASSWORD"\n'
        trust = ssl.create_default_context(cafile=cert)
        async with bot(mosquitto.port, username="me", password="pa55word", tls_context=trust) as client:
            await client.publish("streamd/command", '{"command": "prompt", "text": "Retained"}', qos=1, retain=True)
            with Channel(tmp_path, settings, environment={"PASSWORD": "pa55word"}) as channel:
                await until(lambda: client.heard("online"))
                await client.publish(
                    "streamd/command", json.dumps({"command": "approve", "id": channel.ask("A fox")}), qos=1
                )
                await until(lambda: client.events("underrun") and client.events("recovery"), 60)
                assert {event["text"] for event in client.events("prompt")} == {"A fox"}
                assert "pa55word" not in f"{channel.log}{client.heard('status')}"
            await until(lambda: client.heard("online") == ["online", "offline"])
        with Channel(tmp_path, settings, environment={"PASSWORD": "wrong"}) as channel:
            assert "Not authorized" in channel.wait(lambda status: status["problems"])["problems"][0]


async def test_a_command_takes_a_clip_off_air_and_a_test_alert_comes_out(tmp_path):
    with broker(tmp_path) as mosquitto:
        settings = SMALL + f'[mqtt]\nurl = "mqtt://127.0.0.1:{mosquitto.port}"\ncommands = true\n' + rehearsal()
        async with bot(mosquitto.port) as client:
            with Channel(tmp_path, settings) as channel:
                clip = (await until(lambda: client.events("clip_aired")))[0]["clip"]
                await client.publish("streamd/command", json.dumps({"command": "withhold", "id": clip}), qos=1)
                await until(lambda: channel.clips()[clip]["withheld"])
                assert "MQTT: ok" in channel.command("alert", "--test")
                await until(lambda: client.events("test"))


@pytest.mark.timeout(240)
async def test_a_missing_or_stalled_broker_never_touches_playout_and_is_found_again(tmp_path):
    mosquitto = broker(tmp_path)
    settings = SMALL + f'[mqtt]\nurl = "mqtt://127.0.0.1:{mosquitto.port}"\n' + rehearsal(failure_rate=1)
    with Channel(tmp_path, settings) as channel, Recorder(channel, tmp_path / "air.mp4") as recorder:
        channel.wait(lambda status: status["mqtt_up"] is False)
        with mosquitto:
            channel.wait(lambda status: status["mqtt_up"])
            mosquitto.process.suspend()
            channel.wait(lambda status: status["mqtt_up"] is False)
            assert channel.metrics()["mqtt_up"] == 0
            mosquitto.process.resume()
            async with bot(mosquitto.port) as client:
                await until(lambda: channel.status()["mqtt_up"], 60)
                await client.publish("streamd/prompt", "A fox", qos=1)
                await until(lambda: client.events("prompt"))
    recorder.check_unbroken()
    assert channel.process.returncode == 0


async def test_the_broker_keeps_what_comes_while_it_is_away_but_a_bare_skip_is_not_obeyed_late(tmp_path):
    with broker(tmp_path) as mosquitto:
        settings = SMALL + f'[mqtt]\nurl = "mqtt://127.0.0.1:{mosquitto.port}"\ncommands = true\n' + STUCK
        async with bot(mosquitto.port) as client:
            with Channel(tmp_path, settings):
                await until(lambda: client.heard("online"))
            await client.publish("streamd/command", '{"command": "skip"}', qos=1)
            await client.publish("streamd/prompt", "While away", qos=1)
            with Channel(tmp_path, settings):
                await until(lambda: client.events("prompt"))
    assert client.events("prompt")[0]["text"] == "While away"
    assert ["while streamd was away" in event["reason"] for event in client.events("refused")] == [True]
