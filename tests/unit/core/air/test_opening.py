"""`open_after_seconds`, on the simulated clock."""

from dataclasses import replace

import pytest

from streamd.core.clips import AirKind
from tests.support.simulation import REFUSAL, Simulation, dying, steady


def opening(generator, seconds=120):
    return Simulation([generator], 30, share=None, alarms=True, changes={"open_after_seconds": seconds})


@pytest.mark.slow
@pytest.mark.parametrize("job_seconds", [2.5, 20, 518])
@pytest.mark.sampled(1)
def test_it_stays_on_the_slate_until_it_has_that_much_though_the_target_is_less(job_seconds):
    simulation = opening(steady("gpu", job_seconds))
    simulation.run_until(lambda: simulation.core.director.on_air.kind is not AirKind.SLATE)
    assert (len(simulation.made), simulation.core.director.underruns, simulation.alerts) == (24, 0, [])


def test_viewers_and_the_operator_are_told_how_far_it_is():
    simulation = opening(steady("gpu", 20)).run(205)
    progress, status = simulation.core.opening.progress, simulation.status()
    assert simulation.core.coming.next_fresh(simulation.core.health.view(simulation.now)).state == "opening"
    assert (progress.ready_seconds, progress.needed_seconds) == (51.7, 120)
    assert status["verdict"]["summary"] == "The channel opens at 120 s of footage, and has 52 s."


def test_a_requested_clip_airs_meanwhile_and_the_slate_after_it_is_no_underrun():
    simulation = opening(steady("gpu", 20)).run(50)
    prompt = simulation.ask()
    simulation.run(100)
    assert (prompt.state, simulation.core.director.on_air.kind, simulation.core.director.underruns) == (
        "aired",
        "slate",
        0,
    )


def test_a_generator_that_stops_before_the_opening_pages():
    (page,) = opening(dying(0.25, REFUSAL, 100)).run(2000).alerts
    assert page.name == "incident_started"


def test_it_never_closes_again():
    simulation = opening(steady("gpu", 20)).run(1000)
    simulation.change_policy(replace(simulation.policy, open_after_seconds=10_000))
    assert simulation.run(10).core.director.on_air.kind is not AirKind.SLATE
