"""What Apprise sends to the services whose addresses are fixed. Its requests are turned to a local receiver."""

import asyncio
import json
from urllib.parse import urlsplit

import pytest
import requests

from streamd.core.events import AlertRaised
from streamd.core.values.alerts import Alert, AlertName
from streamd.monitoring.alerts.apprise_process import deliver
from streamd.monitoring.alerts.apprise_route import AppriseRoute
from streamd.monitoring.alerts.routes import AlertRoutes
from streamd.settings.notify_list import NotifyUrl
from streamd.system.clock import Clock
from tests.support.receiver import receiver
from tests.support.waiting import until

DISCORD, SLACK = "discord://1234567890/s3cret", "slack://T1JJ3T3L2/A1BRTD4JD/s3cretTIiajkdnlazkcOXrIdevi7F"
PAGERDUTY = "pagerduty://s3cret@key"
RUDE = "It said: @everyone <@&1> <!channel> <#C1> [here](there)"
STARTED, ENDED = Alert(AlertName.INCIDENT_STARTED, "Empty.", RUDE), Alert(AlertName.INCIDENT_ENDED, "It is over.")


@pytest.fixture
def sent(monkeypatch):
    """Gives the bodies that a route at that URL sends for the alerts, and the route's status."""

    async def in_this_process(route, message):
        return await asyncio.to_thread(deliver, route._url, message)

    async def sent(url, *alerts, least="ticket", answers=()):
        with receiver(*answers) as (local, bodies):
            send = requests.Session.send

            def locally(session, request, **options):
                request.url = local + urlsplit(request.url).path
                return send(session, request, **options | {"proxies": {}})

            monkeypatch.setattr(requests.Session, "send", locally)
            routes = AlertRoutes(None, [NotifyUrl("chat", least, url)], "tv", Clock(), id)
            for alert in alerts:
                routes.on_event(AlertRaised(alert))
            running = asyncio.create_task(routes.run())
            await until(lambda: not routes.status(0)["alerts"]["routes"][0]["unsent"])
            running.cancel()
        return bodies, routes.status(0)["alerts"]["routes"][0]

    monkeypatch.setattr(AppriseRoute, "_ask", in_this_process)
    return sent


@pytest.mark.slow
@pytest.mark.parametrize("url", [DISCORD, f"{DISCORD}?format=markdown", SLACK, f"{SLACK}?blocks=yes"])
async def test_what_a_server_said_mentions_nobody_and_hides_no_link(sent, url):
    (body,), _ = await sent(url, STARTED)
    text = json.dumps(body, ensure_ascii=False)
    assert ("everyone" in text, [mark for mark in ("@everyone", "<@", "<!", "<#", "](") if mark in text]) == (True, [])


async def test_the_end_of_an_incident_resolves_it_in_pagerduty_after_a_retry_and_in_order(sent):
    (start, end), _ = await sent(PAGERDUTY, STARTED, ENDED, answers=[503])
    assert (start["event_action"], start["payload"]["severity"]) == ("trigger", "critical")
    assert (end["event_action"], end["dedup_key"]) == ("resolve", start["dedup_key"])


async def test_a_route_for_pages_gets_neither_a_ticket_nor_its_end(sent):
    names = AlertName.PROBLEM_STARTED, AlertName.PROBLEM_ENDED
    alerts = [
        Alert(name, "Hm.", subject=f"urgent {urgent}", urgent=urgent) for name in names for urgent in (False, True)
    ]
    bodies, _ = await sent(PAGERDUTY, Alert(AlertName.WARNING, "Soon."), *alerts, least="page")
    assert [body["dedup_key"] for body in bodies] == ["streamd/tv/urgent True"] * 2


@pytest.mark.parametrize("url", [DISCORD, SLACK, PAGERDUTY])
async def test_a_refusal_is_reported_by_its_status_alone_and_not_tried_again(sent, url, caplog):
    bodies, route = await sent(url, STARTED, answers=[404])
    assert (bodies, route["problem"], "s3cret" in caplog.text) == ([], "it answered HTTP 404", False)
