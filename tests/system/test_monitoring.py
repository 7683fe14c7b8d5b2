"""The shipped alert rules, Alertmanager example and dashboard, against Prometheus's own programs."""

import json
import re
import subprocess

import pytest

from tests.support.channel import SMALL, Channel, generator
from tests.support.media import write_clip
from tests.support.omni import OmniServer
from tests.support.paths import ROOT
from tests.support.ports import free_port
from tests.support.programs import Prometheus
from tests.support.receiver import receiver
from tests.support.waiting import wait_for

pytestmark = pytest.mark.usefixtures("prometheus")
RULES = (ROOT / "config/alerts.yml").read_text()
HANGS_ON_REQUEST = """
import itertools, os, time
import numpy as np

calls = itertools.count()

def make(request):
    time.sleep(1000 if os.path.exists("hang") else 4)
    # The first clip is long, to fill the reserve at once.
    return np.full((24 if next(calls) else 24 * 17, 128, 224, 3), 99, np.uint8)
"""


def run(command):
    return subprocess.run(command.split(), cwd=ROOT / "config", check=True, stdout=subprocess.PIPE, text=True).stdout


def test_each_rule_has_a_severity_a_runbook_entry_and_passing_cases_for_firing_and_silence():
    run("promtool check config prometheus.yml")
    run("promtool test rules alerts.test.yml")
    cases, runbook = (ROOT / "config/alerts.test.yml").read_text(), (ROOT / "docs/how-to/troubleshoot.md").read_text()
    rules = re.findall(r"alert: (\w+).*?severity: (page|ticket)\}.*?troubleshoot.md#(\w+)", RULES, re.S)
    assert len(rules) == RULES.count("- alert:") == 14
    for name, severity, anchor in rules:
        assert f"name: {name} fires" in cases
        assert f"name: {name} is silent" in cases
        assert (anchor, f"### {name}\n\n{severity.title()}." in runbook) == (name.lower(), True)


@pytest.mark.parametrize(("severity", "receiver"), [("page", "pager"), ("ticket", "tickets")])
def test_alertmanager_routes_by_severity(severity, receiver):
    assert run(f"amtool config routes test --config.file=alertmanager.yml severity={severity}").strip() == receiver


@pytest.mark.timeout(300)
def test_a_hang_warns_before_the_buffer_is_empty_then_pages_and_both_clear(tmp_path):
    with OmniServer(tmp_path) as server, receiver() as (hook, posted):
        settings = (
            SMALL
            + f'[alerts]\nrecovery_seconds = 4\nwebhook_url = "{hook}"\n'
            + server.table(frames=243, price_per_hour=1)
        )
        settings += "[budget]\nper_day = 1000\n"
        settings += f'[[push]]\nname = "nowhere"\nurl = "rtmp://127.0.0.1:{free_port()}/live"\n'
        with Channel(tmp_path, settings) as channel, Prometheus(tmp_path, channel.admin_url) as prometheus:

            def firing():
                return prometheus.firing() & {"StreamdUnderrunExpected", "StreamdUnderrun"}

            def told(*subjects):
                return [(body["event"], body["severity"]) for body in posted if body["subject"] in subjects]

            shown = {"event": "shown", "transport": "hls", "prompt": channel.ask("A fox")}
            wait_for(lambda: channel.post("/api/reports", shown)[0] == 200)
            channel.wait(lambda status: status["lead_seconds"] >= 30 and status["keeping_up"], 90)
            wait_for(lambda: prometheus.query("streamd_supply_ratio"))
            server.process.suspend()
            assert wait_for(firing, 60) == {"StreamdUnderrunExpected"}
            status = channel.status()
            assert (status["lead_seconds"] > 0, status["on_air"]["kind"]) == (True, "fresh")
            assert re.match(
                r"WARNING: The buffer will be empty.*\n +Cause +A job on.*\n +Next", channel.command("status")
            )
            wait_for(lambda: firing() == {"StreamdUnderrun"}, 60)
            server.process.resume()
            wait_for(lambda: not firing() and told("warning", "incident")[-1][0] == "incident_ended", 90)
            events = [event for event, _ in told("warning", "incident")]
            assert events[-3:] == ["warning", "incident_started", "incident_ended"]
            assert wait_for(lambda: told("push to nowhere"), 90) == [("problem_started", "page")]
            wait_for(lambda: prometheus.query("streamd_alert_open"))
            assert "s3cret" not in f"{channel.log}{channel.status()}"

            dashboard = json.loads((ROOT / "config/grafana.json").read_text())
            queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
            filled = (query.replace("$instance", ".+").replace("$__rate_interval", "1m") for query in queries)
            assert [
                query for query in {*filled, *re.findall(r"streamd_\w+", RULES)} if not prometheus.query(query)
            ] == []
            documented = (ROOT / "docs/reference/metrics.md").read_text()
            names = {series["metric"]["__name__"] for series in prometheus.query('{__name__=~"streamd_.+"}')}
            assert {name for name in names if f"`{re.sub('_(sum|count|bucket)$', '', name)}" not in documented} == set()


@pytest.mark.long
@pytest.mark.timeout(400)
def test_on_a_paced_channel_a_hang_warns_early_and_pages_as_the_reserve_goes(tmp_path):
    """Short clips at supply 0.25, with a stored library and a reserve of 16 s, which lasts 80 s."""
    (tmp_path / "short.py").write_text(HANGS_ON_REQUEST)
    settings = SMALL + "[buffer]\ntarget_seconds = 16\nexpected_fresh_share = 0.25\nfiller_dir = 'filler'\n"
    settings += "open_after_seconds = 100\n" + generator("python", function="short:make", frames=24)
    (tmp_path / "filler").mkdir()
    for number in range(28):
        write_clip(tmp_path / "filler" / f"{number}.mp4", range(72))
    with Channel(tmp_path, settings) as channel, Prometheus(tmp_path, channel.admin_url) as prometheus:

        def firing():
            return prometheus.firing() & {"StreamdUnderrunExpected", "StreamdUnderrun"}

        channel.wait(
            lambda status: status["paced"] and status["on_air"]["planned"] and status["lead_seconds"] >= 16, 120
        )
        (tmp_path / "hang").touch()
        assert wait_for(firing, 60) == {"StreamdUnderrunExpected"}
        warned = status = channel.status()
        assert (status["lead_seconds"] > 10, status["underruns"]) == (True, 0)
        status = channel.wait(lambda status: status["incident"], 150)
        assert (status["lead_seconds"] <= 1, status["underruns"]) == (True, 0)
        wait_for(lambda: firing() == {"StreamdUnderrun"})
        status = channel.wait(lambda status: status["underruns"])
        assert sum(status["aired_seconds"].values()) - sum(warned["aired_seconds"].values()) >= 60
