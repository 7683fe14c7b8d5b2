"""Who is told what: simulated days, sent down each real route."""

import asyncio
import json
import re
import subprocess
from collections import defaultdict
from random import Random
from types import SimpleNamespace

import pytest

from streamd.control.mqtt.client import Mqtt
from streamd.control.station import BrokerState
from streamd.core.clips import Clip
from streamd.core.events import Alert, AlertName
from streamd.core.jobs.failures import FailureReason
from streamd.core.metrics import core_metrics
from streamd.monitoring import webhook
from streamd.monitoring.webhook import Webhook
from streamd.settings.model import MqttSettings
from tests.support.mqtt import bot, broker
from tests.support.programs import ROOT
from tests.support.receiver import receiver
from tests.support.simulation import DAY, FOREVER, Simulation, model, policy, steady
from tests.support.waiting import until

pytestmark = pytest.mark.patient
CLIP = 124 / 24
SCRAPE_SECONDS = 30
HANG, REFUSAL = (FOREVER, None), (0.01, FailureReason.CONNECTION)


def dying(share, death, start, end=FOREVER):
    random = Random(1)
    return model(
        "gpu", lambda job, now: death if start < now < end else (CLIP / share * random.uniform(0.8, 1.2), None)
    )


def alerts(simulation):
    return [alert.name for alert in simulation.of(Alert)]


@pytest.mark.usefixtures("prometheus")
@pytest.mark.parametrize(("share", "death"), [pytest.param(0.01, HANG, marks=pytest.mark.long), (0.95, REFUSAL)])
async def test_a_day_at_the_declared_share_pages_nobody_and_a_dead_generator_pages_once(tmp_path, share, death):
    simulation, scraped = Simulation([dying(share, death, DAY)], share=share, alarms=True), defaultdict(list)
    rules = (ROOT / "config/alerts.yml").read_text()
    with receiver() as (url, posted), broker(tmp_path) as mosquitto:
        settings = MqttSettings(url=f"mqtt://127.0.0.1:{mosquitto.port}")
        routes = Webhook(url, "tv", [], len), Mqtt(settings, None, SimpleNamespace(broker=BrokerState()), None, dict)
        simulation.bus.listen(*(route.on_event for route in routes))
        while simulation.now < DAY + 7200:
            assert simulation.now > DAY or not (simulation.core.alarms.incident or simulation.core.alarms.warning)
            for sample in (s for family in core_metrics(simulation.core, simulation.now) for s in family.samples):
                if sample.name in rules:
                    labels = ",".join(f'{key}="{value}"' for key, value in sample.labels.items())
                    column = scraped[f'{sample.name}{{job="streamd",{labels}}}']
                    column += ["_"] * (round(simulation.now / SCRAPE_SECONDS) - len(column)) + [f"{sample.value:f}"]
            simulation.run(SCRAPE_SECONDS)
        assert simulation.director.underruns > 100

        async with bot(mosquitto.port) as client, asyncio.TaskGroup() as tasks:
            running = [tasks.create_task(route.run()) for route in routes]
            await until(lambda: posted and posted[-1]["severity"] == "page" and client.events("clip_aired"), 120)
            for task in running:
                task.cancel()
    published = [event for event in map(json.loads, client.heard("event")) if "severity" in event]
    for told in (posted, published):
        assert [message["severity"] for message in told] in (["page"], ["ticket", "page"])
        assert "gpu" in told[-1]["cause"]

    scraped['up{job="streamd"}'] = [f"1x{(DAY + 7200) // SCRAPE_SECONDS}"]
    pages = 'sum by (alertname) (max_over_time(ALERTS{severity="page",alertstate="firing"}[2d]))'
    restarts = 'sum(changes(ALERTS_FOR_STATE{severity="page",alertname="StreamdUnderrun"}[2d]))'
    end = f"{DAY + 7000}s"
    checks = [
        {"expr": pages, "eval_time": f"{DAY}s", "exp_samples": []},
        {"expr": pages, "eval_time": end, "exp_samples": [{"labels": '{alertname="StreamdUnderrun"}', "value": 1}]},
        {"expr": restarts, "eval_time": end, "exp_samples": [{"labels": "{}", "value": 0}]},
    ]
    series = [{"series": name, "values": " ".join(values)} for name, values in scraped.items()]
    test = {"interval": f"{SCRAPE_SECONDS}s", "input_series": series, "promql_expr_test": checks}
    suite = {"rule_files": [str(ROOT / "config/alerts.yml")], "evaluation_interval": test["interval"], "tests": [test]}
    (tmp_path / "day.yml").write_text(json.dumps(suite))
    await asyncio.to_thread(subprocess.run, ["promtool", "test", "rules", tmp_path / "day.yml"], check=True)


@pytest.mark.parametrize("death", [HANG, REFUSAL])
@pytest.mark.parametrize("share", [0.01, 0.24, 0.95])
def test_an_outage_is_one_incident_with_an_end(share, death):
    simulation = Simulation([dying(share, death, 3000, 8000)], share=share, alarms=True)
    assert alerts(simulation.run(3000)) == []
    assert [name for name in alerts(simulation.run(12_000)) if name != "warning"] == [
        "incident_started",
        "incident_ended",
    ]


def test_the_warning_comes_with_time_to_act_and_says_why():
    simulation = Simulation([dying(2, HANG, 600, 700)], alarms=True).run(600)
    while not simulation.of(Alert):
        simulation.run(1)
    assert simulation.buffer.lead_seconds > 12
    assert "A job on gpu has run for" in simulation.of(Alert)[0].cause
    assert alerts(simulation.run(1200)) == ["warning", "incident_started", "incident_ended"]


@pytest.mark.parametrize("supply", [0.5, 0.995])
def test_a_flapping_channel_is_one_incident(supply):
    simulation = Simulation([steady("gpu", CLIP / supply)], alarms=True).run(7200)
    assert simulation.director.underruns > 3
    assert [name for name in alerts(simulation) if name != "warning"] == ["incident_started"]


def test_the_first_page_of_a_slow_server_says_why_before_supply_is_measured():
    (page,) = Simulation([steady("gpu", 85)], 10, alarms=True).run(100).of(Alert)
    assert (page.cause, page.action.split()[-1]) == (
        "The first job on gpu took 85 s for 5 s of footage.",
        "expected_fresh_share=0.061",
    )


def test_a_first_job_that_hangs_behind_a_stored_buffer_gives_a_warning():
    simulation = Simulation([dying(1, HANG, -1)], 60, alarms=True)
    simulation.buffer.add(Clip("stored", "", 60 * 24, 24, 1, "gpu"))
    (warning,) = simulation.run(40).of(Alert)
    assert (warning.name, warning.cause[:20]) == ("warning", "A job on gpu has run")


def test_declaring_the_share_ends_the_incident_and_the_verdict_says_when():
    simulation = Simulation([steady("gpu", 21.7)], alarms=True).run(300)
    simulation.core.follow(policy(expected_fresh_share=0.24))
    verdict = simulation.core.verdict(simulation.run(200).outlook, simulation.now)
    assert re.fullmatch(r"Nothing. The incident ends after another (99|100) s without trouble.", verdict.action)
    assert alerts(simulation.run(102)) == ["incident_started", "incident_ended"]


def test_a_pool_whose_clips_all_arrive_together_pages_nobody():
    pool = [steady(f"gpu-{n}", 518) for n in range(20)]
    assert alerts(Simulation(pool, share=0.2, alarms=True).run(7200)) == []


def test_a_first_clip_that_never_comes_pages_unless_no_fresh_footage_is_expected():
    simulation = Simulation([dying(1, REFUSAL, -1)], alarms=True)
    assert alerts(simulation.run(1790)) == []
    assert alerts(simulation.run(20)) == ["incident_started"]
    assert simulation.core.alarms.incident.trouble == "no_first_clip"
    assert alerts(Simulation([dying(1, REFUSAL, 100)], share=0, alarms=True).run(3600)) == []


async def test_the_webhook_retries_in_order_keeps_text_as_text_and_never_shows_its_address(monkeypatch, caplog):
    monkeypatch.setattr(webhook, "FIRST_PAUSE_SECONDS", 0)
    with receiver(503, 429, 200, 404) as (url, posted):
        before_a_restart = Webhook(url, "tv", [], (kept := []).append)
        for summary in ("<!channel>", "refused for good", "last"):
            before_a_restart.on_event(Alert(AlertName.WARNING, summary))
        running = asyncio.create_task(Webhook(url, "tv", kept[-1], kept.append).run())
        await until(lambda: not kept[-1], 120)
        running.cancel()
    assert [body["text"] for body in posted] == ["tv: &lt;!channel&gt;", "tv: last"]
    assert "HTTP 404" in caplog.text
    assert "s3cret" not in caplog.text
