"""Pacing, scenes, stretch, opening and idling through the whole daemon."""

import re
from collections import Counter

import pytest

from tests.support.channel import HEIGHT, STUCK, WIDTH, rehearsal
from tests.support.client import fetch

SUPPLY_06 = rehearsal(job_seconds=107 / 24 / 0.6)
AUTO = '[buffer]\nexpected_fresh_share = "auto"\n'


@pytest.fixture
def learnt(channel):
    channel.start(AUTO + rehearsal(job_seconds=5)).run(32)
    assert channel.status()["expected_fresh_share"] == 0.89
    return channel


def test_the_learnt_share_survives_a_kill_though_the_generator_has_become_slower(learnt):
    status = learnt.kill().start(AUTO + rehearsal(job_seconds=9)).run(20).status()
    assert (status["expected_fresh_share"], status["share_is_learnt"], status["paced"]) == (0.89, True, True)


def test_another_set_of_generators_is_learnt_anew(learnt):
    assert learnt.kill().start(AUTO + rehearsal(name="other", job_seconds=9)).status()["expected_fresh_share"] is None


def test_setting_auto_again_forgets_what_was_learnt(learnt):
    learnt.command("set", "expected_fresh_share=auto")
    assert learnt.kill().start().status()["share_is_learnt"] is False


def test_status_gives_the_settings_to_paste_and_they_work(channel):
    found = re.findall(r"streamd set (\w+=[\d.]+)$", channel.start(SUPPLY_06).run(16).command("status"), re.MULTILINE)
    assert set(found) == {"expected_fresh_share=0.6", "max_stretch=1.9"}
    channel.command("set", found[0])
    assert "for a reserve of 30 s" in channel.run(1).command("status")


def test_status_says_how_long_a_rerun_takes_to_come_round(channel):
    status = channel.start(SUPPLY_06).run(25).status()
    assert status["reruns"]["round_seconds"] == pytest.approx(
        status["reruns"]["seconds"] / (1 - status["fresh_share"]), abs=1
    )
    assert "one comes round in about" in channel.command("status")


def test_stretch_shows_beside_supply_in_the_status_the_metrics_and_the_as_run_log_and_survives_a_kill(channel):
    metrics = channel.start("[buffer]\nmax_stretch = 2\n" + SUPPLY_06).run(36).metrics()
    assert (metrics["supply_ratio"], metrics["stretch_ratio"]) == pytest.approx((0.6, 1.2), abs=0.01)
    assert metrics["stretch_added_seconds_total"] > 1
    assert "(slowed 1.10x)" in channel.kill().start().command("status", "--as-run")
    assert [clip["seconds"] for clip in channel.clips().values() if clip["stretch"] == 1.2] == [round(128 / 24, 3)]


def test_clips_with_speech_are_not_slowed(channel, tmp_path):
    (tmp_path / "talk.txt").write_text("A cook says <d>[English] Dinner!</d>")
    channel.start('[buffer]\nmax_stretch = 2\n[prompts]\nambient_file = "talk.txt"\n' + SUPPLY_06).run(24)
    assert [clip["stretch"] for clip in channel.clips().values()] == [1, 1, 1]


@pytest.fixture
def pinned(channel):
    clip = channel.start(rehearsal()).wait_for_kind("fresh")["on_air"]["clip"]
    channel.command("set", "--pin", clip)
    return clip


def test_a_pin_survives_a_kill_and_a_cut_of_the_budget(channel, pinned):
    channel.run(10).kill().start().command("set", "rerun_megabytes=0")
    channel.command("state", "trim", "--yes")
    assert [(clip["id"], clip["pinned"]) for clip in channel.clips().values() if clip["kind"] == "rerun"] == [
        (pinned, True)
    ]
    assert "(pinned)" in channel.command("status", "--clips")


def test_an_unpinned_scene_is_evicted(channel, pinned):
    channel.run(6).command("set", "--unpin", pinned, "rerun_megabytes=0")
    channel.command("state", "trim", "--yes")
    assert pinned not in channel.clips()


def test_a_chain_is_still_one_scene_after_a_kill(channel, omni):
    chaining = omni.table.replace(f"width = {WIDTH}", "width = 256").replace(f"height = {HEIGHT}", "height = 256")
    channel.start("[buffer]\ntarget_seconds = 80\n" + chaining.replace("362", "107") + "chain = true\n").run(20)
    before = {clip["id"]: clip["scene"] for clip in channel.clips().values()}
    assert max(Counter(before.values()).values()) == 3
    assert {clip["id"]: clip["scene"] for clip in channel.kill().start().clips().values()} == before


def test_the_page_is_told_how_far_the_opening_is_and_a_restart_goes_on_from_there(channel):
    channel.start("[buffer]\nopen_after_seconds = 12\n" + rehearsal(job_seconds=3)).run(7).kill().start()
    coming = channel.public()["coming"]
    assert (coming["state"], coming["opening"]) == ("opening", {"ready_seconds": 8.9, "needed_seconds": 12})
    assert channel.run(5).status()["on_air"]["kind"] == "fresh"


def test_a_channel_that_has_aired_is_not_new(channel):
    channel.start(rehearsal()).wait_for_kind("fresh")
    assert channel.kill().start("[buffer]\nopen_after_seconds = 900\n" + STUCK).status()["on_air"]["kind"] == "fresh"


@pytest.fixture
def idle(channel):
    assert channel.start("[buffer]\nidle_after_seconds = 10\n" + rehearsal()).run(11).status()["idle"]["active"]
    return channel


@pytest.mark.parametrize("path", ["/", "/api/channel", "/hls/128p/media.m3u8"])
def test_a_page_or_a_player_wakes_it(idle, path):
    fetch(idle.url + path)
    assert (idle.status()["idle"]["active"], "no longer idle" in idle.log) == (False, True)


def test_an_operators_prompt_wakes_it(idle):
    idle.command("prompt", "A fox")
    assert idle.metrics()["idle"] == 0


def test_health_checks_the_console_and_stray_requests_do_not_wake_it(idle):
    for path in ("/healthz", "/readyz", "/wp-login.php"):
        fetch(idle.url + path)
    assert fetch(f"{idle.admin_url}/hls/128p/media.m3u8", {"Authorization": f"Bearer {idle.token}"})[0] == 200
    assert "of GPU time saved" in idle.run(2).command("status")
    assert idle.metrics()["idle"] == 1


def test_idling_that_the_file_asks_for_can_be_turned_off(idle):
    idle.command("set", "idle_after_seconds=0")
    assert idle.run(2).metrics()["idle"] == 0


def test_a_restart_goes_on_from_the_last_stretch(channel):
    before = channel.start("[buffer]\nmax_stretch = 2\n" + SUPPLY_06).run(55).status()["stretch"]["current"]
    known = channel.kill().start().clips().keys()
    made = [clip["stretch"] for clip in channel.run(26).clips().values() if clip["id"] not in known]
    assert (before > 1.4, len(made) >= 2, min(made) >= before - 0.1) == (True, True, True)


def test_a_generator_that_hangs_from_the_restart_on_is_warned_of(channel):
    settings = "[buffer]\ntarget_seconds = 40\nexpected_fresh_share = 0.5\n"
    channel.start(settings + rehearsal()).wait(lambda status: status["reruns"]["clips"] > 7)
    status = channel.kill().start(settings + rehearsal(hang_rate=1)).wait(lambda status: status["warning"])
    assert (status["uptime_seconds"] < 26, status["lead_seconds"] > 15, status["underruns"]) == (True, True, 0)
