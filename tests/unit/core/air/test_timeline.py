"""Time as a frame count."""

from collections import deque

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamd.core.air.timeline import Timeline


def test_media_time_tracks_the_clock_when_every_sleep_runs_long():
    timeline, now = Timeline(24, 0, air_time=100.0, date=5000.0), 99.0
    for _ in range(100_000):
        now = max(now, timeline.commit_time) + 0.001
        assert timeline.recover(now) == 0
        timeline.advance(21)
    assert timeline.air_time == pytest.approx(100 + 100_000 * 21 / 24, abs=1e-6)
    assert timeline.date - timeline.air_time == pytest.approx(4900)


def test_a_pause_moves_the_anchor_and_causes_no_burst():
    timeline = Timeline(24, 240, air_time=100.0, date=5000.0)
    assert timeline.recover(140.0) == pytest.approx(40.15)
    assert (timeline.frame, timeline.commit_time, timeline.date) == pytest.approx((240, 140, 5040.15))


@given(st.lists(st.floats(-1e5, 1e5) | st.floats(-20, 20), min_size=1, max_size=5), st.integers(12, 24))
def test_dates_follow_any_step_of_the_clock_and_no_air_time_moves(steps, frames):
    timeline, offset = Timeline(24, 0, air_time=100.0, date=1.8e9), 1.8e9 - 100
    for step in steps:
        offset += step
        listed = deque([timeline.date + timeline.date_correction], 12)
        for _ in range(60):
            timeline.advance(frames)
            timeline.follow_wall_clock(timeline.air_time + offset)
            date = timeline.date + timeline.date_correction
            assert min(abs(date - other) for other in listed) > 0.2, "no two listed segments share a date"
            listed.append(date)
        assert date == pytest.approx(timeline.air_time + offset, abs=0.11)
    assert timeline.air_time == pytest.approx(100 + timeline.frame / 24)
