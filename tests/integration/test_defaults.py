"""A channel with no settings: a slow GPU, strangers, other sites, money, and the marks on its clips."""

import json
import stat
from random import Random

import pytest

from streamd.settings.model import Settings
from streamd.store.clip_tags import clip_from_file
from tests.support.channel import AS_SHIPPED, STUCK, generator, rehearsal
from tests.support.client import fetch
from tests.support.library import lose_the_database
from tests.support.media import drop_in
from tests.support.simulation import FOREVER, HANG, Simulation, model

STRANGER, OTHER = "192.0.2.1", "192.0.2.2"
EAGER = AS_SHIPPED + "[prompts]\ncooldown_seconds = 0\n"


def send(channel, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    status, _, body = fetch(f"{channel.url}/api/prompts", headers, json.dumps({"text": str(headers)}).encode())
    return status, json.loads(body)


@pytest.mark.parametrize("supply", [0.15, 0.37])
@pytest.mark.sampled(1)
def test_a_slow_gpu_is_paced_and_pages_nobody_until_it_hangs(supply):
    hang, job_seconds = [FOREVER], 124 / 24 / supply
    random = Random(1)
    gpu = model(
        "gpu",
        lambda job, now: HANG if now > hang[0] else (job_seconds * (random.uniform(0.9, 1.1) if now else 2.3), None),
    )
    simulation = Simulation([gpu], share=Settings().policy.expected_fresh_share, alarms=True, prepare_seconds=1)
    status = simulation.run(5000).status()
    assert (status["paced"], status["expected_fresh_share"], simulation.alerts) == (
        True,
        pytest.approx(supply, rel=0.2),
        [],
    )
    hang[0] = simulation.now
    assert [alert.severity for alert in simulation.run(900).alerts] == ["ticket", "page"]


def test_a_strangers_prompt_waits_for_approval_and_the_operators_machine_is_served_at_once(channel):
    channel.start(EAGER + STUCK)
    local, *others = (
        send(channel, **headers)[1]["id"] for headers in ({}, {"X_Forwarded_For": STRANGER}, {"Host": "streamd"})
    )
    assert [channel.run(1).prompt(prompt)["text"] is None for prompt in (local, *others)] == [False, True, True]
    assert channel.log.count("prompts.approval = false") == 1
    channel.command("set", "prompts.approval=false")
    assert channel.prompt(channel.ask("A fox", client=STRANGER))["state"] == "queued"


def test_behind_a_local_proxy_each_stranger_has_a_few_prompts_and_a_ban_of_their_own(channel):
    channel.start(EAGER + STUCK)
    answers = [channel.post("/api/prompts", {"text": f"Wish {number}"}, client=STRANGER) for number in range(5)]
    assert [status for status, _ in answers] == [202, 202, 202, 429, 429]
    channel.command("prompt", "--ban", answers[0][1]["id"])
    assert [channel.post("/api/prompts", {"text": "More"}, client=each)[0] for each in (STRANGER, OTHER)] == [403, 202]


@pytest.mark.parametrize("headers", [{"Via": "1.1 proxy"}, {"X_Forwarded_For": f"{STRANGER}, 10.0.0.7"}])
def test_a_proxy_that_stands_for_its_viewers_cannot_be_banned(channel, headers):
    prompt = send(channel.start(EAGER + STUCK), **headers)[1]["id"]
    assert "http.trusted_proxies" in channel.command("prompt", "--ban", prompt, exit_code=1)


def test_the_public_routes_forget_a_banned_senders_words_at_once(channel):
    prompt = channel.start(rehearsal()).post("/api/prompts", {"text": "A weasel", "author": "Stoat"}, client=STRANGER)[
        1
    ]["id"]
    channel.wait_for_prompt(prompt, "aired")
    assert "A weasel" in str(channel.public())
    channel.command("prompt", "--ban", prompt)
    public = f"{channel.prompt(prompt)}{channel.run(1).public()}"
    assert ("A weasel" in public, "Stoat" in public) == (False, False)


def test_a_prompts_length_counts_as_it_is_read(channel):
    assert channel.start(STUCK).post("/api/prompts", {"text": "\ufdfa" * 300})[0] == 422


def test_another_site_gets_nothing_by_its_own_name_or_its_origin(channel):
    channel.start('url = "https://tv.example.org"\n' + EAGER + STUCK)
    status, answer = send(channel, Host="evil.example", Origin="http://evil.example", Sec_Fetch_Site="same-origin")
    assert (status, "channel.url" in answer["error"]) == (403, True)
    assert send(channel, Origin="http://evil.example")[0] == 403
    assert [fetch(f"{channel.admin_url}/metrics", {"Host": host})[0] for host in ("evil.example", "localhost:1")] == [
        403,
        200,
    ]
    assert send(channel, Host="tv.example.org", Origin="https://tv.example.org")[0] == 202
    assert send(channel, Origin=channel.url)[0] == 202


def test_with_sharing_every_clip_gets_the_notice_and_only_h3_is_named(channel, omni, clips, tmp_path):
    (filler := tmp_path / "filler").mkdir()
    drop_in(clips, "a.mp4", range(24)), drop_in(filler, "b.mp4", range(48))
    settings = f'[buffer]\nfiller_dir = "{filler}"\n' + generator("folder", path=clips) + omni.table
    stored = channel.start(settings).run(30).clips().keys()
    assert {
        item["title"] == "a": item["model"] for item in channel.public()["programme"] if item["kind"] == "fresh"
    } == {True: "", False: "MiniMax H3"}
    new = channel.stop().start("[audience]\nsharing = true\n" + settings).run(40).clips().keys() - stored
    assert stored <= {path.name[:16] for path in (channel.state_dir / "copies").glob("*-notice.mp4")}
    assert {clip_from_file(channel.state_dir / "clips" / f"{clip}.mp4").clip.marked for clip in new} == {True}


def test_of_a_live_change_and_the_file_the_later_wins(channel):
    def per_day():
        return channel.admin("GET", "/api/settings")["budget"]["per_day"]

    channel.start("[budget]\nper_day = 5\n" + STUCK).command("set", "per_day=500")
    assert channel.kill().start() and per_day() == 500
    assert channel.kill().start("[budget]\nper_day = 1\n" + STUCK) and per_day() == 1
    assert channel.kill().start("[budget]\nper_day = 5\n" + STUCK) and per_day() == 5
    channel.command("set", "per_day=500")
    channel.reload("[budget]\nper_day = 2\n" + STUCK).wait_for(lambda: per_day() == 2)


@pytest.mark.parametrize("loss", ["repaired", "emptied", "restored"])
def test_with_the_ledger_lost_paid_jobs_wait_for_the_operator(channel, tmp_path, loss):
    channel.start("[budget]\nper_day = 100\n[buffer]\ntarget_seconds = 1\n" + rehearsal(price_per_hour=2)).run(5)
    channel.command("state", "backup", tmp_path / "backup")
    lose_the_database(channel.stop(), loss, tmp_path / "backup")
    assert (channel.start().run(20).status()["generators"][0]["clips"], "--resume rehearsal" in channel.log) == (
        0,
        True,
    )
    channel.command("set", "--resume", "rehearsal")
    assert channel.kill().start().run(20).status()["generators"][0]["clips"] > 0


def test_a_folder_leaves_out_what_comfyui_keeps_of_our_jobs(channel, clips):
    (clips / "streamd").mkdir()
    drop_in(clips / "streamd", f"{'a' * 16}_00001_.mp4", range(24)), drop_in(clips / "streamd", "mine.mp4", range(24))
    assert [clip["title"] for clip in channel.start(generator("folder", path=clips)).run(10).clips().values()] == [
        "mine"
    ]


def test_the_state_is_private_in_a_directory_that_is_not(channel):
    channel.state_dir.mkdir(0o755)
    channel.start(rehearsal()).run(3)
    readable = {path.name for path in channel.state_dir.iterdir() if path.stat().st_mode & stat.S_IROTH}
    assert readable <= {"lock", "reserve"}


def test_saving_a_clip_overwrites_nothing(channel, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clip = next(iter(channel.start(rehearsal()).run(3).clips()))
    (tmp_path / f"{clip}.mp4").write_text("mine")
    channel.command("review", "--save", clip, exit_code=1)
    assert (tmp_path / f"{clip}.mp4").read_text() == "mine"
