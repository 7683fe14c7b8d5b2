"""The automatic target, on the simulated clock."""

from random import Random

import pytest

from streamd.core.forecast.target import BufferTarget
from tests.support import weeks
from tests.support.simulation import FOREVER, Simulation, model, policy, steady


@pytest.mark.slow
def test_the_automatic_target_follows_the_slow_jobs_within_its_bounds_and_says_why():
    def outcome_of(job, now):
        return (25 if 8000 < now < 8006 else FOREVER if 20_000 < now < 21_000 else 2.5), None

    simulation = Simulation([model("gpu", outcome_of)], None)
    auto = simulation.auto_target
    assert (simulation.run(600).core.target.seconds, "to start with" in auto.reason) == (30, True)
    assert simulation.run(7000).core.target.seconds < 10
    learnt = simulation.run(2000).core.target.seconds
    assert 25 < learnt < 50
    assert f"{learnt} s covers that" in auto.reason
    assert simulation.run(15_000).core.target.seconds == learnt, "an outage is no reason to hold more"
    simulation.change_policy(policy(None, target_bounds=(5, 20)))
    assert (auto.seconds, auto.reason.endswith("max_target_seconds is 20")) == (20, True)


@pytest.mark.slow
@pytest.mark.parametrize("until", [8000, pytest.param(30_000, marks=pytest.mark.long)])
def test_cancelling_for_prompts_does_not_drive_the_automatic_target_up(until):
    simulation, random = Simulation([steady("gpu", 8.7, 243)], None, prepare_seconds=0.4), Random(1)
    while simulation.now < until:
        simulation.run(random.expovariate(1 / 60)).ask()
    assert simulation.scheduler.generators["gpu"].cancelled
    assert simulation.core.target.seconds < 45


@pytest.mark.slow
@pytest.mark.parametrize("days", [0.1, pytest.param(1, marks=pytest.mark.long)])
def test_over_a_heavy_tailed_day_the_automatic_target_is_near_the_best_fixed_one(days):
    """`make bench ARGS=auto` runs whole weeks, in all four conditions."""
    underruns, lead = weeks.outcome(weeks.heavy_tailed, None, days=days)
    _, (fewest, best_lead) = weeks.best_fixed(weeks.heavy_tailed, days=days, targets=(40, 56, 80))
    assert underruns <= fewest + 1
    assert lead <= 2 * best_lead


def test_a_restart_keeps_what_the_automatic_target_has_learnt_and_is_no_hour_measured():
    for stored, target in ([], 30), ([0], 30), ([10, 0], 16):
        (auto := BufferTarget(lambda: policy(None), print)).restore(stored)
        assert (auto.seconds, len(auto.deepest_by_hour)) == (target, max(1, len(stored)))
