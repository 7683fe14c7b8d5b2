"""The process that hands one alert to Apprise. Apprise's own log can quote an address, so none of it is let out."""

import logging
import os
import re

import apprise
from apprise.plugins.pagerduty import NotifyPagerDuty, PagerDutyAction

from streamd.monitoring.alerts.apprise_route import Message
from streamd.monitoring.alerts.outbox import Answer
from streamd.system.connection import BlockingConnection

NICENESS = 5
UNKNOWN_URL = "Apprise cannot use this URL; compare it with the service's page in Apprise's manual"
_TYPES = {
    "page": apprise.NotifyType.FAILURE,
    "ticket": apprise.NotifyType.WARNING,
    "resolved": apprise.NotifyType.SUCCESS,
}
_PAGERS = ("PagerDuty", "PagerTree", "Opsgenie", "Jira", "Splunk", "Spike", "SIGNL4")
_HTTP_STATUS = re.compile(r"\berror[=: ]+([345]\d\d)\b", re.IGNORECASE)


def service_for(url: str) -> apprise.NotifyBase | None:
    """Blocks."""
    logger = logging.getLogger(apprise.LOGGER_NAME)
    logger.propagate, logger.handlers = False, [logging.NullHandler()]
    asset = apprise.AppriseAsset(app_id="streamd", app_desc="streamd", async_mode=False, http_redirects=False)
    return apprise.Apprise.instantiate(url, asset=asset)


def rings_or_costs(url: str) -> bool:
    """Blocks. Whether it is a pager service, or goes to a phone number, for which each message is charged."""
    service = service_for(url)
    is_a_pager = type(service).__name__.removeprefix("Notify") in _PAGERS
    return is_a_pager or any("phone" in token for token in getattr(service, "template_tokens", ()))


def deliver(url: str, message: Message | None) -> Answer:
    """Blocks. Without a message, it only checks the URL."""
    if not (service := service_for(url)):
        return Answer(UNKNOWN_URL)
    if not message:
        return Answer()
    if isinstance(service, NotifyPagerDuty):
        # So that the end of an incident resolves it there, and opens no second one.
        service.action, service.dedup = PagerDutyAction.MAP, service.dedup or message.key
    kind = _TYPES.get(message.severity, apprise.NotifyType.INFO)
    result = apprise.Apprise(service).notify(message.text, message.title, kind, body_format=apprise.NotifyFormat.TEXT)
    if result:
        return Answer()
    if status := _HTTP_STATUS.search(" ".join(entry.message for entry in result.logs())):
        return Answer.of_status(int(status[1]))
    return Answer("it cannot be reached, or did not take the message", may_pass=True)


def main() -> None:
    connection = BlockingConnection()
    os.nice(NICENESS)
    connection.send(deliver(*connection.receive()))


if __name__ == "__main__":
    main()
