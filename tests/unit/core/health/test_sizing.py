"""What a channel needs, from measured times."""

from streamd.core.forecast.sizing import Sizing, size_channel


def test_the_verdict_follows_from_the_measured_times():
    assert size_channel(10, [8, 9, 7], 2) == Sizing(1.25, 1, 1)
    assert size_channel(5, [20], 6) == Sizing(0.25, 5, 2)
