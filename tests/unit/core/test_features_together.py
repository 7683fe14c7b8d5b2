"""Cases in which two of core's features meet, each in one scenario. test_stateful.py draws them at random."""

from collections import Counter
from itertools import groupby, pairwise

import pytest

from streamd.core.clips import AirKind
from streamd.core.events import GopCommitted
from streamd.core.values.entry import Hold
from streamd.core.values.failures import FailureReason
from streamd.core.values.requested import RequestedPrompt
from streamd.core.values.spec import Price
from streamd.h3.plan import ClipPlan
from tests.support.days import Server
from tests.support.shows import CLIP, ShowSimulation
from tests.support.simulation import FOREVER, HANG, REFUSAL, Simulation, hardware, model, steady

NOON = "2027-01-11 12:00"
PAID = Price(per_clip=0.2)


def verdict(simulation):
    return simulation.core.health.verdict(simulation.now)


def undecided(channel):
    return [entry for entry in channel.core.library.unpassed() if entry.standing.hold is Hold.APPROVAL]


def release(channel, entry):
    channel.core.clips.act("release", entry.clip.id, channel.now)


def test_a_chain_that_is_half_made_when_a_show_begins_opens_no_way_to_the_prompts_money():
    gpu = steady("gpu", 3, price=PAID, chain_links=20)
    channel = ShowSimulation([gpu], "2027-01-11 07:59:50", night=False, per_day=200)
    for _ in range(90):
        assert channel.run(10).core.dispatcher.prompts_open_in() == 0
    assert channel.core.scheduler.budget.spent < 200 * (0.02 + 900 / 86_400) + 20 * 0.2


def test_a_prompt_ends_when_a_word_of_its_spoken_line_is_blocked():
    simulation = Simulation([steady("gpu", 3)]).run(60)
    prompt = RequestedPrompt("p", "A cook", 60, sender="a", plan=ClipPlan("Pip waves.", "Pip", "A weasel!"))
    simulation.core.add_prompt(prompt)
    simulation.core.prompts.admit(prompt, None)
    simulation.run_until(lambda: prompt.state == "airing").core.takedowns.set_block_list(lambda text: "weasel" in text)
    while simulation.core.takedowns.go_on_rechecking():
        pass
    assert prompt.state == "rejected"


def test_an_idle_channel_airs_a_fresh_scene_of_a_show_that_has_no_reruns():
    channel = ShowSimulation([steady("gpu", 3)], "2027-01-11 19:50", idle_after_seconds=60).run(590)
    slate = channel.core.director.aired.seconds(AirKind.SLATE)
    assert channel.run(600).core.schedule.on_air == "night"
    assert channel.core.director.aired.seconds(AirKind.SLATE) == slate
    assert channel.core.director.on_air.kind is AirKind.RERUN


def test_the_first_take_that_is_approved_fills_the_place_and_the_other_goes():
    late = model("a", lambda job, now: (20 if 7 < now < 9 else 4, None))
    channel = ShowSimulation([late, steady("b", 4)], NOON, approves_clips=True, most_pending=50, target_seconds=60)
    places = Counter(entry.clip.running_order for entry in undecided(channel.run(90)))
    takes = [entry for entry in undecided(channel) if places[entry.clip.running_order] == 2]
    assert len(takes) == 2
    release(channel, takes[1])
    assert channel.core.library.get(takes[0].clip.id) is None
    for entry in sorted(undecided(channel), key=lambda entry: entry.clip.running_order):
        release(channel, entry)
    assert channel.run(90).witness.faults == []
    assert takes[1].plays


def test_a_released_scene_airs_though_an_earlier_one_is_undecided():
    channel = ShowSimulation([steady("gpu", 2)], NOON, approves_clips=True).run(60)
    second = [entry for entry in undecided(channel) if entry.clip.title == "day 1"]
    for entry in second:
        release(channel, entry)
    assert channel.run(2).core.director.on_air.clip.id == second[0].clip.id


@pytest.mark.parametrize("how", ["prompt", "cancel"])
@pytest.mark.sampled(1)
def test_the_warning_of_a_hang_stays_until_a_clip_comes(how):
    simulation = Simulation([hardware(20, hangs=(3000, 3100))], 120, share=0.25, alarms=True).run(3000)
    simulation.run_until(lambda: verdict(simulation).level == "warning")
    if how == "prompt":
        simulation.ask()
    else:
        simulation.core.clips.act("withhold", simulation.scheduler.jobs[0].id, simulation.now)
    gpu = simulation.run(2).scheduler.generators["gpu"]
    assert gpu.cancelled == 1
    delivered = gpu.delivered
    while gpu.delivered == delivered:
        assert verdict(simulation).level == "warning"
        simulation.run(1)


@pytest.mark.parametrize("drained_for", [5, 300])
def test_a_hung_generator_that_is_drained_repaired_and_resumed_starts_afresh(drained_for):
    hangs = [False]
    simulation = Simulation([model("gpu", lambda job, now: HANG if hangs[0] else (3, None))], alarms=True).run(300)
    hangs[0] = True
    simulation.run_until(lambda: verdict(simulation).level == "warning").scheduler.drain("gpu", True)
    hangs[0], before = False, len(simulation.alerts)
    simulation.run(drained_for).scheduler.drain("gpu", False)
    assert verdict(simulation).cause is None
    assert simulation.run(300).alerts[before:] == []


def test_no_incident_ends_in_the_middle_of_a_hang():
    gpu = hardware(14, hangs=(1000, FOREVER))
    simulation = Simulation([gpu], share=0.3, alarms=True, changes={"recovery_seconds": 15}).run(4000)
    assert [alert.name for alert in simulation.alerts] == ["warning", "incident_started"]


def test_the_advice_holds_steady_on_a_channel_that_keeps_running_dry():
    simulation = Simulation([hardware(4.5, failure_rate=0.1)], 3, alarms=True).run(600)
    seen = []
    for _ in range(1500):
        said, status = verdict(simulation.run(1)), simulation.status()
        seen.append((said.advice or "").partition(".")[0])
        assert not ("buffer is empty" in said.summary and status["empty_in_seconds"] != 0)
    spells = [len(list(seconds)) for advice, seconds in groupby(seen) if advice == "Nothing"]
    assert simulation.core.director.underruns > 20
    assert seen.count("Raise it") > 1000
    assert len(spells) < simulation.core.director.underruns / 4


def test_no_server_is_asked_for_while_one_is_drained():
    simulation = Simulation([steady("a", 8), steady("b", 8)]).run(300)
    simulation.scheduler.drain("b", True)
    assert simulation.run(100).status()["more_servers"] is None


@pytest.mark.parametrize("fault", [HANG, (1, FailureReason.CRASHED)])
def test_the_advice_names_no_server_for_a_function(fault):
    function = model("own", lambda job, now: fault if now > 100 else (3, None), options={"is_a_server": False})
    assert "streamd's log" in verdict(Simulation([function]).run(125)).advice


@pytest.mark.parametrize(("target", "since"), [(30, 3000), (120, 900)], ids=["a full reserve", "one that is filling"])
@pytest.mark.sampled(1)
def test_on_a_paced_channel_the_countdown_to_the_next_clip_is_true_and_smooth(target, since):
    simulation = Simulation([model("gpu", Server(0.15, 1))], target, share=0.15, prepare_seconds=1).run(since)
    core, told, starts = simulation.core, [], []

    def note_start(event):
        if isinstance(event, GopCommitted) and event.slot.kind == "fresh" and event.slot.starts_scene:
            starts.append(event.date)

    simulation.observers.append(note_start)
    for _ in range(900):
        coming = core.coming.next_fresh(core.health.view(simulation.run(1).now))
        told += [] if coming.eta_seconds is None else [(len(starts), simulation.now + coming.eta_seconds)]
    simulation.run(120)
    errors = sorted(abs(promised - starts[number]) for number, promised in told)
    jumps = [abs(later - earlier) for (one, earlier), (other, later) in pairwise(told) if one == other]
    assert len(told) > 800
    assert errors[-1] < 2 * CLIP
    assert max(jumps) < 2 * CLIP


@pytest.mark.parametrize("can_cancel", [True, False])
def test_after_an_outage_the_waiting_prompt_goes_first(can_cancel):
    gpu = model("gpu", lambda job, now: REFUSAL if 100 < now < 900 else (20, None), options={"can_cancel": can_cancel})
    simulation = Simulation([gpu]).run(200)
    prompt, made = simulation.ask(), len(simulation.made)
    assert simulation.run(800).made[made].prompt_id == prompt.id


def test_a_prompt_that_brings_the_generator_down_is_not_used_to_probe_it():
    gpu = model("gpu", lambda job, now: (1, FailureReason.CRASHED) if job.order.prompt.id else (3, None))
    simulation = Simulation([gpu]).run(60)
    prompt = simulation.ask()
    assert simulation.run(300).scheduler.generators["gpu"].failures.total() == 4
    assert prompt.state == "failed"


@pytest.mark.parametrize(("per_day", "clips"), [(0.5, 0), (0.7, 2)])
@pytest.mark.sampled(1)
def test_a_scene_starts_only_if_all_of_it_can_be_paid_for(per_day, clips):
    channel = ShowSimulation([steady("gpu", 3, price=PAID)], NOON, per_day=per_day).run(3600)
    assert channel.core.scheduler.generators["gpu"].delivered == clips
    assert bool(channel.witness.scenes_aired) == bool(clips)


@pytest.mark.parametrize("price", [PAID, Price(per_hour=3)])
@pytest.mark.parametrize("links", [1, 3])
def test_the_least_budget_is_the_least(price, links):
    def jobs_under(per_day):
        gpu = steady("gpu", 3, price=price, chain_links=links)
        return len(Simulation([gpu], changes={"per_day": per_day}).run(2).started)

    least = price.least_budget(links, 0.05)
    assert (jobs_under(least - 0.011), jobs_under(least)) == (0, 1)
