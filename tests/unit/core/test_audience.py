"""Counting viewers by their heartbeats."""

import pytest

from streamd.core.audience import MOST_REPORTING, Audience


def test_a_small_audience_is_counted_exactly():
    audience = Audience()
    for ticket, transport in enumerate(["hls", "hls", "webrtc"]):
        audience.beat(ticket, transport, "home", now=ticket)
    audience.beat(1, None, "home", now=3)
    assert audience.viewers(4) == {"hls": 1, "webrtc": 1}
    assert audience.viewers(13) == {"hls": 0, "webrtc": 1}


def test_one_client_cannot_blow_the_count_up_or_silence_the_others():
    audience = Audience()
    for ticket in range(2000):
        audience.beat(ticket << 20, "hls", "one address", now=0)
    assert (audience.viewers(0)["hls"], audience.one_in) == (MOST_REPORTING, 1)


def test_a_large_audience_is_sampled_so_that_heartbeats_stop_growing():
    audience, tickets = Audience(), [number * 2_654_435_761 % 2**32 for number in range(100_000)]
    for now in (0, 5):
        sent = sum(
            audience.beat(ticket, "hls", str(ticket), now) is None
            for ticket in tickets
            if ticket % audience.one_in == 0
        )
    assert sent <= MOST_REPORTING
    assert audience.viewers(5)["hls"] == pytest.approx(100_000, rel=0.15)
    assert [audience.viewers(now)["hls"] for now in range(20, 200, 5)][-1] == 0
    assert audience.one_in == 1
