"""When a clip may air before it is whole."""

from streamd.ingest.growing_clip import stays_ahead


def test_a_clip_airs_early_only_when_the_encoder_will_stay_ahead():
    assert stays_ahead(0.875, 10, elapsed=0.4)
    assert not stays_ahead(0.875, 10, elapsed=0.9)
    assert stays_ahead(0.25, 10, elapsed=0.3)
    assert not stays_ahead(0.25, 10, elapsed=0.4)
    assert stays_ahead(5, 10, elapsed=5)
