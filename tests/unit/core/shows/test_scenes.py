"""A show's scenes on the simulation."""

from collections import Counter

import pytest

from streamd.core.clips import AirKind
from streamd.core.events import PromptOnAir
from streamd.core.refusals import Refused
from streamd.core.values.failures import FailureReason
from tests.support.shows import CLIP, ShowSimulation, berlin
from tests.support.simulation import HANG, clips_in, is_arrival, model, steady

NOON = "2027-01-11 12:00"
SUPPLIES = pytest.mark.parametrize(("supply", "share"), [(0.25, 0.25), (2, 1)])


def at_supply(supply, share, start=NOON, **options):
    return ShowSimulation([steady("gpu", CLIP / supply)], start, expected_fresh_share=share, **options)


def until(channel, condition):
    for _ in range(20_000):
        if condition():
            return channel
        channel.run(0.25)
    raise AssertionError("it never came to that")


def test_a_scenes_clips_are_made_side_by_side_and_air_in_order_though_the_first_comes_last():
    def outcome(job, now):
        return 30 if job.order.prompt.running_order == 1 else 5, None

    channel, made = ShowSimulation([model(name, outcome) for name in "ab"], NOON), []
    channel.observers.append(lambda event: is_arrival(event) and made.append(event.entry.clip.running_order))
    assert (channel.run(29).core.director.on_air.kind, channel.core.buffer.lead_seconds, made[0]) == (
        AirKind.SLATE,
        0,
        2,
    )
    assert channel.run(4).core.director.on_air.clip.running_order == 1
    assert channel.run(600).witness.faults == []


def test_a_clip_that_fails_for_good_is_left_out_and_its_scene_airs():
    def outcome(job, now):
        return 2, FailureReason.SERVER_ERROR if job.order.prompt.running_order == 4 else None

    channel = ShowSimulation([model("gpu", outcome)], NOON).run(120)
    assert list(map(sorted, channel.witness.made.values()))[:2] == [[1, 2], [3, 5, 6]]
    assert (channel.witness.faults, channel.status()["lost_clips"], channel.witness.scenes_aired > 5) == ([], 1, True)


def test_an_outage_uses_up_no_scene():
    reason = FailureReason.CONNECTION
    channel = ShowSimulation([model("gpu", lambda job, now: (0.01, reason) if now < 7200 else (2, None))], NOON)
    assert len(channel.run(7100).open_scenes) <= 2
    assert (next(iter(map(sorted, channel.run(400).witness.made.values()))), channel.status()["lost_clips"]) == (
        [1, 2],
        0,
    )


@pytest.mark.slow
@SUPPLIES
@pytest.mark.sampled(1)
def test_a_healthy_channel_changes_show_with_a_full_reserve_and_alerts_nobody(supply, share):
    channel = at_supply(supply, share, "2027-01-11 19:00").run(7200)
    day, night = channel.witness.changes
    assert (day.show, night.show, night.kind, night.lead >= 29) == ("day", "night", AirKind.FRESH, True)
    assert night.date - berlin("2027-01-11 20:00") < 4 * CLIP
    assert (channel.alerts, channel.witness.faults) == ([], [])
    assert channel.core.director.aired.seconds(AirKind.FRESH) > 0.93 * share * 7200


@pytest.mark.slow
def test_the_next_show_gets_no_gpu_time_until_its_hour_is_near():
    channel = at_supply(0.25, 0.25, "2027-01-11 18:00")
    assert channel.run(6000).status()["footage"]["night"]["fresh_seconds"] == 0
    assert channel.run(1150).status()["footage"]["night"]["fresh_seconds"] >= 30


@pytest.mark.slow
def test_hours_with_no_show_have_the_channels_own_prompts():
    channel = at_supply(0.25, 0.25, "2027-01-11 19:00", hours=["19:30-20:00"], night=False).run(7200)
    assert [change.show for change in channel.witness.changes] == [None, "day", None]


@pytest.mark.slow
@SUPPLIES
@pytest.mark.sampled(1)
def test_the_operator_switches_to_a_show_with_no_footage_and_hands_back(supply, share):
    channel = at_supply(supply, share).run(1800)
    channel.core.schedule.choose("night")
    assert (channel.run(0.5).core.schedule.on_air, channel.core.schedule.next_show) == ("day", ("night", 0))
    assert (channel.run(90).core.schedule.on_air, channel.core.schedule.next_show) == ("night", None)
    channel.run(900).core.schedule.choose(None)
    assert channel.run(4 * CLIP + 1).core.schedule.on_air == "day"
    assert [alert for alert in channel.run(900).alerts if alert.severity == "page"] == []
    assert channel.witness.faults == []


def test_an_unknown_show_is_refused_with_the_known_ones():
    with pytest.raises(Refused, match="use one of day, night"):
        at_supply(2, 1).core.schedule.choose("dusk")


def test_a_show_that_cannot_open_leaves_the_other_on_air_and_the_outage_pages():
    outcome = lambda job, now: (2, None) if now < 600 else (0.01, FailureReason.CONNECTION)  # noqa: E731
    channel = ShowSimulation([model("gpu", outcome)], "2027-01-11 19:00").run(4500)
    assert (channel.core.schedule.on_air, channel.core.director.on_air.kind) == ("day", AirKind.RERUN)
    assert [problem.subject for problem in channel.core.reporters[-1].problems_to_alert(channel.now)] == ["show"]
    assert any(alert.severity == "page" for alert in channel.alerts)


@pytest.mark.slow
@SUPPLIES
@pytest.mark.sampled(1)
def test_a_prompt_waits_for_the_scenes_end_and_its_estimate_allows_for_that(supply, share):
    channel, errors, waits = at_supply(supply, share).run(1800), [], []
    channel.observers.append(lambda event: isinstance(event, PromptOnAir) and waits.append(event.seconds))
    for number in range(60):
        prompt = channel.run(61 + number % 17).ask()
        estimate = channel.run(0).core.dispatcher.estimates(channel.now)[prompt.id]
        until(channel, lambda: prompt.state.final)  # noqa: B023
        errors.append(estimate - waits[-1])
    assert channel.witness.faults == []
    assert abs(sum(errors)) / len(errors) < 2.5


def test_a_scene_goes_on_after_a_held_slate_before_the_show_changes():
    channel = at_supply(2, 1, "2027-01-11 19:55")
    until(
        channel,
        lambda: channel.now > 240 and (slot := channel.core.director.on_air).starts_scene and "1" in slot.clip.title,
    )
    scene = channel.core.director.on_air.clip.scene
    channel.core.director.force_slate(True)
    channel.run(120).core.director.force_slate(False)
    assert channel.run(10).core.director.on_air.clip.scene == scene
    assert channel.run(15).core.schedule.on_air == "night"


def test_a_withheld_scene_is_made_no_further_and_holds_up_no_other():
    channel = at_supply(0.25, 0.25)
    until(channel, lambda: channel.open_scenes and [3] in channel.witness.made.values())
    channel.core.clips.act("withhold", (clip := clips_in(channel.core)[AirKind.FRESH][-1]).id, 0)
    assert channel.run(600).witness.made[clip.scene] == [3]
    assert [each.id for each in clips_in(channel.core)["withheld"]] == [clip.id]
    assert len(channel.witness.made) > 8


@pytest.mark.slow
def test_one_show_does_not_evict_the_others_reruns():
    channel = at_supply(2, 1, "2027-01-11 19:30", rerun_bytes=100).run(7200)
    counts = Counter(clip.show for clip in clips_in(channel.core)[AirKind.RERUN])
    assert min(counts["day"], counts["night"]) >= 45


def test_a_generator_that_needs_a_picture_gets_only_clips_that_have_one():
    channel, made = ShowSimulation([steady("text", 4), steady("pictures", 4, needs_picture=True)], NOON), []
    channel.lineup.has_picture = lambda prompt: prompt.running_order % 2 == 1
    channel.observers.append(lambda event: is_arrival(event) and made.append(event.entry.clip))
    assert channel.run(600).witness.faults == []
    assert {clip.running_order % 2 for clip in made if clip.generator == "pictures"} == {1}


@pytest.mark.slow
@pytest.mark.parametrize("hangs_from", [-1, 1000], ids=["from its first job", "later"])
@pytest.mark.sampled(1)
def test_a_hung_generator_holds_up_no_scene_while_another_works(hangs_from):
    hanging = model("a", lambda job, now: HANG if hangs_from < now < 6000 else (4, None))
    channel = ShowSimulation([hanging, steady("b", 4)], NOON).run(9000)
    assert channel.core.director.aired.seconds(AirKind.FRESH) > 0.99 * 9000
    assert (channel.witness.faults, channel.status()["lost_clips"]) == ([], 0)
    assert not channel.core.scheduler.generators["a"].hangs


def test_of_two_takes_of_a_clip_only_the_first_is_kept():
    late = model("a", lambda job, now: (20 if 300 < now < 400 else 4, None))
    channel = ShowSimulation([late, steady("b", 4)], NOON).run(900)
    made = [number for scene in channel.witness.made.values() for number in scene]
    delivered = sum(generator.delivered for generator in channel.core.scheduler.generators.values())
    assert (channel.witness.faults, len(set(made)), delivered > len(made) + 1) == ([], len(made), True)


def test_the_generator_does_not_idle_while_prompts_wait_for_a_scenes_end():
    channel = at_supply(2, 1, target_seconds=3000).run(300)
    until(channel, lambda: (slot := channel.core.director.on_air).starts_scene and slot.clip.title == "day 1")
    busy_before, _, _ = channel.gpu_seconds, channel.ask("a"), channel.ask("b")
    assert channel.run(4 * CLIP).gpu_seconds - busy_before > 15


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "changes"), [("19:57", {}), ("19:00", {"target_seconds": 300}), ("19:00", {"rerun_bytes": 0})]
)
@pytest.mark.sampled(1)
def test_the_next_show_never_airs_before_its_hour(start, changes):
    day, night = at_supply(0.25, 0.25, f"2027-01-11 {start}", **changes).run(4500).witness.changes
    assert (day.show, night.show) == ("day", "night")
    assert 0 <= night.date - berlin("2027-01-11 20:00") <= 4 * CLIP


@pytest.mark.slow
@pytest.mark.parametrize(
    ("supply", "share", "changes"),
    [(1.2, 1, {}), (1.05, 1, {}), (0.25, 0.25, {"pacing": False, "target_seconds": 120})],
)
@pytest.mark.sampled(1)
def test_a_start_and_a_change_page_nobody_on_a_channel_with_little_to_spare(supply, share, changes):
    channel = at_supply(supply, share, "2027-01-11 19:00", **changes).run(5400)
    assert [alert for alert in channel.alerts if alert.severity == "page"] == []


def test_a_first_scene_that_takes_long_pages_nobody_while_its_clips_come():
    channel = ShowSimulation([steady("gpu", 1100)], NOON, expected_fresh_share=0.004).run(2300)
    assert (channel.alerts, channel.witness.scenes_aired > 0) == ([], True)


def test_a_scene_that_is_withheld_on_air_comes_back_whole_as_a_rerun():
    channel = at_supply(2, 1).run(300)
    until(channel, lambda: (slot := channel.core.director.on_air).starts_scene and slot.clip.title == "day 1")
    clip = channel.run(CLIP + 1).core.director.on_air.clip
    channel.core.clips.act("withhold", clip.id, 0)
    channel.run(5).core.clips.act("reinstate", clip.id, 0)
    kinds = [kind for kind, clips in clips_in(channel.core).items() for each in clips if each.scene == clip.scene]
    assert kinds == [AirKind.RERUN] * 4
