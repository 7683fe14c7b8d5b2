"""Time as a frame count."""

import pytest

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
    assert timeline.recover(140.0) == pytest.approx(40.2)
    assert (timeline.frame, timeline.commit_time, timeline.date) == pytest.approx((240, 140, 5040.2))
