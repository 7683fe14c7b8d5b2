from random import Random

import pytest

from streamd.generators.polling import PollSchedule


def follow(schedule, seconds, awaited=False):
    """The polls that a job of this length takes, and how long after its end it is seen."""
    before, age, polls = 0, 0, 1
    while age < seconds:
        before, age, polls = age, age + schedule.pause(age, awaited=awaited), polls + 1
    schedule.record(before, age)
    return polls, age - seconds


@pytest.mark.parametrize("seconds", [4.5, 8.7, 87, 518])
def test_a_steady_server_idles_for_under_a_percent_and_is_seldom_polled(seconds):
    schedule, random = PollSchedule(), Random(0)
    jobs = [
        follow(schedule, length) for length in [3 * seconds, *(seconds * random.uniform(0.97, 1.03) for _ in range(50))]
    ]
    assert max(late for _, late in jobs[3:]) < seconds / 100
    assert max(polls for polls, _ in jobs[3:]) < 50 + seconds / 3


@pytest.mark.parametrize("factor", [0.2, 5])
def test_a_change_of_pace_is_learnt_from_one_job(factor):
    schedule = PollSchedule()
    for seconds in [*[60] * 10, 60 * factor]:
        assert follow(schedule, seconds)[1] <= 5
    assert follow(schedule, 60 * factor)[1] < 60 * factor / 100


@pytest.mark.parametrize(("seconds", "usual", "unusual"), [(8.7, 0.025, 0.1), (87, 0.1, 0.5)])
def test_a_job_that_somebody_waits_for_is_seen_sooner(seconds, usual, unusual):
    schedule = PollSchedule()
    for _ in range(3):
        follow(schedule, seconds)
    assert follow(schedule, seconds * 1.02, awaited=True)[1] <= usual
    assert follow(schedule, seconds / 2, awaited=True)[1] <= unusual


def test_the_probe_sees_even_a_first_job_end_at_once():
    assert follow(PollSchedule(always_often=True), 4.51)[1] <= 0.04
