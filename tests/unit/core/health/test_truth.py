"""The verdict, the forecast and viewers' estimates against what then happens, on troubled simulated hardware."""

import pytest

from streamd.core.values.failures import FailureReason
from tests.support.days import CHANNELS, CLIP, Server, first_estimates, live_through, share_that_came_true
from tests.support.simulation import DAY, FOREVER, Simulation, model, steady

HOURS = 3600
SLOW_AND_FAST = ["supply 0.25", "supply 2"]


def verdict(simulation):
    return simulation.core.health.verdict(simulation.now)


def with_a_hang(supply, seconds, target=30, share=1):
    server = Server(supply, 1, hangs=[(1000, 1000 + seconds)])
    return Simulation([model("gpu", server)], target, share=share, alarms=True).run(1000)


@pytest.mark.slow
@pytest.mark.parametrize("channel", SLOW_AND_FAST)
@pytest.mark.parametrize("seconds", [2 * HOURS, pytest.param(DAY, marks=pytest.mark.long)])
@pytest.mark.sampled(1)
def test_hangs_and_restarts_bring_no_ask_for_servers_and_a_true_time_until_empty(channel, seconds):
    findings = live_through("restarts", channel, 1, seconds)
    assert (findings.false_asks, findings.worst_forecast < 0.25) == (0, True)


@pytest.mark.slow
@pytest.mark.parametrize("channel", CHANNELS)
@pytest.mark.sampled(1)
def test_a_heavy_tail_brings_no_ask_for_servers(channel):
    assert live_through("heavy-tailed", channel, 1, 2 * HOURS).false_asks == 0


@pytest.mark.slow
@pytest.mark.parametrize("channel", SLOW_AND_FAST)
@pytest.mark.sampled(1)
def test_a_lasting_slowdown_brings_an_ask_within_five_jobs_and_none_before(channel):
    findings = live_through("slowdown", channel, 1, HOURS)
    assert (findings.false_asks, findings.jobs_until_asked <= 5) == (0, True)


@pytest.mark.slow
@pytest.mark.parametrize("channel", SLOW_AND_FAST)
@pytest.mark.sampled(1)
def test_first_estimates_come_true_across_restarts(channel):
    assert share_that_came_true(first_estimates(channel, 1, restarts=True, seconds=2 * HOURS)) >= 0.9


@pytest.mark.parametrize("slowdown", [1.3, 2, 5, 0.5])
def test_a_new_pace_is_the_supply_after_five_jobs_and_the_servers_to_add_follow_from_it(slowdown):
    simulation = Simulation([model("gpu", Server(0.45, 1, slow_from=1000, slowdown=slowdown))]).run(1000)
    first = len(simulation.started)
    simulation.run_until(lambda: sum(bool(job.rendered_at) for job in simulation.started[first:]) == 5)
    outlook = simulation.forecast
    assert outlook.supply == pytest.approx(0.45 / slowdown, rel=0.08)
    assert outlook.more_servers == int(1 / outlook.supply)


def test_the_servers_to_add_are_those_for_the_declared_share():
    assert "Add 1 more server " in verdict(Simulation([steady("gpu", 20)], share=0.5).run(1200)).advice


def test_three_good_jobs_after_a_hang_the_pace_is_as_before_and_nothing_is_asked():
    simulation = with_a_hang(2.5, 190).run(190)
    made = len(simulation.made)
    simulation.run_until(lambda: len(simulation.made) == made + 3)
    assert (simulation.forecast.supply, simulation.forecast.empty_in) == (pytest.approx(2.5, rel=0.05), FOREVER)
    assert (verdict(simulation).cause, verdict(simulation).advice[:8]) == (None, "Nothing.")


def test_all_is_well_three_good_jobs_after_a_hang_that_the_buffer_rode_out():
    simulation = with_a_hang(2.5, 25, target=45).run(24)
    assert verdict(simulation).level == "warning"
    made = len(simulation.made)
    assert verdict(simulation.run_until(lambda: len(simulation.made) == made + 3)).level == "ok"


def test_an_overdue_job_is_named_with_the_lead_as_the_time_left():
    simulation = with_a_hang(1.3, 600)
    while "overdue" not in (verdict(simulation.run(0.5)).cause or ""):
        assert verdict(simulation).cause is None
    status = simulation.status()
    assert status["empty_in_seconds"] == pytest.approx(status["lead_seconds"], abs=0.1)
    assert (status["generators"][0]["overdue"], status["generators"][0]["jobs"][0]["overdue"]) == (True, True)


def test_a_held_slate_does_not_hide_a_hang():
    simulation = with_a_hang(2, 600).run(15)
    simulation.core.director.force_slate(True)
    held = verdict(simulation.run(2))
    assert (held.level, "overdue" in held.cause, held.remedies[0].action) == ("held", True, "slate_off")
    assert ("streamd set" in held.advice, "streamd set --slate off" in held.action) == (False, True)


def test_hangs_that_keep_coming_are_named_though_they_are_no_part_of_the_pace():
    server = Server(1.2, 1, hangs=[(start, start + 20) for start in range(600, 3000, 50)])
    simulation = Simulation([model("gpu", server)], alarms=True).run(600)
    causes = {verdict(simulation.run(1)).cause for _ in range(1000)}
    assert any("of the last 50 jobs on gpu hung" in (cause or "") for cause in causes)


@pytest.mark.parametrize("works_until", [0, 100])
@pytest.mark.parametrize("prompts", [["only"], ["one", "two"]])
def test_a_generator_that_fails_every_job_is_down_however_short_the_ambient_list(prompts, works_until):
    failing = model("gpu", lambda job, now: (1, None if now < works_until else FailureReason.SERVER_ERROR))
    assert verdict(Simulation([failing], prompts=prompts).run(works_until + 30)).cause.startswith("gpu is down")


@pytest.mark.parametrize(("supply", "share"), [(2, 1), (0.25, 0.25)])
@pytest.mark.sampled(1)
def test_draining_the_only_generator_and_taking_it_back_alerts_nobody(supply, share):
    simulation = Simulation([steady("gpu", CLIP / supply)], share=share, alarms=True).run(1500)
    before = len(simulation.alerts)
    simulation.core.scheduler.drain("gpu", True)
    prompt = simulation.run(900).ask()
    assert (
        simulation.core.coming.delay(prompt, simulation.core.health.view(simulation.now)),
        verdict(simulation).cause,
    ) == (
        "paused",
        "gpu is drained.",
    )
    simulation.core.scheduler.drain("gpu", False)
    assert simulation.run(600).alerts[before:] == []


def test_a_drained_generator_does_not_excuse_a_hang_of_the_other():
    models = [model("gpu", Server(0.7, 1, hangs=[(1000, FOREVER)])), steady("other", CLIP / 0.7)]
    simulation = Simulation(models, alarms=True).run(900)
    simulation.core.scheduler.drain("other", True)
    before = len(simulation.alerts)
    assert simulation.run(90).alerts[before:] == []
    assert "incident_started" in [alert.name for alert in simulation.run(200).alerts[before:]]


def test_the_estimate_of_a_hung_job_never_rises_and_then_gives_way_to_overdue():
    simulation = with_a_hang(0.25, 600, share=0.25)
    prompt, core, seen = simulation.ask(), simulation.core, []
    while (estimate := core.dispatcher.estimates(simulation.run(1).now).get(prompt.id)) is not None:
        seen.append(estimate if prompt.state == "generating" else FOREVER)
    assert (len(seen) > 3, seen, core.coming.delay(prompt, core.health.view(simulation.now))) == (
        True,
        sorted(seen, reverse=True),
        "overdue",
    )


@pytest.mark.parametrize("paced", [True, False])
def test_during_reruns_viewers_are_told_what_comes_next_and_when(paced):
    simulation = Simulation([model("gpu", Server(0.25, 1))], 60, share=0.25, changes={"pacing": paced}).run(3000)
    errors = []
    for _ in range(40):
        now = simulation.run_until(lambda: simulation.core.director.on_air.kind == "rerun").run(1).now
        coming, making = (
            simulation.core.coming.next_fresh(simulation.core.health.view(now)),
            simulation.core.coming.making(now),
        )
        simulation.run_until(lambda: simulation.core.director.on_air.kind == "fresh")
        assert (simulation.core.director.on_air.clip.title, len(making)) == (coming.title, 1)
        errors.append(abs(simulation.now - now - coming.eta_seconds))
    assert max(errors) < CLIP + 2


def test_a_spare_generator_that_has_hung_gets_a_trial_job_which_clears_it():
    spare = model("spare", lambda job, now: (FOREVER if 500 < now < 530 else 20, None))
    simulation = Simulation([model("gpu", Server(2.5, 1, hangs=[(500, 540)])), spare]).run(900)
    assert (simulation.scheduler.generators["spare"].failures["deadline"], verdict(simulation).cause) == (1, None)


def test_one_job_that_sticks_beside_others_that_go_on_leaves_a_supply():
    stuck = []

    def outcome(job, now):
        stuck.extend([job] if now > 600 and not stuck else [])
        return FOREVER if job in stuck else 10, None

    simulation = Simulation([model("gpu", outcome, options={"max_in_flight": 4})]).run(635)
    assert (stuck[0].is_overdue(simulation.now), simulation.forecast.supply > 0.9) == (True, True)


def test_estimates_hold_where_jobs_queue_on_the_server():
    free_at = [0]

    def serial(job, now):
        free_at[0] = max(free_at[0], now) + 20
        return free_at[0] - now, None

    simulation = Simulation([model("gpu", serial, options={"max_in_flight": 2})], share=0.25).run(1200)
    prompts = [simulation.ask(f"wish {number}") for number in range(6)]
    said = simulation.core.dispatcher.estimates(simulation.now)
    simulation.run(300)
    assert share_that_came_true([(said[each.id], each.air_time - each.received) for each in prompts]) == 1
