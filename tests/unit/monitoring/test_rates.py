"""Retry storms and long waits."""

import pytest

from streamd.core.events import AttemptFailed, JobDelivered, PromptOnAir
from streamd.monitoring.alerts.rates import Rates
from streamd.system.clock import Clock


def kinds(events, now=1):
    rates = Rates(Clock(lambda: 0))
    for event in events:
        rates.on_event(event)
    return [problem.kind for problem in rates.problems_to_alert(now)]


@pytest.mark.parametrize(
    ("retries", "clips", "now", "storm"), [(10, 39, 1, 1), (9, 0, 1, 0), (10, 40, 1, 0), (10, 0, 601, 0)]
)
def test_ten_retries_in_ten_minutes_are_a_storm_unless_most_jobs_work(retries, clips, now, storm):
    events = [AttemptFailed("gpu", None, True)] * retries + [JobDelivered("gpu", 5)] * clips
    assert kinds(events, now) == ["retry_storm"] * storm


@pytest.mark.parametrize(("job_seconds", "expected"), [(5, ["latency_high"]), (90, [])])
def test_a_wait_is_judged_against_the_generators_own_speed(job_seconds, expected):
    assert kinds([JobDelivered("gpu", job_seconds), PromptOnAir(None, 200, {})]) == expected
