"""The report, and the replay behind its recommendation."""

import contextlib
import csv
import io
import sqlite3
from random import Random
from types import SimpleNamespace

import pytest

from tests.support.channel import STUCK
from tests.support.client import fetch

SINCE = "2020-01-01"


def outage(channel, omni, fault, seconds):
    setattr(omni, fault, True)
    channel.run(seconds)
    channel.time.loop.call_soon_threadsafe(omni.restart)


def test_it_tells_of_a_night_from_the_database_alone(channel, omni):
    channel.start(
        "[buffer]\ntarget_seconds = 15\n[alerts]\nrecovery_seconds = 5\n" + omni.table + "price_per_hour = 36\n"
    )
    prompt = channel.run(20).ask("A fox", client="192.0.2.1")
    shown = {"event": "shown", "transport": "hls", "prompt": prompt}
    channel.wait_for(lambda: channel.post("/api/reports", shown)[0] == 200)
    clip = channel.status()["on_air"]["clip"]
    channel.post(f"/api/clips/{clip}/votes")
    for ticket in range(3):
        channel.post("/api/heartbeat", {"ticket": ticket, "transport": "hls"})
    outage(channel.run(30), omni, "dead", 50)
    wait, status = channel.run(70).prompt(prompt)["to_air_seconds"], channel.status()
    channel.kill().time.advance(30)
    assert channel.start().run(5).prompt(prompt)["to_air_seconds"] == wait
    over_http = channel.admin("GET", "/api/report?replay=false")

    report = channel.stop().command("report", "--since", SINCE, "--json")
    assert report["underruns"] == over_http["underruns"]
    (underrun,), (asked,) = report["underruns"]["list"], report["prompts"]["list"]
    assert ("is down" in underrun["cause"], underrun["ending"]) == (True, "a fresh clip aired")
    assert underrun["seconds"] == pytest.approx(report["airtime"]["rerun"], abs=1.5)
    assert report["airtime"]["off"] == pytest.approx(30, abs=2)
    assert sum(point["fresh"] for point in report["series"]["points"]) == pytest.approx(
        report["airtime"]["fresh"], abs=1
    )
    alerts = {row["event"]: row for row in report["alerts"]["list"]}
    assert (alerts["incident_started"]["seconds"] > 0, "crashed" in alerts) == (True, True)
    assert (asked["text"], asked["state"], asked["to_air"]) == ("A fox", "aired", pytest.approx(wait, abs=0.1))
    assert asked["to_screen"] >= asked["to_air"]
    assert report["jobs"]["retries"] == status["retries"] > 0
    assert (report["audience"]["most"], report["most_liked"]) == (3, [{"clip": clip, "title": "A fox", "likes": 1}])
    assert report["spending"]["total"] == pytest.approx(status["spending"]["spent"], abs=0.5)
    assert report["sizes"] == [{"size": "224x128", "share": 1}]
    assert "192.0.2.1" not in str(report)
    assert "The recommended target is" in channel.command("report", "--since", SINCE).splitlines()[-2]


@pytest.mark.slow
@pytest.mark.sampled(1)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("job_seconds", "share"), [(9, 1), (24, '"auto"')])
def test_a_replay_gives_what_happened_and_its_target_prevents_underruns(channel, omni, job_seconds, share, seed):
    random, omni.seconds = Random(seed), job_seconds
    channel.start(f"[buffer]\ntarget_seconds = 20\nexpected_fresh_share = {share}\n" + omni.table).run(200)
    for fault in random.sample(["dead", "dead", "wedged", None], 4):
        if fault:
            outage(channel, omni, fault, random.uniform(40, 110))
        else:
            channel.kill().time.advance(20)
            channel.start()
        channel.run(random.uniform(100, 140)).ask(f"Wish {random.random()}")
        channel.run(random.uniform(100, 140))
    report = channel.command("report", "--since", SINCE, "--json")
    target, really = report["target"], report["underruns"]["count"]
    as_it_was, instead = target["replay"]["in_force"], target["replay"]["recommended"]
    assert as_it_was["underruns"] == pytest.approx(really, abs=1)
    assert as_it_was["fresh_share"] == pytest.approx(report["fresh_share"], abs=0.02)
    plan = channel.command("plan", "--replay", SINCE, "--targets", "auto,300", "--json")
    # A paced channel's reserve may not fill between two outages, and then no target helps.
    assert instead["underruns"] < really or plan["replay"][-1]["underruns"] >= really
    assert (plan["recommended_target_seconds"], plan["replay"][1]["underruns"]) == (
        target["seconds"],
        instead["underruns"],
    )


def test_a_channel_that_made_nothing_gets_a_report_with_no_target(channel):
    said = channel.start(STUCK).run(70).command("report", "--since", SINCE)
    assert "0.0% of the time on air (slate 7" in said
    assert "No target can be recommended" in said
    assert channel.command("report", "--since", "2200-01-01") == "Nothing aired in that time.\n"


def test_the_csv_opens_in_excel_and_has_the_time_off_air(channel):
    channel.start(STUCK).run(3).stop().time.advance(20)
    data = fetch(f"{channel.start().run(3).admin_url}/api/as-run.csv", {"Authorization": f"Bearer {channel.token}"})[2]
    assert data.startswith(b"\xef\xbb\xbfid,")
    assert [row["kind"] for row in csv.DictReader(io.StringIO(data.decode("utf-8-sig")))] == ["slate", "off", "slate"]


@pytest.mark.slow
def test_a_target_that_would_have_done_worse_is_not_recommended(channel, omni):
    omni.seconds = 2
    channel.start("[buffer]\ntarget_seconds = 120\nmax_target_seconds = 40\n" + omni.table).run(150)
    outage(channel, omni, "dead", 60)
    target = channel.run(60).command("report", "--since", SINCE, "--json")["target"]
    assert (target["seconds"], "would have done worse" in target["summary"]) == (120, True)


def test_it_says_what_was_not_recorded_and_that_the_channel_is_still_off_air(channel, monkeypatch):
    until = channel.start(STUCK).run(200).stop().command("report", "--since", SINCE, "--json")["until"]
    with contextlib.closing(sqlite3.connect(channel.state_dir / "streamd.db")) as database, database:
        database.execute("DELETE FROM conditions")
    monkeypatch.setattr("streamd.cli.report.time", SimpleNamespace(time=lambda: until + 6 * 3600))
    _, early, late, *_ = channel.command("report", "--since", SINCE).splitlines()
    assert ("only the airtime" in early, "off air since then, for 6" in late) == (True, True)
