"""Requested prompts on a simulated clock."""

from collections import Counter
from random import Random
from statistics import median

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamd.core.events import PromptChanged
from streamd.core.values.failures import FailureReason
from streamd.core.values.requested import PromptState
from tests.support.simulation import DAY, Simulation, model, steady
from tests.support.workload import CLIP, a_day_of_prompts, h3


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [DAY / 24, pytest.param(DAY, marks=pytest.mark.long)])
def test_cutting_in_beats_passing_and_waiting_with_no_more_underruns(seconds):
    ours, our_underruns = a_day_of_prompts(cutting=True, seconds=seconds)
    theirs, their_underruns = a_day_of_prompts(cutting=False, seconds=seconds)
    assert median(ours) <= 0.65 * median(theirs)
    assert our_underruns <= their_underruns


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [DAY / 24, pytest.param(DAY, marks=pytest.mark.long)])
def test_with_the_queue_saturated_an_operators_prompt_airs_within_three_clips(seconds):
    simulation, random, urgent, unaired = h3(), Random(2), [], set()
    while simulation.now < seconds:
        simulation.run(random.uniform(0, 10)).ask(votes=random.randint(1, 3))
        unaired.add(len(simulation.prompts.having(PromptState.READY)))
        if simulation.now > 600 * (len(urgent) + 2):
            urgent.append(simulation.ask(operator=True))
    simulation.run(60)
    assert max(prompt.air_time - prompt.received for prompt in urgent) <= 3 * CLIP
    assert max(unaired) == 1, "prompts wait in the queue, not in the buffer"
    assert simulation.director.underruns == 0


def test_a_prompt_takes_an_idle_generator_though_the_buffer_is_full():
    simulation = Simulation([steady("gpu", 1)], 120).run(60)
    while simulation.scheduler.jobs:
        simulation.run(0.1)
    prompt = simulation.ask()
    simulation.run(4)
    assert (prompt.started, prompt.state) == (prompt.received, PromptState.AIRING)


@pytest.mark.parametrize(
    ("seconds", "options", "cancelled"), [(8.7, {}, 1), (85, {}, 0), (8.7, {"can_cancel": False}, 0)]
)
def test_an_ambient_job_is_cancelled_only_if_the_lead_can_pay(seconds, options, cancelled):
    simulation = Simulation([steady("gpu", seconds, 243, **options)], 60).run(600)
    while not any(simulation.now - job.started < 3 for job in simulation.scheduler.jobs):
        simulation.run(0.5)
    prompt = simulation.ask()
    gpu = simulation.run(200).scheduler.generators["gpu"]
    assert (gpu.cancelled, gpu.failures, prompt.state) == (cancelled, {}, PromptState.AIRED)


@pytest.mark.parametrize("servers", [1, 3])
def test_estimates_are_honest(servers):
    simulation = Simulation([steady(f"gpu-{n}", 25, 243) for n in range(servers)], 60, prepare_seconds=0.4)
    unmeasured = simulation.ask()
    assert simulation.dispatcher.estimates(0) == {}
    asked = [simulation.run(600 if number == 0 else 0).ask() for number in range(10)]
    estimates = simulation.dispatcher.estimates(simulation.now)
    simulation.run(400)
    assert unmeasured.state is PromptState.AIRED
    for prompt in asked:
        assert prompt.air_time - prompt.received == pytest.approx(estimates[prompt.id], rel=0.15, abs=3)


def test_with_cutting_off_the_estimate_counts_the_clip_on_air():
    for offset in range(0, 10, 2):
        simulation = Simulation([steady("gpu", 2, 362)], 60, cutting=False).run(200 + offset)
        prompt = simulation.ask()
        estimate = simulation.dispatcher.estimates(simulation.now)[prompt.id]
        simulation.run(60)
        assert prompt.air_time - prompt.received == pytest.approx(estimate, abs=1.5)


def test_votes_decide_the_order_and_only_an_outvoted_prompt_expires():
    simulation = Simulation([steady("gpu", 85)]).run(300)
    in_turn = [simulation.ask() for _ in range(20)]
    simulation.run(3000)
    assert {prompt.state for prompt in in_turn} == {PromptState.AIRED}

    unloved, loved = simulation.ask(), []
    for _ in range(10):
        loved.append(simulation.ask(votes=2))
        simulation.run(80)
    assert (unloved.state, loved[0].state) == (PromptState.EXPIRED, PromptState.AIRED)


@pytest.mark.slow
@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 3), st.floats(0, 0.7))
def test_under_random_faults_every_prompt_ends_in_one_final_state_with_a_reason(seed, servers, failure_rate):
    random = Random(seed)

    def outcome_of(job, now):
        return random.uniform(2, 12), random.choice(
            list(FailureReason)
        ) if now < 900 and random.random() < failure_rate else None

    simulation = Simulation([model(f"gpu-{n}", outcome_of) for n in range(servers)], prepare_seconds=0.5, seed=seed)
    asked = [simulation.run(random.uniform(0, 20)).ask(votes=random.randint(1, 3)) for _ in range(80)]
    simulation.run(1800)
    endings = Counter(change.prompt for change in simulation.of(PromptChanged) if change.state.final)
    assert endings == dict.fromkeys(filter(None, asked), 1)
    assert all(prompt.reason for prompt in endings)
    for earlier, later in zip(simulation.slots, simulation.slots[1:], strict=False):
        if earlier.kind == "fresh" and earlier.clip.prompt_id and earlier.gop + 1 < len(earlier.clip.gops):
            assert later.continues, "nothing cuts into a requested clip"
