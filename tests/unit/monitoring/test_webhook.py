"""The body, as Discord's Execute Webhook wants it."""

import asyncio

import pytest

from streamd.core.events import AlertRaised
from streamd.core.values.alerts import Alert, AlertName
from streamd.monitoring.alerts.routes import AlertRoutes
from streamd.system.clock import Clock
from tests.support.receiver import receiver
from tests.support.waiting import until


async def posted(cause=None, unsent=()):
    with receiver() as (url, bodies):
        webhook = AlertRoutes(url, (), "tv", Clock(), id)
        webhook.restore(unsent)
        if cause:
            webhook.on_event(AlertRaised(Alert(AlertName.INCIDENT_STARTED, "On the slate.", cause)))
        running = asyncio.create_task(webhook.run())
        await until(lambda: bodies)
        running.cancel()
    return bodies[0]


async def test_content_is_the_plain_text_and_pings_nobody():
    body = await posted("It said: @everyone <@&1> &lt; [here](there)")
    assert body["content"] == "tv: On the slate. It said: @everyone <@&1> &lt; [here] (there)"
    assert body["allowed_mentions"] == {"parse": []}


@pytest.mark.parametrize("cause", ["x" * 1983, "😀" * 1500, "](" * 900], ids=["letters", "emoji", "links"])
async def test_only_content_is_cut_to_2000_characters(cause):
    body = await posted(cause)
    assert len(body["content"].encode("utf-16-le")) // 2 in (1999, 2000)
    assert (body["content"][-1], body["cause"], body["text"]) == ("…", cause, f"tv: On the slate. {cause}")


async def test_an_alert_that_was_stored_without_content_is_sent_with_it():
    assert (await posted(unsent=[{"event": "warning", "text": "tv: a &lt; b"}]))["content"] == "tv: a < b"


async def test_text_mentions_nobody_in_mattermost():
    assert "@channel" not in (await posted("It said: @channel"))["text"]
