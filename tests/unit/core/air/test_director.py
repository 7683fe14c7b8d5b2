"""What airs next."""

import re
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamd.core.clips import AirKind, Clip
from streamd.core.events import AlertRaised, ClipDropped, FreshResumed, Underrun
from streamd.media.format import split_into_gops
from tests.support.air import Air
from tests.support.simulation import Simulation, steady


def test_the_slate_at_start_is_no_underrun_and_gives_way_at_the_next_gop():
    air = Air()
    assert air.play(3) == "---"
    air.add("a")
    assert air.play(1) == "A"
    assert air.director.underruns == 0


def test_each_fall_counts_once():
    air = Air()
    air.add("a")
    air.add("b")
    assert air.play(10) == "AABBaabbaa"
    assert air.director.underruns == 1
    air.add("c")
    assert re.fullmatch(r"CC(aa|bb|cc){3}", air.play(8))
    assert air.director.underruns == 2
    assert air.director.aired.frames == {AirKind.FRESH: 6 * 24, AirKind.RERUN: 12 * 24, AirKind.SLATE: 0}


def test_a_rerun_plays_to_its_end():
    air = Air()
    air.add("a", 96)
    assert air.play(5) == "AAAAa"
    air.add("b")
    assert air.play(5) == "aaaBB"


def test_lead_counts_only_fresh_footage_that_has_not_aired():
    air = Air()
    air.add("f", filler=True)
    air.add("a", 124)
    assert air.buffer.lead_seconds == pytest.approx(124 / 24)
    air.play(1)
    assert air.buffer.lead_seconds == pytest.approx(103 / 24)
    air.play(9)
    assert air.buffer.lead_seconds == 0


def test_filler_airs_before_the_first_clip_without_an_underrun():
    air = Air()
    air.add("f", filler=True)
    assert air.play(4) == "ffff"
    assert air.director.underruns == 0


def test_reruns_are_kept_by_bytes_and_filler_is_not_among_them():
    air = Air(rerun_bytes=25)
    air.add("f", size=99, filler=True)
    for name in "abc":
        air.add(name, size=10)
    air.play(6)
    assert set(air.buffer.reruns.scenes) == {"f", "b", "c"}
    assert [event.clip.id for event in air.events if isinstance(event, ClipDropped)] == ["a"]


def test_a_rehearsal_never_displaces_real_footage():
    air = Air(rerun_bytes=2)
    air.add("a")
    air.add("r", rehearsal=True)
    air.add("s", rehearsal=True)
    air.play(6)
    assert set(air.buffer.reruns.scenes) == {"a", "s"}


def test_a_clip_that_the_disk_is_late_with_resumes_where_it_stopped():
    air = Air()
    air.add("a", 72)
    assert air.play(3, lambda clip, gop: gop == 0) == "A--"
    slot = air.director.next(lambda clip, gop: True)
    assert (slot.kind, slot.gop, slot.continues, air.director.underruns) == (AirKind.FRESH, 1, False, 1)


def test_a_dropped_rerun_leaves_the_air_at_once():
    air = Air()
    air.add("f", 96, filler=True)
    assert air.play(1) == "f"
    air.core.takedowns.drop(air.get("f"))
    assert air.play(1) == "-"


def test_a_requested_clip_cuts_into_an_ambient_one_that_has_had_its_time_and_that_one_resumes():
    air = Air()
    air.add("a", 144)
    air.add("b")
    assert air.play(1) == "A"
    air.add("r", prompt_id="1")
    assert air.play(2) == "AR"
    air.add("s", prompt_id="2")
    assert air.play(9) == "RSSAAAABB"
    assert air.director.underruns == 0


def test_a_cut_clip_with_little_left_becomes_a_rerun():
    air = Air()
    air.add("a", 72)
    air.play(2)
    air.add("r", prompt_id="1")
    assert air.play(4) == "RRaa"


@pytest.mark.parametrize(("cut_after_seconds", "aired"), [(1.5, "RRfff"), (None, "fffRR")])
def test_a_requested_clip_cuts_into_a_rerun_at_once_unless_cutting_is_off(cut_after_seconds, aired):
    air = Air(cut_after_seconds=cut_after_seconds)
    air.add("f", 96, filler=True)
    air.play(1)
    air.add("r", prompt_id="1")
    assert air.play(5) == aired


def test_a_requested_clip_that_runs_out_falls_back_to_fresh_footage_and_resumes():
    air, clip = Air(), Clip("r", "r", 72, 24, 0, "test", prompt_id="1")
    air.add("a", 144)
    air.grow(clip, ready_gops=1)
    assert air.buffer.lead_seconds == 7
    assert air.play(3, lambda clip, gop: clip.id == "a" or gop < 1) == "RAA"
    air.grow(clip)
    assert (air.play(4), air.director.underruns) == ("RRAA", 0)


@pytest.mark.slow
@given(st.lists(st.tuples(st.integers(12, 362), st.integers(0, 20)), max_size=30), st.integers(0, 5), st.randoms())
def test_every_fresh_gop_airs_once_and_in_order(arrivals, rerun_bytes, random):
    air, slots, expected = Air(rerun_bytes), [], []
    for number, (frames, gops_until_next) in enumerate(arrivals):
        air.add(str(number), frames)
        expected += [(str(number), gop) for gop in range(len(split_into_gops(frames, 24)))]
        slots += [air.director.next(lambda clip, gop: random.random() > 0.1) for _ in range(gops_until_next)]
    while air.buffer.fresh or air.director.on_air.kind is AirKind.FRESH:
        slots.append(air.director.next(lambda clip, gop: True))
    assert [(slot.clip.id, slot.gop) for slot in slots if slot.kind is AirKind.FRESH] == expected
    assert air.director.underruns == sum(fresh for fresh, _ in groupby(slot.kind is AirKind.FRESH for slot in slots))
    assert air.buffer.reruns.clip_count <= rerun_bytes


def test_a_held_slate_airs_from_the_next_gop_is_no_underrun_and_loses_no_footage():
    simulation = Simulation([steady("gpu", 2)], alarms=True).run(100)
    before, count = simulation.slots[-1], len(simulation.slots)
    simulation.core.director.force_slate(True)
    assert {(slot.kind, slot.is_forced) for slot in simulation.run(600).slots[count:]} == {(AirKind.SLATE, True)}
    simulation.core.director.force_slate(False)
    count = len(simulation.slots)
    after = simulation.run(60).slots[count]
    assert (after.clip, after.gop, after.continues) == (before.clip, before.gop + 1, False)
    assert simulation.of(Underrun | FreshResumed | AlertRaised) == []
    assert simulation.fresh_share.value == 1


def test_a_clip_that_is_skipped_while_it_is_encoded_goes_no_further_and_becomes_a_rerun():
    air, growing = Air(), Clip("a", "a", 96, 24, 1, "gpu", prompt_id="p")
    air.grow(growing, ready_gops=1)
    assert air.play(1) == "A"
    air.director.skip()
    air.grow(growing, ready_gops=2)
    assert (air.play(1), air.buffer.lead_seconds) == ("-", 0)
    air.grow(growing)
    assert (air.play(1), air.buffer.lead_seconds) == ("a", 0)


def test_a_clip_that_cannot_be_read_is_passed_is_no_lead_and_keeps_its_place():
    air = Air()
    for name in "abc":
        air.add(name)
    air.buffer.mark_unreadable("a", "Input/output error")
    assert (air.buffer.lead_seconds, air.play(2)) == (4, "BB")
    air.buffer.mark_all_readable()
    assert (air.buffer.lead_seconds, air.play(4)) == (4, "AACC")
