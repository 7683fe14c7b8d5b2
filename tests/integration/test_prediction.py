"""`streamd plan` against the channel whose history it reads."""

import pytest

from tests.support.channel import rehearsal


def test_its_prediction_from_a_channels_history_holds_for_that_channel(channel):
    channel.start(rehearsal(job_seconds=7.6))
    before = channel.wait(lambda status: status["generators"][0]["clips"] >= 3 and status["underruns"])
    after = channel.run(150).status()
    flags = "--servers", 1, "--targets", 30, "--days", 0.02, "--prompts-per-hour", 0, "--fresh-share", 1, "--json"
    (predicted,) = channel.command("plan", *flags)["plan"]
    aired = {kind: after["aired_seconds"][kind] - before["aired_seconds"][kind] for kind in after["aired_seconds"]}
    underruns = predicted["underruns_per_day"] / 86_400 * sum(aired.values())
    assert predicted["fresh_share"] == pytest.approx(aired["fresh"] / sum(aired.values()), abs=0.08)
    assert underruns == pytest.approx(after["underruns"] - before["underruns"], abs=3)
    assert predicted["fresh_share"] == pytest.approx(after["supply"], abs=0.05)
