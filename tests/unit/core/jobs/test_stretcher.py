"""How much each clip is slowed, on the simulated clock."""

from itertools import pairwise
from statistics import fmean

import pytest

from streamd.core.clips import AirKind
from tests.support.simulation import DAY, Simulation, hardware, steady

CLIP = 124 / 24


def slowed(supply, most=2, share=1, **options):
    generator = hardware(CLIP / supply, failure_rate=0)
    return Simulation(
        [generator], share=share, alarms=True, changes={"max_stretch": most}, **{"prepare_seconds": 1, **options}
    )


def stretches(simulation):
    return [clip.stretch for clip in simulation.made]


@pytest.mark.slow
@pytest.mark.parametrize("share", [1, None], ids=["declared 1", "auto"])
@pytest.mark.parametrize("seconds", [7200, pytest.param(DAY, marks=pytest.mark.long)])
@pytest.mark.sampled(1)
def test_at_supply_058_everything_is_fresh_after_the_warm_up(share, seconds):
    simulation = slowed(0.58, share=share).run(600)
    count, underruns = len(simulation.slots), simulation.core.director.underruns
    assert {slot.kind for slot in simulation.run(seconds).slots[count:]} == {AirKind.FRESH}
    assert (simulation.core.director.underruns, simulation.status()["verdict"]["level"]) == (underruns, "ok")


@pytest.mark.slow
@pytest.mark.parametrize("supply", [0.58, 0.8, 0.95])
@pytest.mark.sampled(1)
def test_clips_are_slowed_only_as_far_as_is_needed(supply):
    assert fmean(stretches(slowed(supply).run(3600))[100:]) == pytest.approx(1 / supply, rel=0.02)


def test_it_changes_gently():
    assert max(abs(later - earlier) for earlier, later in pairwise(stretches(slowed(0.55).run(1800)))) < 0.1001


def test_nothing_is_slowed_above_real_time():
    assert set(stretches(slowed(1.2).run(1800))) == {1}


@pytest.mark.slow
def test_where_it_cannot_close_the_gap_it_goes_to_the_limit_and_the_rest_is_paced():
    simulation = slowed(0.25, 1.5, share=None).run(7200)
    status = simulation.status()
    assert (set(stretches(simulation)[20:]), status["paced"], simulation.alerts) == ({1.5}, True, [])
    assert status["fresh_share"] == pytest.approx(0.375, rel=0.03) == status["expected_fresh_share"]


def test_it_is_never_passed_off_as_supply():
    status = slowed(0.58).run(3600).status()
    assert (status["supply"], status["generators"][0]["clip_seconds"]) == pytest.approx((0.58, CLIP), rel=0.06)
    assert status["stretch"]["added_seconds"] == pytest.approx(status["aired_seconds"]["fresh"] * 0.42, rel=0.05)


def test_a_requested_clip_is_left_alone():
    simulation = slowed(0.58).run(600)
    prompt = simulation.ask()
    assert [clip.stretch for clip in simulation.run(60).made if clip.prompt_id == prompt.id] == [1]


def test_it_stretches_less_when_preparing_cannot_keep_up():
    simulation = slowed(0.58, prepare_seconds=2.4).run(3600)
    assert 1.1 < fmean(stretches(simulation)[50:]) < 1.5
    assert len(simulation.made) * CLIP / 3600 == pytest.approx(0.58, rel=0.02), "the GPU never waited"
    assert simulation.status()["stretch"]["limited_by_preparing"]


@pytest.mark.parametrize(("supply", "suggested"), [(0.58, 1.9), (0.9, 1.3), (0.25, None), (2, None)])
def test_it_is_suggested_only_where_it_would_close_the_gap(supply, suggested):
    status = Simulation([steady("gpu", CLIP / supply)], alarms=True).run(600).status()
    assert status["stretch"]["suggested_max"] == suggested
    values = [remedy["value"] for remedy in status["verdict"]["remedies"] if remedy["target"] == "buffer.max_stretch"]
    assert values == ([suggested] if suggested else [])
