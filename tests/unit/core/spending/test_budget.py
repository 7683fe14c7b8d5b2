"""The cap, the spreading of the budget, and the choice between free and paid generators."""

from dataclasses import replace
from random import Random

import pytest

from streamd.core.values.alerts import AlertName
from streamd.core.values.failures import FailureReason
from streamd.core.values.requested import PromptState
from streamd.core.values.spec import Price
from tests.support.simulation import DAY, HANG, REFUSAL, Simulation, dying, model, steady
from tests.support.spending import BY_CLIP, BY_HOUR, live_on, troubled

HOUR = 3600


def paid(seconds=3, price=BY_CLIP, **options):
    return steady("paid", seconds, 120, price=price, **options)


def channel(models, per_day, *, share=1, **changes):
    return Simulation(models, share=share, alarms=True, prepare_seconds=0.5, changes={"per_day": per_day, **changes})


def jobs_on(simulation, name, *, requested=False):
    return [job for job in simulation.started if job.generator.name == name and bool(job.order.prompt.id) == requested]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prices", "per_day", "prompts_per_hour"),
    [([BY_CLIP], 20, 0), ([BY_CLIP], 20, 12), ([BY_HOUR], 3, 1), ([BY_CLIP, BY_HOUR], 5, 1)],
    ids=["by clip", "by clip, all for prompts", "by hour", "both"],
)
@pytest.mark.parametrize("days", [5, pytest.param(30, marks=pytest.mark.long)])
@pytest.mark.sampled(1)
def test_with_crashes_it_never_passes_the_cap_and_uses_nine_tenths_of_it(prices, per_day, prompts_per_hour, days):
    random = Random(1)
    models = [troubled(f"g{n}", 20 if price.per_hour else 4, price, random) for n, price in enumerate(prices)]
    account, _ = live_on(models, days, seed=1, per_day=per_day, prompts_per_hour=prompts_per_hour, crashes_per_day=3)
    assert account.crashes == 3 * days
    assert account.most_in_a_day() <= per_day + 1e-6
    assert sum(account.by_period(DAY, days)) >= 0.9 * days * per_day


def test_a_crash_loop_cannot_pass_the_cap():
    models = [troubled("fal", 4, BY_CLIP, Random(2), failure_rate=0.5, max_in_flight=4)]
    account, _ = live_on(models, 2, seed=2, per_day=5, prompts_per_hour=30, crashes_per_day=100)
    assert 4.5 <= account.most_in_a_day() <= 5 + 1e-6


def test_the_budget_is_spread_evenly_over_the_hours():
    account, _ = live_on([paid()], 2, seed=1, per_day=48)
    first, *others = account.by_period(HOUR, 48)
    assert 2.6 <= first <= 3.2
    assert 1.6 - 1e-6 <= min(others) <= max(others) <= 2.2


@pytest.mark.slow
def test_the_kept_part_answers_a_burst_of_prompts_and_then_they_open_when_it_said():
    simulation = channel([paid()], 40, kept_for_prompts=0.1).run(HOUR)
    ambient, asked = len(jobs_on(simulation, "paid")), []
    while prompt := simulation.ask():
        asked.append(prompt)
    assert 20 <= len(asked) <= 21
    simulation.run_until(lambda: asked[-1].state is PromptState.AIRED, 200)
    assert 0 < (wait := simulation.core.dispatcher.prompts_open_in()) <= 0.2 / 40 * DAY
    assert simulation.run(wait - 2).ask() is None
    assert simulation.run(3).ask()
    assert len(jobs_on(simulation.run(HOUR), "paid")) == ambient
    assert (simulation.alerts, simulation.core.director.underruns) == ([], 0)


@pytest.mark.slow
@pytest.mark.parametrize("share", [1, None, 0.5])
@pytest.mark.parametrize("free", [[], [steady("free", 124 / 24 / 0.25)]], ids=["alone", "beside supply 0.25"])
@pytest.mark.sampled(1)
def test_a_channel_that_money_limits_is_paced_and_raises_no_alarm(share, free):
    simulation = channel([*free, paid()], 350, share=share).run(HOUR)
    status = simulation.status()
    assert (simulation.alerts, status["verdict"]["level"], status["paced"]) == ([], "ok", True)
    assert status["expected_fresh_share"] == pytest.approx(0.094 + 0.25 * len(free), abs=0.01)
    assert (status["lead_seconds"] >= 25, status["underruns"], status["more_servers"]) == (True, 0, None)
    assert status["spending"]["spent"] == pytest.approx(350 * (0.02 + 0.93 / 24), abs=0.5)
    assert status["spending"]["per_fresh_minute"] == pytest.approx(2.4 * 5 / 15 if free else 2.4, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("death", [HANG, REFUSAL])
@pytest.mark.sampled(1)
def test_a_fault_still_warns_and_pages_under_a_budget_and_the_incident_ends(death):
    gpu = dying(0.25, death, 900, 2400)
    simulation = channel([gpu, paid()], 20).run(2400)
    assert [alert.name for alert in simulation.alerts] == [AlertName.WARNING, AlertName.INCIDENT_STARTED]
    simulation.run_until(lambda: simulation.alerts[-1].name is AlertName.INCIDENT_ENDED, HOUR)


def test_nothing_is_spent_while_a_free_generator_keeps_up_and_money_bridges_its_outage():
    simulation = channel([dying(2, REFUSAL, 600, 900), paid()], 5000).run(300)
    simulation.ask()
    assert simulation.run(300).core.scheduler.budget.spent_in_all == 0
    bridged = simulation.run(400).core.scheduler.budget.spent_in_all
    assert (simulation.core.director.underruns, bridged) == (0, pytest.approx(300 / 5 * 0.2, rel=0.2))
    assert simulation.run(600).core.scheduler.budget.spent_in_all == bridged


def test_with_ample_money_a_slow_free_generator_is_never_idle_and_the_rest_is_bought():
    simulation = channel([steady("free", 20, 120), paid()], 100_000).run(HOUR)
    assert len(jobs_on(simulation, "free")) >= 0.99 * HOUR / 20
    assert len(jobs_on(simulation, "paid")) == pytest.approx(0.75 * HOUR / 5, rel=0.03)
    assert simulation.core.director.underruns == 0


@pytest.mark.parametrize(
    ("use", "buys_ambient", "answered_by"), [("gap", True, "free"), ("prompts", False, "paid"), ("both", True, "paid")]
)
def test_the_operator_chooses_what_money_is_for(use, buys_ambient, answered_by):
    choice = {"paid_fills_gap": use != "prompts", "paid_answers_prompts": use != "gap"}
    simulation = channel([steady("free", 20), paid()], 100, **choice).run(600)
    prompt = simulation.ask()
    simulation.run_until(lambda: prompt.state is PromptState.AIRED, 60)
    assert (bool(jobs_on(simulation, "paid")), len(jobs_on(simulation, answered_by, requested=True))) == (
        buys_ambient,
        1,
    )


def test_prompts_stay_open_on_a_free_generator_when_the_money_is_gone():
    simulation = channel([steady("free", 20), paid()], 0, paid_answers_prompts=True).run(100)
    prompt = simulation.ask()
    simulation.run_until(lambda: prompt.state is PromptState.AIRED, 60)
    assert simulation.core.scheduler.budget.spent_in_all == 0


def test_a_job_that_is_billed_whole_is_not_cancelled_for_a_prompt():
    simulation = channel([paid(4)], 100_000).run(600)
    for _ in range(20):
        simulation.ask()
        simulation.run(31)
    assert not any(job.cancelled for job in simulation.started)


@pytest.mark.slow
def test_a_job_that_hangs_is_stopped_where_the_money_ends():
    simulation = channel([model("paid", lambda job, now: HANG, options={"price": Price(per_hour=36)})], 5).run(DAY / 8)
    (job,) = simulation.started
    assert (job.deadline_seconds, job.generator.failures) == (pytest.approx(470), {FailureReason.DEADLINE: 1})
    assert simulation.core.scheduler.budget.spent_in_all == pytest.approx(4.7)


@pytest.mark.parametrize("per_day", [0, 0.04])
@pytest.mark.sampled(1)
def test_a_budget_too_small_for_any_job_by_the_hour_starts_none(per_day):
    simulation = channel([paid(20, Price(per_hour=36))], per_day).run(HOUR)
    assert (simulation.started, simulation.core.dispatcher.prompts_open_in()) == ([], float("inf"))


@pytest.mark.slow
def test_a_chain_is_finished_without_waiting_its_turn():
    simulation = channel([paid(chain_links=3)], 100).run(2 * HOUR)
    links = [job.link_number for job in simulation.started if 600 < job.started < 1.8 * HOUR]
    assert links.count(1) - 1 <= links.count(3) > 5


def test_a_price_without_a_budget_is_only_counted_and_a_live_budget_then_binds():
    simulation = channel([paid(20, BY_HOUR)], None, share=0.25).run(HOUR)
    assert simulation.status()["spending"]["spent"] == pytest.approx(2.5, abs=0.02)
    simulation.change_policy(replace(simulation.policy, per_day=2))
    started = len(simulation.started)
    assert len(simulation.run(HOUR).started) == started
    assert simulation.core.dispatcher.prompts_open_in() == pytest.approx(DAY - 2 * HOUR + 0.53 / 2.5 * HOUR, abs=1900)
    assert simulation.alerts == []
