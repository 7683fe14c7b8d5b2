"""Idling, on the simulated clock."""

import pytest

from streamd.core.clips import AirKind
from tests.support.simulation import REFUSAL, Simulation, dying, hardware, steady

IDLING = {"idle_after_seconds": 600}


def watched(simulation, seconds):
    for _ in range(seconds // 5):
        simulation.run(5).core.idling.wake()
    return simulation


@pytest.fixture(params=[(20, 0.25), (2.5, 1)], ids=["supply 0.25", "supply 2"])
def idle(request):
    """A channel whose viewers left 15 minutes ago."""
    seconds, share = request.param
    simulation = Simulation([hardware(seconds, failure_rate=0)], 60, share=share, alarms=True, changes=IDLING)
    return watched(simulation, 3000).run(900)


@pytest.mark.slow
@pytest.mark.sampled(1)
def test_it_makes_no_clip_beyond_the_reserve_and_keeps_that(idle):
    made, lead = len(idle.made), idle.core.buffer.lead_seconds
    assert (len(idle.run(7200).made), idle.core.buffer.lead_seconds) == (made, lead)
    assert 60 <= lead < 80


@pytest.mark.slow
@pytest.mark.sampled(1)
def test_it_airs_reruns_with_no_underrun_and_pages_nobody(idle):
    underruns = idle.core.director.underruns
    assert {slot.kind for slot in idle.run(7200).slots[-7000:]} == {AirKind.RERUN}
    assert (idle.core.director.underruns, idle.alerts, idle.status()["verdict"]["level"]) == (underruns, [], "ok")


@pytest.mark.slow
@pytest.mark.sampled(1)
def test_the_fresh_share_stays_honest(idle):
    assert idle.run(3700).status()["fresh_share"] == 0


@pytest.mark.slow
@pytest.mark.sampled(1)
def test_it_reports_the_gpu_time_that_a_watched_channel_would_have_used(idle):
    before, job_seconds = idle.status()["idle"]["gpu_seconds_saved"], idle.scheduler.generators["gpu"].times.job_seconds
    saved = idle.run(1000).status()["idle"]["gpu_seconds_saved"] - before
    assert saved == pytest.approx(1000 * min(1, job_seconds / (124 / 24)), rel=0.05)


@pytest.mark.slow
@pytest.mark.sampled(1)
def test_a_viewer_who_arrives_gets_fresh_footage_after_the_scene_on_air(idle):
    idle.core.idling.wake()
    assert AirKind.FRESH in {slot.kind for slot in idle.run(6).slots[-7:]}
    made = len(idle.made)
    assert (len(watched(idle, 300).made) > made + 10, idle.alerts) == (True, [])


@pytest.mark.sampled(1)
def test_a_prompt_wakes_it(idle):
    idle.ask()
    assert idle.status()["idle"]["active"] is False


def test_a_generator_that_dies_meanwhile_pages_only_once_somebody_watches():
    simulation = Simulation(
        [dying(0.25, REFUSAL, 500)], 60, share=0.25, alarms=True, changes={"idle_after_seconds": 400}
    )
    assert simulation.run(7200).alerts == []
    assert "incident_started" in [alert.name for alert in watched(simulation, 600).alerts]


def test_it_never_idles_unless_asked():
    assert Simulation([steady("gpu", 2)]).run(7200).status()["idle"] is None


@pytest.mark.slow
def test_an_incident_does_not_end_because_the_viewers_have_left():
    simulation = Simulation([hardware(20, hangs=(1500, 5000))], 60, share=0.25, alarms=True, changes=IDLING)
    assert watched(simulation, 2400).run(2500).alerts[-1].name == "incident_started"
    assert simulation.run(4000).alerts[-1].name == "incident_ended"


def test_with_no_reruns_it_rests_on_the_slate():
    simulation = Simulation([hardware(20)], 60, share=0.25, changes=IDLING | {"rerun_bytes": 0}).run(1200)
    before = len(simulation.made), simulation.core.director.underruns
    assert (len(simulation.run(3600).made), simulation.core.director.underruns) == before
