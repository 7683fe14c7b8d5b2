"""What is generated, and where, on a simulated clock."""

from collections import Counter
from itertools import pairwise
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamd.core.clips import AirKind
from streamd.core.dispatch.demand import MOST_REPLACED_SECONDS
from streamd.core.events import AttemptFailed, GeneratorChanged
from streamd.core.values.failures import FailureReason
from tests.support.simulation import FOREVER, Simulation, is_arrival, model, steady

CLIP = 124 / 24


def attempts_of(simulation, order):
    return [job for job in simulation.started if job.order is order]


def test_a_fast_generator_fills_the_buffer_to_the_target_and_then_rests():
    simulation = Simulation([steady("gpu", 2.5)], target=30).run(3600)
    settled = simulation.leads[120:]
    assert min(settled) >= 30 - CLIP
    assert max(settled) < 30 + CLIP
    assert len(simulation.started) * 2.5 / 3600 == pytest.approx(2.5 / CLIP, abs=0.01)
    assert simulation.director.underruns == 0


@pytest.mark.slow
def test_a_slow_generator_never_rests_and_the_rest_is_reruns():
    simulation = Simulation([steady("gpu", 85.5)]).run(36_000)
    aired = simulation.director.aired.frames
    assert aired[AirKind.FRESH] / aired.total() == pytest.approx(CLIP / 85.5, rel=0.01)
    assert aired[AirKind.SLATE] == 86 * 24


def test_generation_waits_when_preparing_falls_behind():
    simulation = Simulation([steady("gpu", 1)], target=10_000, prepare_seconds=20).run(1000)
    assert len(simulation.made) == 49
    assert len(simulation.started) == len(simulation.made) + 2


@pytest.mark.slow
@pytest.mark.parametrize("servers", [2, 3, 8, *(pytest.param(n, marks=pytest.mark.long) for n in (32, 64))])
@pytest.mark.parametrize(("seconds", "target"), [(518, 30), (8.878, 86_400)])
@pytest.mark.sampled(1)
def test_n_equal_servers_supply_n_times_as_much(servers, seconds, target):
    def supply(count):
        models = [steady(f"gpu-{number}", seconds) for number in range(count)]
        return len(Simulation(models, target, prepare_seconds=seconds / 150).run(30.5 * seconds).made)

    assert supply(servers) >= 0.95 * servers * supply(1)


def test_a_job_waits_for_a_busy_fast_server_rather_than_take_an_idle_slow_one():
    simulation = Simulation([steady("fast", 2.5), steady("slow", 60)]).run(600)
    simulation.started.clear()
    assert {job.generator.name for job in simulation.run(3600).started} == {"fast"}


@pytest.mark.slow
def test_a_slow_server_helps_when_the_fast_one_is_not_enough():
    simulation = Simulation([steady("fast", 8.9), steady("slow", 60)]).run(3600)
    jobs = Counter(job.generator.name for job in simulation.started)
    assert jobs == {"fast": pytest.approx(3600 / 8.9, abs=1), "slow": pytest.approx(60, abs=1)}


def test_a_hang_on_the_fast_server_sends_work_to_the_slow_one_before_the_deadline():
    fast = model("fast", lambda job, now: (FOREVER if now > 600 else 2.5, None))
    simulation = Simulation([fast, steady("slow", 4.5)], target=20).run(3600)
    assert simulation.director.underruns == 0


@pytest.mark.parametrize("limit", [1, 3])
def test_a_server_holds_at_most_max_in_flight_jobs(limit):
    simulation = Simulation([steady("gpu", 40, max_in_flight=limit)])
    held = {len(simulation.run(1).scheduler.jobs) for _ in range(300)}
    assert max(held) == limit


def test_deadlines_are_generous_when_cold_and_then_follow_the_measured_times():
    simulation = Simulation([model("gpu", lambda job, now: (700 if now == 0 else 100, None))]).run(1000)
    assert [job.deadline_seconds for job in simulation.started[:3]] == [1800, 2100, 300]
    assert simulation.scheduler.generators["gpu"].times.job_seconds == 100


def test_a_server_that_has_really_become_slower_is_waited_for_in_the_end():
    simulation = Simulation([model("gpu", lambda job, now: (10 if now < 100 else 200, None))]).run(3000)
    assert simulation.scheduler.generators["gpu"].failures == {FailureReason.DEADLINE: 3}
    assert simulation.scheduler.generators["gpu"].up


def test_retries_back_off_and_are_capped():
    simulation = Simulation([model("gpu", lambda job, now: (0.5, FailureReason.SERVER_ERROR))], prompts=["only"]).run(
        120
    )
    attempts = attempts_of(simulation, simulation.started[0].order)
    assert len(attempts) == 4
    gaps = [later.started - earlier.started - 0.5 for earlier, later in pairwise(attempts)]
    assert all(gap >= least for gap, least in zip(gaps, (1, 2, 4), strict=True))
    gpu, failures = simulation.scheduler.generators["gpu"], simulation.of(AttemptFailed)
    assert gpu.retries.total() + simulation.scheduler.scenes.dropped == gpu.failures.total() == len(failures)
    assert gpu.wasted_seconds == 0.5 * len(failures)


@pytest.mark.parametrize("reason", [FailureReason.REFUSED, FailureReason.UNAUTHORIZED])
def test_a_permanent_error_is_not_retried(reason):
    simulation = Simulation([model("gpu", lambda job, now: (0.1, reason))]).run(300)
    assert len({job.order for job in simulation.started}) == len(simulation.started) < 20
    assert simulation.scheduler.generators["gpu"].up is False


def test_a_retry_goes_to_another_server():
    flaky = model("flaky", lambda job, now: (FOREVER if now == 100 else 10, None))
    simulation = Simulation([flaky, steady("other", 10)]).run(300)
    (order,) = {job.order for job in simulation.started if job.order.failures}
    assert [job.generator.name for job in attempts_of(simulation, order)] == ["flaky", "other"]


@pytest.mark.parametrize("servers", [1, 3])
def test_a_prompt_that_fails_everywhere_is_dropped_and_condemns_no_server(servers):
    def outcome_of(job, now):
        return (1, FailureReason.SERVER_ERROR) if job.order.prompt.text == "poison" else (20, None)

    models = [model(f"gpu-{number}", outcome_of) for number in range(servers)]
    simulation = Simulation(models, prompts=["poison", "good", "fine"]).run(1800)
    first = next(job.order for job in simulation.started if job.order.prompt.text == "poison")
    assert len(attempts_of(simulation, first)) == 4
    assert len(first.failed_on) == servers
    assert simulation.scheduler.scenes.dropped > 0
    assert all(change.up for change in simulation.of(GeneratorChanged))


@pytest.mark.parametrize("reason", [FailureReason.CONNECTION, FailureReason.SERVER_ERROR, FailureReason.UNAVAILABLE])
def test_a_server_that_keeps_failing_is_rested_and_tried_again(reason):
    simulation = Simulation([model("gpu", lambda job, now: (0.01, reason) if 100 < now < 1000 else (2.5, None))])
    simulation.run(999)
    assert 25 < sum(job.started > 100 for job in simulation.started) < 50
    assert [change.up for change in simulation.run(40).of(GeneratorChanged)] == [True, False, True]


def test_a_server_that_was_down_is_tried_again_though_another_fills_the_buffer():
    spare = model("spare", lambda job, now: (0.01, FailureReason.CONNECTION) if now < 300 else (60, None))
    simulation = Simulation([steady("fast", 1), spare])
    assert simulation.run(200).scheduler.generators["spare"].up is False
    assert simulation.run(200).scheduler.generators["spare"].up


@pytest.mark.slow
@settings(max_examples=12)
@given(st.lists(st.floats(1, 100), min_size=1, max_size=6), st.floats(0, 0.6), st.integers(0, 999))
def test_under_random_faults_every_job_is_accounted_for(speeds, failure_rate, seed):
    random = Random(seed)

    def erratic(seconds):
        def outcome_of(job, now):
            if random.random() < failure_rate:
                return random.choice(
                    [(FOREVER, None), *((seconds * random.random(), reason) for reason in FailureReason)]
                )
            return seconds * random.uniform(0.5, 2), None

        return outcome_of

    models = [model(f"gpu-{number}", erratic(seconds)) for number, seconds in enumerate(speeds)]
    simulation = Simulation(models, prepare_seconds=1, seed=seed).run(3600)
    scheduler = simulation.scheduler
    failures = sum(generator.failures.total() for generator in scheduler.generators.values())
    assert len(simulation.started) == len(simulation.made) + failures + len(scheduler.jobs)
    assert max(Counter(job.order for job in simulation.started).values()) <= 4
    assert all(len(scheduler.running_on(generator)) <= 1 for generator in scheduler.generators.values())
    assert max(simulation.leads) < 30 + (len(speeds) + 2) * CLIP


def test_a_disk_that_fails_every_read_is_not_filled_without_end():
    simulation = Simulation([steady("gpu", 1)])
    simulation.observers.append(
        lambda e: is_arrival(e) and simulation.core.buffer.mark_unreadable(e.entry.clip.id, "EIO")
    )
    assert len(simulation.run(3600).made) * CLIP == pytest.approx(2 * 30 + MOST_REPLACED_SECONDS, abs=2 * CLIP)
