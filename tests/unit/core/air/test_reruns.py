"""The order of reruns, scenes among them, and pins."""

import re
from collections import Counter
from itertools import pairwise
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamd.core.refusals import Refused
from tests.support.air import Air


def library(count, **flags_by_name):
    """`count` scenes of one GOP each, which have all aired once."""
    air = Air(rerun_bytes=10**9)
    for number in range(count):
        air.add(f"s{number}", 24, **flags_by_name.get(f"s{number}", {}))
    air.play(count)
    return air


def aired(air, gops):
    return [air.director.next(lambda *_: True).clip.id for _ in range(gops)]


def add_scene(air, names, size=1):
    for before, name in zip([None, *names], names, strict=False):
        air.add(name, 24, size, follows=before, scene_id=before and names[0])


@pytest.mark.slow
@settings(max_examples=25)
@given(st.integers(2, 40), st.randoms())
def test_no_scene_returns_before_half_of_the_others_have_aired(count, random):
    air, order, sizes = library(count, s0={"votes": 9}), [f"s{number}" for number in range(count)], [count] * count
    for step in range(300):
        if random.random() < 0.05:
            air.add(f"new{step}", 24)
        order, sizes = [*order, *aired(air, 1)], [*sizes, len(air.buffer.reruns.scenes)]
    last = {}
    for place, scene in enumerate(order):
        if scene in last:
            assert len(set(order[last[scene] + 1 : place])) >= (sizes[place] - 1) / 2
        last[scene] = place


def test_there_is_no_cycle_and_every_scene_comes():
    order = aired(library(20), 4000)
    followers = {
        scene: Counter(later for earlier, later in pairwise(order) if earlier == scene) for scene in set(order)
    }
    assert len(followers) == 20
    assert max(max(counts.values()) / counts.total() for counts in followers.values()) < 0.25


@pytest.mark.parametrize("favoured", ["s39", "s1", "s2"], ids=["new", "voted up", "pinned"])
@pytest.mark.sampled(1)
def test_a_favoured_scene_comes_more_often(favoured):
    air = library(40, s1={"votes": 4})
    air.pin("s2", True)
    counts = Counter(aired(air, 8000))
    assert counts[favoured] > 1.3 * fmean(counts[f"s{number}"] for number in range(3, 30))


def test_a_scene_is_rerun_whole_and_in_order():
    air = Air()
    for names in ("abc", "de", "f"):
        add_scene(air, names)
    assert air.play(6) == "ABCDEF"
    assert re.fullmatch("(abc|de|f)+(a|ab|d)?", air.play(200))


def test_only_the_edges_of_a_scene_are_marked_as_such():
    add_scene(air := Air(), "abc")
    slots = [air.director.next(lambda *_: True) for _ in range(6)]
    assert [(slot.starts_scene, slot.ends_scene) for slot in slots] == [
        (True, False),
        (False, False),
        (False, True),
    ] * 2


def test_a_scene_is_evicted_whole():
    air = Air(rerun_bytes=4)
    for names in ("abc", "de"):
        add_scene(air, names)
    air.play(5)
    assert [clip.id for clip in air.buffer.reruns.clips()] == ["d", "e"]


def test_a_scene_is_not_evicted_while_it_is_still_airing():
    add_scene(air := Air(rerun_bytes=1), "abc")
    assert (air.play(2), air.buffer.reruns.clip_count) == ("AB", 2)
    assert (air.play(1), air.buffer.reruns.clip_count) == ("C", 0)


def test_a_pin_on_any_clip_keeps_its_scene_until_it_is_taken_away():
    air = Air(rerun_bytes=3)
    add_scene(air, "ab")
    air.pin("b", True)
    for name in "cde":
        air.add(name, 24)
    air.play(5)
    assert [clip.id for clip in air.buffer.reruns.clips()] == ["a", "b", "e"]
    air.pin("a", False)
    air.add("f", 24)
    air.play(3)
    assert [clip.id for clip in air.buffer.reruns.clips()] == ["e", "f"]


def test_pins_cannot_add_up_to_more_than_the_budget():
    air = Air(rerun_bytes=3)
    for names in ("ab", "cd"):
        add_scene(air, names)
    air.pin("a", True)
    with pytest.raises(Refused, match="would not fit"):
        air.pin("c", True)


def test_a_scene_comes_back_when_its_unreadable_clip_is_removed():
    add_scene(air := Air(), "ab")
    air.play(2)
    air.buffer.mark_unreadable("b", "Input/output error")
    assert air.play(1) == "-"
    air.core.takedowns.drop(air.get("b"))
    assert air.play(2) == "aa"
