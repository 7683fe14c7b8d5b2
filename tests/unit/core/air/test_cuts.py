"""Cuts within a GOP, and the rerun that fills the moment before a requested clip lands."""

from collections import defaultdict
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamd.core.clips import AirKind
from streamd.core.events import ClipRewound, GopCut, PromptOnAir
from streamd.playout.chunks import split_into_chunks
from tests.support.air import Air
from tests.support.simulation import HANG, Simulation, model, steady


def loaded(clip, gop):
    return True


def test_a_requested_clip_cuts_at_the_first_chunk_after_the_protected_time():
    air = Air()
    air.add("a", 240)
    air.play(2)
    air.add("r", prompt_id="1")
    assert [air.core.cut_slot(frames, loaded) for frames in (3, 6, 9, 12)] == [False, False, False, True]
    assert air.events[-2:] == [ClipRewound(air.get("a"), 1), GopCut(0.5)]
    assert (air.play(3), air.director.on_air.gop) == ("RRA", 1)


@pytest.mark.parametrize(
    ("first", "gops", "cuts"), [({}, 0, True), ({"filler": True}, 1, True), ({"prompt_id": "0"}, 3, False)]
)
def test_it_cuts_the_slate_and_a_rerun_at_once_but_never_another_requested_clip(first, gops, cuts):
    air = Air()
    if first:
        air.add("a", 240, **first)
    air.play(gops or 1)
    air.add("r", prompt_id="1")
    assert not air.core.cut_slot(3, lambda clip, gop: False)
    assert air.core.cut_slot(3, loaded) == cuts


@pytest.mark.parametrize("action", ["skip", "withhold", "remove"])
def test_a_clip_that_an_operator_stops_ends_at_the_next_chunk(action):
    air = Air()
    air.add("a", 240)
    air.add("b")
    air.play(1)
    assert not air.core.cut_slot(3, loaded)
    air.core.skip("a") if action == "skip" else air.core.clips.act(action, "a", 0)
    assert (air.core.cut_slot(6, loaded), air.play(2)) == (True, "BB")


def test_a_gop_that_starts_again_at_once_is_a_seam():
    air = Air()
    air.add("a")
    air.core.next_slot(loaded)
    air.core.cut_slot(6, loaded, must=True)
    slots = [air.core.next_slot(loaded) for _ in range(2)]
    assert [(slot.gop, slot.continues) for slot in slots] == [(0, False), (1, True)]


def test_a_withheld_clip_goes_on_from_the_gop_that_was_cut():
    air = Air()
    air.add("a", 240)
    air.play(3)
    air.core.clips.act("withhold", "a", 0)
    air.core.cut_slot(3, loaded)
    air.core.clips.act("reinstate", "a", 0)
    assert (air.play(1), air.director.on_air.gop) == ("A", 2)


def test_a_clip_that_is_evicted_as_its_last_gop_begins_airs_to_its_end():
    air = Air(rerun_bytes=0)
    air.add("a")
    assert (air.play(2), air.get("a"), air.core.cut_slot(3, loaded)) == ("AA", None, False)


@given(st.lists(st.integers(12, 130), min_size=1, max_size=4), st.sets(st.integers(0, 150), max_size=30))
def test_the_slate_comes_at_the_next_chunk_and_costs_no_frame(lengths, presses):
    air, chunk, shown, counted = Air(), 0, defaultdict(set), []
    for index, frames in enumerate(lengths):
        air.add(f"c{index}", frames, **({"follows": f"c{index - 1}", "scene_id": "c0"} if index else {}))
    order = []
    while chunk < 160 or air.buffer.lead_seconds:
        slot = air.core.next_slot(loaded)
        for span in split_into_chunks(slot.frames, 24):
            if span.start and air.core.cut_slot(span.start, loaded):
                break
            assert slot.is_forced == air.director.slate_is_forced
            if slot.kind is AirKind.FRESH:
                shown[slot.clip.id].update(slot.clip.gops[slot.gop][span.start : span.stop])
                order.append(slot.clip.id)
            if (chunk := chunk + 1) in presses or chunk == 155:
                air.core.director.force_slate(chunk != 155 and not air.director.slate_is_forced)
        counted.append(air.core.director.aired.seconds(AirKind.FRESH))
    assert shown == {f"c{index}": set(range(frames)) for index, frames in enumerate(lengths)}
    assert (order, counted) == (sorted(order), sorted(counted))


def test_frames_that_were_cut_do_not_count_as_aired():
    air = Air()
    air.add("a", 240)
    air.core.next_slot(loaded)
    air.core.director.force_slate(True)
    air.core.cut_slot(6, loaded)
    assert (air.core.director.aired.seconds(AirKind.FRESH), air.director.aired.most_frames[AirKind.FRESH]) == (0.25, 24)
    air.core.next_slot(loaded)
    air.core.director.force_slate(False)
    air.core.next_slot(loaded)
    assert air.core.director.aired.seconds(AirKind.FRESH) == 1.25


def asked_every_while(simulation, count=40):
    simulation.run(300)
    for number in range(count):
        simulation.ask(f"Prompt {number}")
        simulation.run(40 + number % 7)
    return simulation


def test_no_requested_clip_waits_for_an_ambient_one_that_has_only_just_begun():
    simulation = asked_every_while(Simulation([steady("gpu", 3)], alarms=True))
    waits = [event.stages["waiting_for_air"] for event in simulation.of(PromptOnAir)]
    assert (len(waits), max(waits) < 1.1) == (40, True), "the simulation cuts only between GOPs"
    assert 0 < simulation.core.director.aired.seconds(AirKind.RERUN) < 40
    assert (simulation.core.director.underruns, simulation.alerts) == (0, [])


def test_without_cutting_no_rerun_stands_in():
    assert (
        asked_every_while(Simulation([steady("gpu", 3)], cutting=False)).core.director.aired.seconds(AirKind.RERUN) == 0
    )


def test_the_rerun_gives_way_if_the_requested_clip_does_not_come():
    hanging = model("gpu", lambda job, now: HANG if job.order.prompt.id else (3, None), frames=360)
    simulation = asked_every_while(Simulation([hanging, steady("spare", 6, 360)], 120))
    reruns = [
        sum(slot.frames for slot in run) / 24
        for kind, run in groupby(simulation.slots, lambda s: s.kind)
        if kind is AirKind.RERUN
    ]
    assert 0 < max(reruns) < 7


def test_a_flood_of_prompts_does_not_make_the_fresh_share_low():
    simulation = Simulation([steady("gpu", 2)]).run(300)
    for number in range(400):
        simulation.ask(f"Prompt {number}")
        simulation.run(6.7)
    assert 0.94 < simulation.fresh_share.value < 1
