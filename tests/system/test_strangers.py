"""A channel with no setting but its address, behind the shipped nginx, with strangers in Chromium and beside it."""

import http.client
import json
import ssl

import pytest

from tests.conftest import require
from tests.support.browser import Viewer
from tests.support.channel import AS_SHIPPED, PICTURE, Channel, rehearsal
from tests.support.programs import NGINX, Nginx

pytestmark = pytest.mark.usefixtures("isolated")


def send(nginx, address, text):
    trust = ssl.create_default_context(cafile=nginx.cert)
    connection = http.client.HTTPSConnection(
        nginx.url.removeprefix("https://"), source_address=(address, 0), context=trust
    )
    connection.request("POST", "/api/prompts", json.dumps({"text": text}), {"Content-Type": "application/json"})
    with connection.getresponse() as answer:
        status, body = answer.status, json.load(answer)
    connection.close()
    return status, body.get("id")


def test_strangers_are_told_apart_and_their_words_wait_for_approval(tmp_path, browser):
    require(NGINX, "nginx")
    settings = PICTURE + 'url = "https://channel.example.org"\n' + AS_SHIPPED + rehearsal()
    with (
        Channel(tmp_path, settings) as channel,
        Nginx(tmp_path, channel.url) as nginx,
        Viewer(browser, f"{nginx.url}/?transport=hls", ignore_https_errors=True) as viewer,
    ):
        viewer.watch(12)
        (accepted, troll), (again, _) = (send(nginx, "127.0.0.2", text) for text in ("A weasel", "Two weasels"))
        assert (accepted, again, send(nginx, "127.0.0.3", "\ufdfa" * 300)[0]) == (202, 429, 422)
        channel.command("prompt", "--ban", troll)
        assert (send(nginx, "127.0.0.2", "A stoat")[0], send(nginx, "127.0.0.3", "A fox")[0]) == (403, 202)

        viewer.page.fill("#idea", "A heron")
        viewer.page.keyboard.press("Enter")
        viewer.wait_for_text("mine .detail", "approval")
        (heron,) = (each["id"] for each in channel.admin("GET", "/api/prompts")["prompts"] if each["text"] == "A heron")
        assert not any(word in str(channel.public()) for word in ("weasel", "A fox", "A heron"))
        assert "prompts.approval = false" in channel.log
        channel.command("prompt", "--approve", heron)
        viewer.wait_for_text("title", "A heron")
