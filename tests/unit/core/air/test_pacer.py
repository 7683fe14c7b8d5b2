"""Pacing, on the simulated clock."""

import itertools
from itertools import pairwise
from random import Random
from statistics import fmean

import pytest

from streamd.core.clips import AirKind, Clip
from streamd.core.values.spec import GeneratorSpec
from streamd.plan.prediction import Scenario, predict
from streamd.plan.simulation import SimulatedGenerator
from streamd.plan.sources import Server, Times
from tests.support.simulation import DAY, FOREVER, Simulation, hardware, model, policy

CLIP = 124 / 24
HARDWARE = {"4 x L20X": 8.878, "8 x B300": 21.683, "2 x RTX 5090": 518}
each_hardware = pytest.mark.parametrize("seconds", HARDWARE.values(), ids=HARDWARE)


def paced(seconds, target=60, share=None, changes=None, **options):
    return Simulation(
        [hardware(seconds, **options)], target, share=share, alarms=True, changes=changes, prepare_seconds=1
    )


def until_full(simulation):
    return simulation.run_until(lambda: simulation.core.buffer.lead_seconds >= simulation.core.target.seconds)


def pages(simulation):
    return [alert for alert in simulation.alerts if alert.severity == "page"]


def fresh_starts(simulation):
    moments = itertools.accumulate((slot.frames / 24 for slot in simulation.slots), initial=0)
    slots = zip(moments, simulation.slots, strict=False)
    return [(moment, slot.clip) for moment, slot in slots if slot.kind is AirKind.FRESH and slot.gop == 0]


@pytest.mark.parametrize(
    ("seconds", "days"),
    [
        pytest.param(HARDWARE["4 x L20X"], 0.1, marks=pytest.mark.slow),
        *(pytest.param(seconds, 7, marks=pytest.mark.long) for seconds in HARDWARE.values()),
    ],
)
def test_the_plan_has_a_real_lead_no_underruns_and_the_same_fresh_share(seconds, days):
    times = Times("", [Server(CLIP, [(seconds * factor, None) for factor in (0.9, 0.95, 1, 1.05, 1.1)])], 1)
    length = DAY * days
    ours, unpaced = (
        predict(Scenario(times, policy(expected_fresh_share=s), 1, length, 6, 0.05, 0), 1, 60) for s in (None, 1)
    )
    assert (ours.underruns_per_day <= 1, ours.mean_lead_seconds >= 40) == (True, True), ours
    assert ours.fresh_share >= 0.97 * unpaced.fresh_share
    assert unpaced.underruns_per_day > 100


def test_fresh_clips_are_spread_evenly():
    simulation = until_full(paced(20, failure_rate=0))
    since = simulation.now
    gaps = [
        later - earlier for (earlier, _), (later, _) in pairwise(fresh_starts(simulation.run(3600))) if earlier > since
    ]
    assert (min(gaps) > 10, max(gaps) < 32, fmean(gaps)) == (True, True, pytest.approx(20, rel=0.02))


def test_a_planned_rerun_is_no_underrun_and_still_counts_as_a_rerun():
    simulation = until_full(paced(20, failure_rate=0))
    underruns = simulation.core.director.underruns
    status = simulation.run(3700).run_until(lambda: simulation.core.director.on_air.kind is AirKind.RERUN).status()
    assert (status["underruns"], status["on_air"]["planned"], status["verdict"]["level"]) == (underruns, True, "ok")
    assert status["fresh_share"] == pytest.approx(CLIP / 20, rel=0.03)
    assert (status["keeping_up"], status["supply"]) == (True, pytest.approx(CLIP / 20, rel=0.1))


def test_nothing_fresh_waits_behind_the_slate():
    simulation = paced(20, share=0.25, changes={"rerun_bytes": 0}).run(1800)
    assert max(simulation.leads) <= CLIP


def test_nothing_fresh_waits_behind_a_rerun_that_has_only_just_aired():
    simulation = paced(8, share=0.1, changes={"rerun_bytes": 3}).run(1800)
    assert max(simulation.leads) <= 2 * CLIP


def test_a_requested_clip_does_not_wait_and_counts_toward_the_share():
    simulation = until_full(paced(20, share=0.25, failure_rate=0))
    asked = [simulation.run(100).ask() for _ in range(20)]
    simulation.run(100)
    assert max(prompt.air_time - prompt.ready for prompt in asked) < 3
    assert min(simulation.leads[-1500:]) > 45


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seconds", "share", "changes"), [(2.5, 0.5, {}), (2.5, None, {}), (20, 0.25, {"pacing": False}), (20, 0, {})]
)
@pytest.mark.sampled(2)
def test_above_real_time_or_with_pacing_off_each_clip_airs_at_once(seconds, share, changes):
    def aired(simulation):
        return [(moment, clip.title) for moment, clip in fresh_starts(simulation.run(1800))]

    assert aired(paced(seconds, 30, share, changes)) == aired(paced(seconds, 30, 1))


def test_a_folders_files_are_not_held_back_beside_a_slow_generator():
    folder = SimulatedGenerator(GeneratorSpec("folder", 5, takes_prompts=False), None)
    simulation = Simulation([hardware(20), folder], 60, share=0.25).run(600)
    simulation.core.clips.add(Clip("file", "", 120, 24, 1, "folder"))
    assert "file" in [slot.clip.id for slot in simulation.run(12).slots[-14:]]


@pytest.mark.slow
@each_hardware
@pytest.mark.parametrize("target", [60, pytest.param(600, marks=pytest.mark.long), None])
@pytest.mark.sampled(1)
def test_a_hang_warns_once_the_job_is_overdue_and_pages_by_the_time_the_reserve_is_gone(seconds, target):
    hang = [FOREVER, FOREVER]
    simulation = paced(seconds, target, hangs=hang, failure_rate=0).run(max(3700, 8 * seconds))
    for number in range(round(simulation.core.target.seconds / CLIP) + 30):
        simulation.core.clips.add(Clip(f"stored-{number}", "", 124, 24, 1, "gpu"), next_gop=6 * (number < 30))
    hang[0], before, underruns = (
        simulation.run(4 * seconds).now,
        len(simulation.alerts),
        simulation.core.director.underruns,
    )
    hung = simulation.run_until(lambda: simulation.started[-1].started > hang[0]).started[-1].started
    warned = simulation.run_until(lambda: simulation.alerts[before:]).now
    assert (simulation.alerts[-1].name, warned - hung < 2.2 * seconds + 8) == ("warning", True)
    assert "A job on gpu is overdue" in simulation.alerts[-1].cause
    simulation.run_until(lambda: not simulation.core.buffer.lead_seconds)
    assert [alert.name for alert in simulation.alerts[before:]] == ["warning", "incident_started"]
    assert simulation.run_until(lambda: simulation.core.director.underruns > underruns).now - warned >= 60


def test_the_forecast_of_a_draining_reserve_comes_true():
    simulation = until_full(paced(20, share=0.25, hangs=(3000, FOREVER), failure_rate=0))
    empty_in, since = simulation.run_until(lambda: simulation.alarms.warning).forecast.empty_in, simulation.now
    assert simulation.run_until(lambda: not simulation.core.buffer.lead_seconds).now - since == pytest.approx(
        empty_in, abs=30
    )


def test_a_hang_that_the_reserve_rides_out_pages_nobody_and_the_reserve_fills_again():
    simulation = paced(20, share=0.25, hangs=(3000, 3100), failure_rate=0).run(3000)
    underruns = simulation.core.director.underruns
    assert min(simulation.run(3000).leads[-3400:]) < 45 < 55 < simulation.core.buffer.lead_seconds
    assert ([alert.name for alert in simulation.alerts], simulation.core.director.underruns) == (["warning"], underruns)


@pytest.mark.slow
@each_hardware
@pytest.mark.parametrize("days", [0.03, pytest.param(7, marks=pytest.mark.long)])
@pytest.mark.sampled(1)
def test_a_saturated_prompt_queue_pages_nobody(seconds, days):
    simulation = paced(seconds)
    while simulation.now < days * DAY:
        while len(simulation.core.prompts.in_order()) < 3:
            simulation.ask()
        simulation.run(seconds)
        del simulation.slots[:], simulation.leads[:]
    assert all(clip.prompt_id for clip in simulation.made[1:])
    assert pages(simulation) == []


def test_auto_learns_the_share_from_the_first_warm_jobs():
    simulation = Simulation([model("gpu", lambda job, now: (20 if now else 300, None))], share=None)
    assert simulation.run(10).status()["expected_fresh_share"] is None
    status = simulation.run(300 + 5 * 20).status()
    assert (status["expected_fresh_share"], status["share_is_learnt"], status["paced"]) == (0.26, True, True)


@pytest.mark.slow
def test_auto_keeps_its_share_so_that_a_lasting_drop_is_noticed():
    slowing = model("gpu", lambda job, now: (20 if now < 3000 else 35, None))
    simulation = Simulation([slowing], 60, share=None, alarms=True).run(9000)
    assert (simulation.status()["expected_fresh_share"], len(pages(simulation))) == (0.26, 1)
    simulation.core.meter.expected_share.forget()
    status = simulation.run(1000).status()
    assert (status["expected_fresh_share"], status["incident"]) == (0.15, None)


def test_filling_the_reserve_does_not_count_as_a_low_share():
    status = paced(20, 600, share=0.25, failure_rate=0).run(4000).status()
    assert status["least_fresh_share"] < status["fresh_share"] < 0.9 * 0.25


@pytest.mark.slow
@pytest.mark.parametrize("failure_rate", [0, 0.1])
@pytest.mark.sampled(1)
def test_a_chain_airs_as_one_once_it_is_whole_or_has_failed(failure_rate):
    simulation = paced(10.3, chain_links=3, failure_rate=failure_rate).run(7200)
    clips = [slot.clip for slot in simulation.slots[300:] if slot.gop == 0]
    links = [(earlier, later) for earlier, later in pairwise(clips) if later.follows]
    assert len(links) > 500
    assert [later for earlier, later in links if later.follows != earlier.id] == []
    assert (min(simulation.leads[-1000:]) > 30, pages(simulation)) == (True, [])


def test_a_chain_that_cannot_go_on_airs_as_far_as_it_got():
    simulation = paced(10.3, chain_links=3, failure_rate=0).run(2000)
    simulation.core.scheduler.drain("gpu", True)
    assert simulation.run(600).core.buffer.lead_seconds == 0


@pytest.mark.parametrize(("seconds", "most"), [(10.3, 2), (10, 2), (5.1, 1)])
@pytest.mark.slow
@pytest.mark.sampled(1)
@pytest.mark.parametrize("until", [4000, pytest.param(15_000, marks=pytest.mark.long)])
def test_auto_leaves_a_margin_where_the_supply_barely_reaches_real_time(seconds, most, until):
    assert pages(paced(seconds, changes={"max_stretch": most}).run(until)) == []


@pytest.mark.parametrize(
    ("seconds", "share", "most"), [(21.7, None, 1), (21.7, 0.24, 1), (21.7, 0.48, 2), (8.9, None, 2)]
)
@pytest.mark.parametrize("gap", [10, 35, 60])
@pytest.mark.slow
@pytest.mark.sampled(1)
@pytest.mark.parametrize("until", [6000, pytest.param(12_000, marks=pytest.mark.long)])
def test_what_prompts_cost_pages_nobody_and_is_no_low_share(seconds, share, most, gap, until):
    simulation, random = paced(seconds, share=share, changes={"max_stretch": most}).run(3000), Random(gap)
    low_since = simulation.now
    while simulation.now < until:
        simulation.run(random.expovariate(1 / gap)).ask()
        if (status := simulation.status())["fresh_share"] >= status["least_fresh_share"]:
            low_since = simulation.now
        assert simulation.now - low_since < 1800, "StreamdFreshShareLow would fire"
    assert pages(simulation) == []
