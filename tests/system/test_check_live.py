"""`streamd check --live`, against a broker, an RTMP server and mocks of the rest."""

import json
import re
import subprocess
import sys
import time

import pytest
from aiohttp import web

from tests.support.background import BackgroundLoop
from tests.support.channel import generator
from tests.support.chat import YOUTUBE_KEY as KEY
from tests.support.chat import Twitch, YouTube
from tests.support.mqtt import broker
from tests.support.ports import free_port
from tests.support.programs import MediaMtx
from tests.support.receiver import receiver
from tests.support.servers import SERVERS, keys_for
from tests.support.standin import Server

TRIED = 14


def check(directory, settings, key):
    (directory / "key").write_text(key)
    (directory / "streamd.toml").write_text(settings)
    command = [sys.executable, "-m", "streamd", "check", "--live"]
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert "s3cret" not in done.stdout + done.stderr
    lines = re.findall(r"^(ok|FAILED|not tried) +(.+?): (.*)", done.stdout, re.M)
    assert lines, done.stderr
    return done.returncode, {subject: (verdict, words) for verdict, subject, words in lines}


def everything(directory, urls, hook, irc, mqtt_port, rtmp):
    text = "".join(generator(**keys_for(kind, urls[kind], directory)) for kind in SERVERS)
    text += generator("vllm-omni", url=urls["omni"], api_key_file="key") + "[budget]\nper_day = 9\n"
    for table in ("prompts.moderation", "prompts.expansion", "review"):
        text += f'[{table}]\nurl = "{urls["openai"]}"\napi_key_file = "key"\n'
    (directory / "urls").write_text(f"{hook.replace('http', 'json')} page={hook.replace('http', 'json')}")
    text += f'[alerts]\nwebhook_url = "{hook}"\nheartbeat_url = "{hook}"\nnotify_file = "urls"\n'
    text += f'[mqtt]\nurl = "mqtt://127.0.0.1:{mqtt_port}"\n[[push]]\nname = "out"\nurl = "{rtmp}/live/s3cret"\n'
    text += f'[[chat]]\nkind = "twitch"\nchannel = "slowlakes"\nurl = "irc://127.0.0.1:{irc}"\n'
    text += f'[[chat]]\nkind = "youtube"\nvideo = "abcdefghijk"\nurl = "{urls["youtube"]}/youtube/v3"\n'
    return text + 'api_key_file = "key"\n'


def openai(bodies):
    async def answer(request):
        bodies.append(await request.json())
        return web.json_response({}, status=400 if request.headers["Authorization"] == f"Bearer {KEY}" else 401)

    app = web.Application()
    app.add_routes([web.post("/v1/moderations", answer), web.post("/v1/chat/completions", answer)])
    return app


@pytest.mark.usefixtures("mediamtx")
def test_each_thing_gets_a_line_and_nothing_is_made_billed_paged_or_published(tmp_path):
    servers, omni, asked = {kind: server() for kind, server in SERVERS.items()}, Server(api_key=KEY), []
    with BackgroundLoop() as loop, receiver() as (hook, heard), broker(tmp_path) as mqtt, MediaMtx(tmp_path) as rtmp:
        urls = {kind: loop.serve(server.app()) for kind, server in (servers | {"omni": omni}).items()}
        urls |= {"openai": loop.serve(openai(asked)), "youtube": loop.serve(YouTube(time.time).app())}
        settings = everything(tmp_path, urls, hook, loop.run(Twitch().start()).port, mqtt.port, rtmp.rtmp)
        status, lines = check(tmp_path, settings, KEY)
        assert {subject for subject, (verdict, _) in lines.items() if verdict != "ok"} == {"alerts to json 2"}
        assert (status, len(lines), lines["alerts to json 2"][0]) == (0, TRIED + 1, "not tried")
        assert ["This is a test alert." in json.dumps(each) for each in heard] == [True, True]
        assert (asked, [server.jobs for server in (*servers.values(), omni)]) == ([{}] * 3, [{}] * 4)
        assert "is publishing" not in rtmp.log

        (tmp_path / "fal-key").write_text("wrong-s3cret")
        status, lines = check(tmp_path, settings, "wrong-s3cret")
        refused = {subject for subject, (verdict, words) in lines.items() if verdict == "FAILED" and "key" in words}
        keyed = {
            "generator fal",
            "generator vllm-omni",
            "moderation",
            "expansion",
            "review",
            "chat youtube/abcdefghijk",
        }
        assert (status, refused) == (1, keyed)


def test_each_thing_that_is_away_fails(tmp_path):
    url = f"http://127.0.0.1:{(port := free_port())}"
    urls = dict.fromkeys([*SERVERS, "omni", "openai", "youtube"], url)
    status, lines = check(tmp_path, everything(tmp_path, urls, f"{url}/s3cret", port, port, f"rtmp{url[4:]}"), KEY)
    assert (status, sum(verdict == "FAILED" for verdict, _ in lines.values())) == (1, TRIED)


def test_another_kind_of_server_at_the_address_fails_and_a_text_message_is_not_sent(tmp_path):
    (tmp_path / "urls").write_text(f"twilio://AC{'a' * 32}:s3cret@15550100001/15550100002 pagerduty://s3cret@key")
    with BackgroundLoop() as loop:
        url = loop.serve(web.Application())
        settings = generator("vllm-omni", url=url) + generator("sglang", url=url) + '[alerts]\nnotify_file = "urls"\n'
        settings += f'[prompts.moderation]\nurl = "{url}"\n[[push]]\nname = "out"\nurl = "rtmp{url[4:]}/live"\n'
        settings += '[[push]]\nname = "typo"\nurl = "rtmp://a..b/live"\n'
        _, lines = check(tmp_path, settings, KEY)
    assert [verdict for verdict, _ in lines.values()] == [
        "FAILED",
        "FAILED",
        "FAILED",
        "not tried",
        "not tried",
        "FAILED",
        "FAILED",
    ]
