"""Warnings and incidents, on the simulated clock."""

import re

import pytest

from streamd.core.clips import Clip
from tests.support.simulation import HANG, REFUSAL, Simulation, dying, policy, steady

CLIP = 124 / 24


def alerts(simulation):
    return [alert.name for alert in simulation.alerts]


@pytest.mark.slow
@pytest.mark.parametrize("death", [HANG, REFUSAL])
@pytest.mark.parametrize("share", [0.01, 0.24, 0.95])
@pytest.mark.sampled(1)
def test_an_outage_is_one_incident_with_an_end(share, death):
    simulation = Simulation([dying(share, death, 3000, 8000)], share=share, alarms=True)
    assert alerts(simulation.run(3000)) == []
    assert [name for name in alerts(simulation.run(12_000)) if name != "warning"] == [
        "incident_started",
        "incident_ended",
    ]


def test_the_warning_comes_with_time_to_act_and_says_why():
    simulation = Simulation([dying(2, HANG, 600, 700)], alarms=True).run(600)
    while not simulation.alerts:
        simulation.run(1)
    assert simulation.buffer.lead_seconds > 12
    assert "A job on gpu is overdue" in simulation.alerts[0].cause
    assert alerts(simulation.run(1200)) == ["warning", "incident_started", "incident_ended"]


@pytest.mark.slow
@pytest.mark.parametrize("supply", [0.5, 0.995])
@pytest.mark.sampled(1)
def test_a_flapping_channel_is_one_incident(supply):
    simulation = Simulation([steady("gpu", CLIP / supply)], alarms=True).run(7200)
    assert simulation.director.underruns > 3
    assert [name for name in alerts(simulation) if name != "warning"] == ["incident_started"]


def test_the_first_page_of_a_slow_server_says_why_before_supply_is_measured():
    (page,) = Simulation([steady("gpu", 85)], 10, alarms=True).run(100).alerts
    assert page.cause == "The first job on gpu took 85 s for 5 s of footage."
    assert "expected_fresh_share" not in page.action  # A cold job is no sample.


def test_a_first_job_that_hangs_behind_a_stored_buffer_gives_a_warning():
    simulation = Simulation([dying(1, HANG, -1)], 60, alarms=True)
    simulation.core.clips.add(Clip("stored", "", 60 * 24, 24, 1, "gpu"))
    (warning,) = simulation.run(40).alerts
    assert (warning.name, warning.cause[:20]) == ("warning", "A job on gpu has run")


def test_declaring_the_share_ends_the_incident_and_the_verdict_says_when():
    simulation = Simulation([steady("gpu", 21.7)], alarms=True).run(300)
    simulation.change_policy(policy(expected_fresh_share=0.24))
    verdict = simulation.run(200).core.health.verdict(simulation.now)
    assert re.fullmatch(r"Nothing. The incident ends after another (99|100) s without trouble.", verdict.action)
    assert alerts(simulation.run(102)) == ["incident_started", "incident_ended"]


@pytest.mark.slow
def test_a_pool_whose_clips_all_arrive_together_pages_nobody():
    pool = [steady(f"gpu-{n}", 518) for n in range(20)]
    assert alerts(Simulation(pool, share=0.2, alarms=True).run(7200)) == []


def test_a_first_clip_that_never_comes_pages_unless_no_fresh_footage_is_expected():
    simulation = Simulation([dying(1, REFUSAL, -1)], alarms=True)
    assert alerts(simulation.run(1790)) == []
    assert alerts(simulation.run(20)) == ["incident_started"]
    assert simulation.alarms.incident.kind == "no_first_clip"
    assert alerts(Simulation([dying(1, REFUSAL, 100)], share=0, alarms=True).run(3600)) == []
