"""`streamd plan`."""

import json
import subprocess
import sys
from dataclasses import asdict
from xml.etree import ElementTree

import pytest

from streamd.plan.probe import Trial
from streamd.plan.sources import NoTimes, from_history, from_probe
from tests.support.channel import SMALL, Channel, short_clips


def plan(directory, *flags):
    command = [sys.executable, "-m", "streamd", "plan", *map(str, flags)]
    return subprocess.run(command, cwd=directory, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.timeout(300)
def test_its_prediction_from_a_channels_history_holds_for_that_channel(tmp_path):
    with Channel(tmp_path, SMALL + short_clips(tmp_path, 1.7)) as channel:
        before = channel.wait(lambda status: status["generators"][0]["clips"] >= 3 and status["underruns"])
        after = channel.wait_while_airing(30)
        flags = "--state-dir", channel.state_dir, "--servers", 1, "--targets", 30, "--days", 0.02
        (predicted,) = json.loads(plan(tmp_path, *flags, "--prompts-per-hour", 0, "--json"))["plan"]
    aired = {kind: after["aired_seconds"][kind] - before["aired_seconds"][kind] for kind in after["aired_seconds"]}
    underruns = predicted["underruns_per_day"] / 86_400 * sum(aired.values())
    assert predicted["fresh_share"] == pytest.approx(aired["fresh"] / sum(aired.values()), abs=0.08)
    assert underruns == pytest.approx(after["underruns"] - before["underruns"], abs=3)
    assert predicted["fresh_share"] == pytest.approx(after["supply"], abs=0.05)


@pytest.mark.patient
def test_a_profile_gives_a_table_and_a_plot_around_the_fewest_servers_that_keep_up(tmp_path):
    lines = plan(tmp_path, "--profile", "fasth3-4xl20x", "--targets", "60,auto", "--days", 0.05).splitlines()
    rows = {(line.split()[0], line.split()[1]): line.replace(" s", "").split()[2:] for line in lines[1:]}
    assert list(rows) == [(servers, target) for servers in "123" for target in ("60", "auto")]
    assert float(rows["1", "60"][1].rstrip("%")) == pytest.approx(58, abs=1.5)
    assert rows["2", "60"][:2] == ["0", "100.0%"]
    plot = ElementTree.parse(tmp_path / "plan.svg")
    assert len(plot.findall(".//{*}circle")) == 4 * len(rows)
    assert "Simulated" in "".join(plot.getroot().itertext())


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
        from_history(tmp_path)
