"""The buffer chooses the size that is generated."""

from collections import Counter, defaultdict
from itertools import pairwise
from random import Random

import pytest

from streamd.core.clips import AirKind
from streamd.core.events import GeneratorChanged, JobMeasured, PromptOnAir
from streamd.core.pool.job import Order
from streamd.core.stages import JobStage
from streamd.core.values.failures import FailureReason
from streamd.core.values.spec import Price
from streamd.h3.timings import TIMINGS
from streamd.media.size import Size
from tests.support.restarts import Store
from tests.support.shows import ShowSimulation
from tests.support.simulation import DAY, Simulation, model, steady

FULL, LARGE, MEDIUM, SMALL = SIZES = Size(1344, 768), Size(864, 480), Size(672, 384), Size(576, 320)
H200 = TIMINGS["4step-1xh200"]
HOUR = 3600


def gpu(name="gpu", sizes=SIZES, *, slowness=lambda job, now: 1, failure_rate=0.05, **options):
    random = Random(name)

    def outcome(job, now):
        failure = FailureReason.SERVER_ERROR if random.random() < failure_rate else None
        return H200.seconds_at(job.rung.size) * slowness(job, now) * random.uniform(0.9, 1.1), failure

    return model(name, outcome, options={"sizes": sizes, **options})


def channel(*models, share=None, **changes):
    return Simulation(
        models or [gpu()], None, share=share, changes=changes, alarms=True, prepare_seconds=1, cancel_seconds=1
    )


def warm(*models, **options):
    return channel(*models, **options).run(600)


class Span:
    """What a simulation does in its next seconds."""

    def __init__(self, simulation, seconds):
        aired, underruns, jobs = simulation.director.aired, simulation.director.underruns, len(simulation.started)
        fresh, alerts = aired.seconds(AirKind.FRESH), len(simulation.alerts)
        simulation.run(seconds)
        self.fresh_share = (aired.seconds(AirKind.FRESH) - fresh) / seconds
        self.underruns, self.alerts = simulation.director.underruns - underruns, simulation.alerts[alerts:]
        self.jobs = simulation.started[jobs:]
        self.sizes = [job.rung.size for job in self.jobs]
        self.mix = Counter(self.sizes)


def cut_lead(simulation, seconds):
    while simulation.buffer.lead_seconds > seconds:
        simulation.core.clips.act("withhold", [*simulation.buffer.fresh][-1].clip.id, simulation.now)


def answer(simulation):
    """The size of a prompt's clip, and the seconds until it aired."""
    prompt, aired = simulation.ask(), len(simulation.of(PromptOnAir))
    simulation.run_until(lambda: len(simulation.of(PromptOnAir)) > aired, 600)
    return simulation.core.library.of_prompt(prompt.id).clip.generated_size, simulation.of(PromptOnAir)[-1].seconds


def test_one_gpu_stays_fresh_by_mixing_the_size_that_keeps_up_with_the_next():
    span = Span(warm(), HOUR)
    assert (span.underruns, span.alerts) == (0, [])
    assert span.fresh_share == pytest.approx(1, abs=0.001)
    assert set(span.mix) == {SMALL, MEDIUM}
    assert span.mix[MEDIUM] / len(span.sizes) > 0.25


def test_the_size_does_not_flip_with_jitter():
    sizes = Span(warm(), HOUR).sizes
    assert len(sizes) / sum(this != following for this, following in pairwise(sizes)) > 10


def test_a_generator_that_keeps_up_at_its_largest_size_stays_there():
    assert set(Span(warm(gpu(slowness=lambda job, now: 0.1)), 900).mix) == {FULL}


def test_one_that_keeps_up_at_no_size_makes_the_smallest_and_is_paced():
    simulation = warm(gpu(slowness=lambda job, now: 3))
    span = Span(simulation, HOUR)
    assert (set(span.mix), span.underruns, span.alerts) == ({SMALL}, 0, [])
    assert simulation.status()["paced"]


@pytest.mark.parametrize("pacing", [True, False])
@pytest.mark.sampled(1)
def test_a_declared_share_is_kept_with_the_larger_sizes_that_it_allows(pacing):
    span = Span(warm(share=0.5, pacing=pacing).run(600), HOUR)
    assert span.fresh_share == pytest.approx(0.5, abs=0.02)
    assert span.mix.most_common(1)[0][0] == LARGE
    assert not (pacing and (span.underruns or span.alerts))


def test_slow_motion_does_what_it_may_before_the_size_falls():
    simulation = warm(max_stretch=1.5)
    span = Span(simulation, HOUR)
    assert (span.underruns, simulation.core.meter.stretcher.current) == (0, 1.5)
    assert span.mix[LARGE] > 20 > span.mix[SMALL]


def test_the_size_follows_a_generator_that_slows_down_and_recovers():
    simulation = warm(gpu(slowness=lambda job, now: 1 if HOUR / 2 < now < HOUR else 0.4, failure_rate=0))
    assert Span(simulation, 1200).mix.most_common(1)[0][0] == LARGE
    assert set(Span(simulation.run(600), 1200).mix) == {SMALL, MEDIUM}
    assert Span(simulation.run(600), 1200).mix.most_common(1)[0][0] == LARGE


@pytest.mark.parametrize("seconds", [HOUR / 4, pytest.param(HOUR, marks=pytest.mark.long)])
def test_unlike_generators_share_the_work_and_cover_for_one_that_is_drained(seconds):
    simulation = warm(gpu(), gpu("fixed", [FULL]), gpu("other", [Size(1024, 576), MEDIUM]))
    span = Span(simulation, seconds)
    assert (span.underruns, span.alerts, span.mix[SMALL]) == (0, [], 0)
    assert {job.generator.name for job in span.jobs} == {"gpu", "fixed", "other"}
    simulation.scheduler.drain("other", True)
    span = Span(simulation, seconds)
    assert (span.underruns, span.mix[LARGE] < span.mix[MEDIUM]) == (0, True)


@pytest.mark.parametrize(("wait", "size"), [(0, SMALL), (10, MEDIUM), (20, LARGE), (60, FULL)])
@pytest.mark.sampled(2)
def test_a_prompt_takes_the_largest_size_that_is_on_air_in_time(wait, size):
    simulation = warm(gpu(failure_rate=0), wait_seconds=wait)
    for _ in range(3):
        made, seconds = answer(simulation.run(301))
        assert (made, seconds <= (wait or 10)) == (size, True)


def test_prompts_that_must_wait_for_others_take_the_smallest():
    simulation = warm(gpu(failure_rate=0))
    prompts = [simulation.ask(str(number)) for number in range(4)]
    simulation.run(60)
    sizes = [simulation.core.library.of_prompt(prompt.id).clip.generated_size for prompt in prompts]
    assert sizes == [MEDIUM, SMALL, SMALL, SMALL]


def test_an_unwatched_channel_makes_the_largest_and_a_viewer_who_arrives_sees_no_underrun():
    simulation = warm(gpu(failure_rate=0), idle_after_seconds=700)
    simulation.run_until(lambda: simulation.core.idling.active)
    cut_lead(simulation.run(30), 25)
    assert set(Span(simulation, 100).mix) == {FULL}
    simulation.core.idling.wake()
    span = Span(simulation, 600)
    assert (span.underruns, span.mix[FULL]) == (0, 0)


def test_a_large_job_is_abandoned_if_the_buffer_would_run_dry_first():
    simulation = warm(gpu(sizes=[FULL, SMALL], failure_rate=0)).run(600)
    simulation.run_until(lambda: simulation.started[-1].rung.size == SMALL)
    job = simulation.run_until(lambda: simulation.started[-1].rung.size == FULL).started[-1]
    cut_lead(simulation, 16)
    assert (Span(simulation, 120).underruns, job.cancelled) == (0, True)


def test_the_first_job_at_a_size_is_neither_overdue_nor_a_sample():
    compiled = set()

    def slowness(job, now):
        is_new = job.rung.size not in compiled
        compiled.add(job.rung.size)
        return 5 if is_new else 1

    simulation = channel(gpu(slowness=slowness, failure_rate=0))
    state = simulation.scheduler.generators["gpu"]
    for _ in range(600):
        assert not (simulation.run(1).status()["generators"][0]["overdue"] or state.hangs)
    assert max(job.generating_seconds for job in simulation.of(JobMeasured)) < 7
    assert state.ladder.nearest(MEDIUM).times.job_seconds == pytest.approx(6.02, rel=0.05)


def test_an_untried_size_is_estimated_from_the_others():
    full = warm().status()["generators"][0]["sizes"][0]
    assert (full["size"], full["measured"], full["clips"]) == ("1344x768", False, 0)
    assert full["generation_seconds"] == pytest.approx(35.28, rel=0.35)


def test_learnt_times_survive_a_restart_and_a_change_of_the_list():
    simulation = channel()
    simulation.observers.append(store := Store())
    saved = store.saved_state(simulation.run(900).core)
    restarted = channel(gpu(sizes=[LARGE, MEDIUM]))
    restarted.core.restore(saved)
    large, medium = restarted.status()["generators"][0]["sizes"]
    assert (large["measured"], medium["measured"]) == (False, True)
    assert medium["generation_seconds"] == pytest.approx(6.02, rel=0.05)


def sizes_by_scene(clips):
    scenes = defaultdict(list)
    for clip in clips:
        scenes[clip.scene].append(clip.generated_size)
    assert max(map(len, scenes.values())) > 2
    return {frozenset(sizes) for sizes in scenes.values()}


def test_a_chain_has_one_size():
    simulation = warm(gpu(chain_links=3))
    assert Span(simulation, HOUR).underruns == 0
    assert sizes_by_scene(simulation.made) == {frozenset([SMALL]), frozenset([MEDIUM])}


def test_a_shows_scene_has_one_size_even_on_unlike_generators():
    pool = [gpu(failure_rate=0), gpu("other", [Size(1024, 576), MEDIUM], failure_rate=0)]
    simulation = ShowSimulation(pool, "2027-01-11 12:00").run(HOUR)
    scenes = sizes_by_scene(entry.clip for entry in simulation.core.library.entries.values())
    assert ({len(sizes) for sizes in scenes}, len(scenes) > 1, simulation.witness.faults) == ({1}, True, [])


@pytest.mark.parametrize(("fresh_days", "usual"), [(0.5, SMALL), (1.2, SMALL), (3, FULL)])
@pytest.mark.sampled(1)
def test_the_budget_chooses_among_sizes_that_each_have_a_price(fresh_days, usual):
    prices, per_day = {FULL: Price(per_clip=2), SMALL: Price(per_clip=1)}, fresh_days * DAY / (124 / 24)
    paid = steady("fal", 3, sizes=(FULL, SMALL), price=prices[FULL], size_prices=prices)
    simulation = channel(paid, per_day=per_day).run(2 * HOUR)
    span = Span(simulation, HOUR)
    assert span.mix.most_common(1)[0][0] == usual
    assert (span.underruns, span.fresh_share > 0.999, span.mix[FULL] > 0) == (0, fresh_days > 1, fresh_days > 1)
    billed = sum(prices[job.rung.size].per_clip for job in simulation.started)
    assert billed == pytest.approx(simulation.scheduler.budget.spent)
    assert billed < per_day * (3 / 24 + 0.02)


def test_money_is_not_spent_on_what_a_smaller_size_makes_for_nothing():
    simulation = warm(gpu(failure_rate=0), steady("fal", 3, price=Price(per_clip=1)), per_day=10_000)
    assert {job.generator.name for job in Span(simulation, HOUR).jobs} == {"gpu"}


def test_larger_reruns_are_kept_longer():
    simulation = warm(gpu(sizes=[FULL, SMALL]), rerun_bytes=200).run(2 * HOUR)
    clips = [entry.clip for entry in simulation.core.library.entries.values()]
    ages = {size: simulation.now - min(c.date for c in clips if c.generated_size == size) for size in (FULL, SMALL)}
    assert ages[FULL] / ages[SMALL] == pytest.approx(FULL.area / SMALL.area, rel=0.15)


def test_a_short_channel_is_told_what_smaller_sizes_would_give():
    smaller = warm(gpu(sizes=[FULL], failure_rate=0)).status()["smaller_sizes"]
    assert [each["size"] for each in smaller] == ["864x480", "672x384", "576x320"]
    assert [each["fresh_share"] for each in smaller] == pytest.approx([0.48, 0.86, 1], abs=0.1)
    assert warm().status()["smaller_sizes"] == []


def out_of_memory():
    return model(
        "gpu",
        lambda job, now: (1, FailureReason.SERVER_ERROR if job.rung.size == FULL else None),
        options={"sizes": SIZES},
    )


def test_a_size_that_keeps_failing_is_left_out_and_takes_no_generator_down():
    simulation = channel(out_of_memory())
    span = Span(simulation, HOUR)
    assert (span.underruns, span.alerts, span.mix.most_common(1)[0][0]) == (0, [], LARGE)
    assert 2 <= span.mix[FULL] <= 8
    assert [event.up for event in simulation.of(GeneratorChanged)] == [True]
    assert [each["failing"] for each in simulation.status()["generators"][0]["sizes"]] == [True, False, False, False]
    assert answer(simulation)[0] == LARGE


def test_a_scene_that_began_at_a_failing_size_loses_no_clip():
    simulation = ShowSimulation([out_of_memory()], "2027-01-11 12:00").run(900)
    assert simulation.core.scheduler.generators["gpu"].ladder.largest.failures > 1
    assert (simulation.core.scheduler.scenes.lost_clips, simulation.witness.faults) == (0, [])


def test_a_job_that_is_taken_over_keeps_the_charge_of_the_size_that_it_was_sent_at():
    simulation = channel(steady("fal", 50, sizes=(FULL,), price=Price(per_clip=2)), per_day=1000)
    simulation.observers.append(store := Store())
    (job,) = simulation.run(1).started
    restarted = channel(steady("fal", 50, sizes=(SMALL,), price=Price(per_clip=1)), per_day=1000)
    restarted.core.restore(store.saved_state(simulation.core))
    adopted = restarted.core.adopt_job(job.id, Order(job.order.prompt), "fal", FULL, 0, 1)
    restarted.core.jobs.reached(adopted, JobStage.FETCHING, 2)
    assert restarted.scheduler.budget.spent == 2


def test_resuming_a_generator_gives_up_a_first_job_at_a_size_that_has_hung():
    simulation = channel(gpu(slowness=lambda job, now: 1 if job.rung.size == SMALL else 1000, failure_rate=0))
    job = simulation.run_until(lambda: simulation.started and simulation.started[-1].rung.size != SMALL).started[-1]
    simulation.scheduler.drain("gpu", True)
    simulation.run(60).scheduler.drain("gpu", False)
    assert job.cancelled
