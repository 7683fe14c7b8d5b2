"""Where a plan's job times come from."""

import json
from dataclasses import asdict

import pytest

from streamd.plan.probe import Trial
from streamd.plan.sources import NoTimes, from_history, from_probe


def test_a_probes_warm_requests_are_used_and_its_cold_one_is_not(tmp_path):
    trace = [
        Trial(phase, 0, seconds, seconds, seconds, seconds + 1, 5) for phase, seconds in [("cold", 99), ("warm", 4)]
    ]
    trace.append(Trial("warm", 0, error="server_error"))
    (tmp_path / "probe.json").write_text(json.dumps({"simulated": False, "trace": list(map(asdict, trace))}))
    times = from_probe(tmp_path)
    assert (times.servers[0].supply, times.prepare_seconds) == (5 / 8, 1)


def test_a_source_without_times_says_what_to_do(tmp_path):
    (tmp_path / "probe.json").write_text("[1]")
    with pytest.raises(NoTimes, match="not a probe's report"):
        from_probe(tmp_path)
    with pytest.raises(NoTimes, match="--state-dir"):
        from_history(tmp_path, {})
