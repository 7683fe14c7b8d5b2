"""Simulated days, sent down each real route: Prometheus, the webhook and MQTT."""

import asyncio
import json
import subprocess
from collections import defaultdict

import pytest

from streamd.control.mqtt.client import MqttClient
from streamd.control.mqtt.state import BrokerState
from streamd.monitoring.alerts.routes import AlertRoutes
from streamd.monitoring.families import families
from streamd.settings.network import MqttSettings
from streamd.system.clock import Clock
from tests.support.mqtt import bot, broker
from tests.support.paths import ROOT
from tests.support.receiver import receiver
from tests.support.simulation import DAY, HANG, REFUSAL, Simulation, dying
from tests.support.waiting import until

SCRAPE_SECONDS = 30
CHANNELS = [(0.01, HANG, False), (0.95, REFUSAL, False), (0.25, HANG, True)]


@pytest.mark.slow
@pytest.mark.usefixtures("prometheus")
@pytest.mark.parametrize(
    ("share", "death", "pacing", "calm"),
    [
        *((*channel, DAY // 4) for channel in CHANNELS[1:]),
        *(pytest.param(*channel, DAY, marks=pytest.mark.long) for channel in CHANNELS),
    ],
)
@pytest.mark.sampled(1)
async def test_the_declared_share_pages_nobody_and_a_dead_generator_pages_once(tmp_path, share, death, pacing, calm):
    simulation = Simulation([dying(share, death, calm)], share=share, alarms=True, changes={"pacing": pacing})
    scraped = defaultdict(list)
    rules = (ROOT / "config/alerts.yml").read_text()
    with receiver() as (url, posted), broker(tmp_path) as mosquitto:
        settings = MqttSettings(url=f"mqtt://127.0.0.1:{mosquitto.port}")
        routes = (
            AlertRoutes(url, (), "tv", Clock(), id),
            MqttClient(settings, None, BrokerState(), None, None, dict, Clock()),
        )
        simulation.observers += [route.on_event for route in routes]
        while simulation.now < calm + 7200:
            assert simulation.now > calm or not (simulation.alarms.incident or simulation.alarms.warning)
            for sample in (s for family in families(simulation.core.reporters, simulation.now) for s in family.samples):
                if sample.name in rules:
                    labels = ",".join(f'{key}="{value}"' for key, value in sample.labels.items())
                    column = scraped[f'{sample.name}{{job="streamd",{labels}}}']
                    column += ["_"] * (round(simulation.now / SCRAPE_SECONDS) - len(column)) + [f"{sample.value:f}"]
            simulation.run(SCRAPE_SECONDS)
        assert simulation.director.underruns < 5 if pacing else simulation.director.underruns > 100

        async with bot(mosquitto.port) as client, asyncio.TaskGroup() as tasks:
            running = [tasks.create_task(route.run()) for route in routes]
            await until(lambda: posted and posted[-1]["severity"] == "page" and client.events("clip_aired"), 120)
            for task in running:
                task.cancel()
    published = [event for event in map(json.loads, client.heard("event")) if "severity" in event]
    for told in (posted, published):
        assert [message["severity"] for message in told] in (["page"], ["ticket", "page"])
        assert "gpu" in told[-1]["cause"]

    scraped['up{job="streamd"}'] = [f"1x{(calm + 7200) // SCRAPE_SECONDS}"]
    pages = 'sum by (alertname) (max_over_time(ALERTS{severity="page",alertstate="firing"}[2d]))'
    restarts = 'sum(changes(ALERTS_FOR_STATE{severity="page",alertname="StreamdUnderrun"}[2d]))'
    end = f"{calm + 7000}s"
    checks = [
        {"expr": pages, "eval_time": f"{calm}s", "exp_samples": []},
        {"expr": pages, "eval_time": end, "exp_samples": [{"labels": '{alertname="StreamdUnderrun"}', "value": 1}]},
        {"expr": restarts, "eval_time": end, "exp_samples": [{"labels": "{}", "value": 0}]},
    ]
    series = [{"series": name, "values": " ".join(values)} for name, values in scraped.items()]
    test = {"interval": f"{SCRAPE_SECONDS}s", "input_series": series, "promql_expr_test": checks}
    suite = {"rule_files": [str(ROOT / "config/alerts.yml")], "evaluation_interval": test["interval"], "tests": [test]}
    (tmp_path / "day.yml").write_text(json.dumps(suite))
    await asyncio.to_thread(subprocess.run, ["promtool", "test", "rules", tmp_path / "day.yml"], check=True)
