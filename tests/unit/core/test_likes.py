"""What likes do to a scene's turn among the reruns, and to its life."""

from collections import Counter

import pytest

from streamd.core.values.entry import MOST_LIKES, DiskBudget
from tests.support.air import Air


def like(air, name, count):
    air.core.likes.note_on_air(name, 0)
    for number in range(count):
        air.core.likes.add(name, f"k:{hash((number, 1)) % 2**64:016x}")


def test_a_liked_scene_is_rerun_more_often():
    air = Air(rerun_bytes=1000)
    for name in "abcdefghijklmnopqrst":
        air.add(name, 24)
    air.play(20)
    like(air, "a", 8)
    turns = Counter(air.play(2000))
    assert turns["a"] > 1.3 * max(turns[name] for name in "bcdefghijklmno")


@pytest.mark.parametrize(("likes", "lifetime"), [(0, 10), (1, 20), (5, 28), (MOST_LIKES + 5, 37)])
def test_a_liked_scene_is_kept_longer_and_not_for_ever(likes, lifetime):
    air, kept_for = Air(rerun_bytes=11), 0
    for name, scene in ("first", None), ("second", "first"):
        air.add(name, 24, date=1, scene_id=scene, follows=scene)
    air.play(2)
    like(air, "second", likes)
    assert air.core.library.get("second").likes == min(likes, MOST_LIKES)
    while air.get("first") and kept_for < 100:
        air.add(f"c{(kept_for := kept_for + 1)}", 24, date=1 + kept_for)
        air.play(1)
    assert (kept_for, air.get("second"), air.buffer.reruns.likes) == (pytest.approx(lifetime, abs=3), None, {})
    assert air.core.library.shelves.size(DiskBudget.RERUNS) == len(air.core.library.entries)
