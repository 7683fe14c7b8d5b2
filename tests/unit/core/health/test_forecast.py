"""Supply, the time until empty, and the advice, on the simulated clock."""

import math

import pytest

from streamd.core.events import Underrun
from streamd.core.values.failures import FailureReason
from tests.support.simulation import FOREVER, Simulation, model, steady

CLIP = 124 / 24


def verdict(simulation):
    return simulation.core.health.verdict(simulation.now)


def changing(at, before, after, name="gpu"):
    return model(name, lambda job, now: before if now < at else after)


def test_supply_is_unknown_until_a_warm_job_and_then_leaves_the_cold_one_out():
    simulation = Simulation([changing(1, (700, None), (2.5, None))])
    assert simulation.run(701).forecast.supply is None
    assert (simulation.run(10).forecast.supply, simulation.forecast.empty_in) == (pytest.approx(CLIP / 2.5), math.inf)


def test_failed_jobs_count_against_supply():
    simulation = Simulation(
        [model("gpu", lambda job, now: (10, None if job.order.failures else FailureReason.SERVER_ERROR))]
    )
    assert simulation.run(3000).forecast.supply == pytest.approx(CLIP / 20, rel=0.05)


def test_a_hung_job_lowers_the_forecast_long_before_its_deadline_and_the_retry_does_not_raise_it():
    simulation = Simulation([changing(600, (2.5, None), (FOREVER, None))], 120).run(604)
    supplies = [simulation.run(5).forecast.supply for _ in range(3)]
    assert not simulation.scheduler.generators["gpu"].failures
    assert simulation.forecast.empty_in < 2 * simulation.buffer.lead_seconds
    assert "A job on gpu is overdue" in verdict(simulation).cause
    supplies += [simulation.run(5).forecast.supply for _ in range(10)]
    assert supplies == sorted(supplies, reverse=True)


@pytest.mark.slow
@pytest.mark.parametrize(("servers", "seconds"), [(1, 6), (1, 8.9), (1, 21.7), (1, 518), (3, 21.7)])
@pytest.mark.sampled(2)
def test_the_time_until_empty_comes_true(servers, seconds):
    models = [changing(100, (1, None), (seconds, None), f"gpu-{n}") for n in range(servers)]
    simulation = Simulation(models, 120).run(100 + 55 * seconds)
    # The pace has been measured. Now a full buffer is put in front of it.
    for number, clip in enumerate(simulation.made[:20]):
        simulation.core.takedowns.drop(clip)
        simulation.core.clips.add(type(clip)(f"gift-{number}", "", 124, 24, 1, "gpu"))
    forecast, start, underruns = simulation.run(6).forecast.empty_in, simulation.now, len(simulation.of(Underrun))
    while len(simulation.of(Underrun)) == underruns:
        simulation.run(2)
    assert forecast == pytest.approx(simulation.now - start, rel=0.08, abs=CLIP)


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [8.878, 21.683, 85.5])
@pytest.mark.sampled(1)
def test_the_servers_that_it_asks_for_close_the_gap_and_one_fewer_does_not(seconds):
    def pool(count):
        return Simulation([steady(f"gpu-{n}", seconds) for n in range(count)], 60, prepare_seconds=0.5).run(7300)

    alone = pool(1)
    more = alone.forecast.more_servers
    assert alone.fresh_share.value == pytest.approx(CLIP / seconds, rel=0.03)
    assert alone.forecast.bottleneck == "generating"
    assert f"Add {more} more server" in verdict(alone).action
    assert pool(more).fresh_share.value < 0.995 < pool(more + 1).fresh_share.value


def test_preparing_is_named_when_it_is_the_bottleneck():
    simulation = Simulation([steady("gpu", 1)], prepare_seconds=12).run(600)
    outlook = simulation.forecast
    assert (outlook.supply, outlook.bottleneck, outlook.more_workers) == (pytest.approx(CLIP / 12), "preparing", 2)
    assert "prepare.workers by 2" in verdict(simulation).action
    assert Simulation([steady("gpu", 1)], prepare_seconds=12, prepare_workers=3).run(600).forecast.empty_in == math.inf


def test_a_generator_that_is_down_or_drained_supplies_nothing():
    simulation = Simulation(
        [changing(100, (2, None), (0.01, FailureReason.CONNECTION), "lost"), steady("other", 3)]
    ).run(200)
    assert simulation.forecast.supply == pytest.approx(CLIP / 3)
    assert verdict(simulation).cause.startswith("lost is down")
    other = simulation.scheduler.generators["other"]
    simulation.core.scheduler.drain("other", True)
    delivered = other.delivered
    assert simulation.ask()
    assert (simulation.run(5).forecast.supply, simulation.forecast.empty_in) == (0, simulation.buffer.lead_seconds)
    assert simulation.run(60).forecast.empty_in == 0
    assert other.delivered <= delivered + 1
