"""The operator's actions and records, through the API and the commands."""

import csv
import io
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner

from streamd.cli import main, options
from streamd.settings.live import LiveSettings
from streamd.settings.loading import BadSettings, validate
from tests.support.channel import SMALL, Channel, fetch, rehearsal, short_clips
from tests.support.media import write_clip
from tests.support.waiting import wait_for

ADMIN_ONLY = {
    "GET": "/api/status /api/settings /api/clips /api/bans /api/as-run /api/as-run.csv /api/actions /api/history",
    "POST": "/api/slate /api/skip /api/bans /api/generators/rehearsal/drain /api/prompts/1/approve",
    "PATCH": "/api/settings",
    "DELETE": "/api/settings /api/clips/1 /api/bans/1",
}


def test_changes_apply_live_are_logged_and_survive_a_kill(tmp_path, monkeypatch):
    with Channel(tmp_path, SMALL + "[buffer]\ntarget_seconds = 6\n" + rehearsal(frames=243)) as channel:
        for method, path in ((method, path) for method, paths in ADMIN_ONLY.items() for path in paths.split()):
            assert fetch(channel.admin_url + path, method=method)[0] == 401
            assert fetch(channel.url + path, {"Authorization": f"Bearer {channel.token}"}, method=method)[0] == 404
        assert [fetch(channel.admin_url + path)[0] for path in ("/", "/hls/live.m3u8")] == [200, 401]
        assert fetch(f"{channel.url}/static/console.js")[0] == 404

        channel.admin("PATCH", "/api/settings", {"buffer": {"target_seconds": 15}})
        assert channel.command("set", "viewers=false", "music=1812").splitlines() == [
            "prompts.viewers = false  (the file says true)",
            'prompts.music = "1812"  (the file says "N/A")',
        ]
        assert "did you mean" in channel.command("set", "approval=true", "buffer.target_secs=4", exit_code=1)
        assert "is empty" in channel.command("set", "--remove", "", exit_code=2)
        assert "not a number" in channel.command("plan", "--days", "nan", exit_code=2)
        assert channel.post("/api/prompts", {"text": "A fox"})[0] == 409
        first = channel.wait(lambda s: s["lead_seconds"] >= 15 and s["on_air"]["kind"] == "fresh")["on_air"]["clip"]
        channel.command("set", "--drain", "rehearsal", "--slate", "on")
        held = channel.wait_for_kind("slate")
        assert channel.public()["next_clip"]["stage"] == "held"
        channel.wait_while_airing(5)
        channel.stop(signal.SIGKILL)

        channel.start()
        status = channel.wait_while_airing(1)
        assert (status["target_seconds"], status["on_air"]["kind"], status["underruns"]) == (15, "slate", 0)
        assert (status["generators"][0]["state"], status["fresh"][0]) == ("drained", held["fresh"][0])
        assert channel.admin("GET", "/api/history")["samples"][0]["target"] == 15
        assert channel.command("status", "--json")["settings"]["differences"][0] == {
            "key": "buffer.target_seconds",
            "file": 6,
            "live": 15,
        }
        monkeypatch.setattr(options, "SYSTEM_STATE_DIR", channel.state_dir)
        found = CliRunner().invoke(main, ["status"], env={"XDG_STATE_HOME": str(tmp_path / "empty")}).output
        assert found.startswith("HELD: The slate is on air.\n  Cause  An operator asked for it.\n  Next   Go back")

        channel.command("set", "--slate", "off", "--resume", "rehearsal", "--reset", "all")
        assert channel.wait_for_kind("fresh")["target_seconds"] == 6
        actions = [
            (a["via"], a["action"]) for a in reversed(channel.command("status", "--actions", "--json")["actions"])
        ]
        assert actions[:5] == [("API", "set"), *[("command line", name) for name in ("set", "set", "slate", "drain")]]
        assert "operator (command line): slate off" in channel.log
        aired = [(item["kind"], item["clip"]) for item in reversed(channel.admin("GET", "/api/as-run")["items"])]
        assert ("fresh", first) in aired[: aired.index(("held", None))]
    assert "no streamd answers" in channel.command("status", "--admin-port", 1, exit_code=1)


def test_a_skipped_clip_becomes_a_rerun_and_a_removed_one_is_gone_for_good(tmp_path):
    (tmp_path / "filler").mkdir()
    write_clip(tmp_path / "filler" / "ident.mp4", range(24))
    settings = SMALL + '[buffer]\ntarget_seconds = 25\nfiller_dir = "filler"\n' + short_clips(tmp_path, 0, frames=480)
    with Channel(tmp_path, settings) as channel:

        def clips():
            return {clip["id"]: clip for clip in channel.command("status", "--clips", "--json")["clips"]}

        status = channel.wait(lambda s: s["on_air"]["kind"] == "fresh" and len(s["fresh"]) > 1 and s["reruns"]["clips"])
        skipped = status["on_air"]["clip"]
        channel.admin("POST", "/api/skip?clip=another", expect=409)
        channel.command("set", "--skip")
        channel.wait(lambda now: now["on_air"]["clip"] == status["fresh"][1]["clip"])
        assert (clips()[skipped]["kind"], channel.status()["underruns"]) == ("rerun", 0)

        asked = channel.ask("=cmd|' /C calc'!A0")
        channel.wait_for_prompt(asked, "airing")
        removed = {key for key, clip in clips().items() if clip["prompt"] or clip["generator"] == "filler"} | {skipped}
        for clip in removed:
            channel.command("set", "--remove", clip)
        assert channel.prompt(asked)["reason"] == "the operator removed its clip"
        channel.wait(lambda now: now["on_air"]["clip"] not in removed)
        wait_for(lambda: not any((channel.state_dir / "clips" / f"{clip}.mp4").exists() for clip in removed))
        rows = list(csv.DictReader(io.StringIO(channel.command("status", "--as-run-csv"))))
        assert [row["title"] for row in rows if row["prompt"] == asked] == ["'=cmd|' /C calc'!A0"]
        assert sum(float(row["seconds"]) for row in rows) == pytest.approx(
            sum(channel.status()["aired_seconds"].values()), abs=2.1
        )
    write_clip(tmp_path / "filler" / "later.mp4", range(24))
    with channel:
        wait_for(lambda: "later" in [clip["title"] for clip in clips().values()])
        assert not removed & clips().keys()
        assert "ident" not in [clip["title"] for clip in clips().values()]


def test_a_ban_turns_the_senders_prompts_down_and_lasts_until_it_is_lifted(tmp_path):
    settings = SMALL + '[prompts]\napproval = true\ncooldown_seconds = 0\n[http]\ntrusted_proxies = ["127.0.0.1"]\n'
    with Channel(tmp_path, settings + rehearsal(hang_rate=1)) as channel:

        def sends(client, author=None):
            return channel.post("/api/prompts", {"text": f"From {client}", "author": author}, client=client)[0]

        first, second = (channel.ask(text, client="192.0.2.1") for text in ("One", "Two"))
        innocent = channel.ask("Three", client="192.0.2.2")
        ban = channel.command("prompt", "--ban", first, "--json")["id"]
        channel.command("prompt", "--ban-author", "Spam Bot")
        assert [channel.prompt(key)["state"] for key in (first, second, innocent)] == ["rejected", "rejected", "held"]
        channel.command("set", "approval=false")
        channel.stop(signal.SIGKILL)
        assert channel.start().prompt(innocent)["state"] == "held"
        assert [sends("192.0.2.1"), sends("192.0.2.3", "spam  BOT"), sends("192.0.2.3")] == [403, 403, 202]
        assert channel.post(f"/api/prompts/{innocent}/votes", client="192.0.2.1")[0] == 403
        assert "Spam Bot" in channel.command("prompt", "--bans")
        channel.command("prompt", "--unban", ban)
        assert sends("192.0.2.1") == 202


def test_an_open_incident_is_not_announced_again_after_a_restart(tmp_path):
    with Channel(tmp_path, SMALL + "[alerts]\nfirst_clip_seconds = 1\n" + rehearsal(hang_rate=1)) as channel:
        channel.wait(lambda status: status["incident"])
    assert "incident started" in channel.log
    with channel:
        assert channel.wait_while_airing(2)["incident"]["trouble"] == "no_first_clip"
        assert "incident started" not in channel.log


@pytest.mark.parametrize(
    ("wanted", "fix"),
    [
        ({"buffer.target_seconds": "45"}, 'expected "auto", or a number'),
        ({"buffer.min_target_seconds": 999}, "below min_target_seconds"),
        ({"channel.width": 640}, "edit the settings file and restart"),
        ({"prompts.block_file": "/etc/passwd"}, "edit the settings file and restart"),
        ({"target_seconds": 45}, "as in buffer.target_seconds"),
        ({"bufer.target_seconds": 45}, 'did you mean "buffer"'),
        ({"generators.kind": "python"}, "generators"),
    ],
)
def test_a_change_with_a_mistake_in_it_changes_nothing(wanted, fix):
    live = LiveSettings(validate({}, Path()), {})
    with pytest.raises(BadSettings, match=fix):
        live.change({"prompts.approval": True, **wanted})
    assert (live.current, live.changes) == (live.file, {})


def test_a_stored_change_that_no_longer_fits_the_file_does_not_take_the_others_with_it():
    file = validate({"buffer": {"max_target_seconds": 60}}, Path())
    live = LiveSettings(file, {"buffer.min_target_seconds": 100, "prompts.approval": True})
    assert (live.changes, "min_target_seconds" in live.problem) == ({"prompts.approval": True}, True)
