"""Nothing that a release has offered may go: routes and their fields, MQTT, the webhook and metrics."""

import pytest

from tests.support.surface import RELEASES, observed, released


@pytest.mark.timeout(300)
async def test_every_released_route_field_topic_event_and_metric_is_still_there(tmp_path):
    expected = {line for release in RELEASES for line in released(release, needs_a_channel=True)}
    assert {line.split()[0] for line in expected} == {"route", "mqtt", "webhook", "metric"}
    assert sorted(expected - await observed(tmp_path)) == []
