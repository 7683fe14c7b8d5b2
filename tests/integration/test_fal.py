"""What is particular to fal: its key, its errors, and that no job is paid for twice or past the budget."""

import contextlib
import sqlite3

import pytest

from tests.support.channel import generator
from tests.support.fal import KEY, FalServer
from tests.support.servers import keys_for

CLIP = 0.2


@pytest.fixture
def fal(virtual_time, tmp_path):
    server = FalServer(3)
    keys = keys_for("fal", virtual_time.serve(server.app()), tmp_path) | {"max_in_flight": 1}

    def table(per_day=1000, use="gap", **more):
        budget = f'[budget]\nper_day = {per_day}\nuse = "{use}"\n[prompts]\ncooldown_seconds = 0\n'
        return budget + generator(**keys | more)

    server.table = table
    return server


def spent(channel):
    return channel.status()["spending"]["spent"]


def posts(fal):
    return sum(route == "submit" for route, _ in fal.requests)


def test_the_key_goes_only_to_the_queues_host(channel, fal, virtual_time):
    elsewhere = FalServer()
    elsewhere.jobs = fal.jobs
    elsewhere.files_url = fal.files_url = fal.handles_url = virtual_time.serve(elsewhere.app())
    status = channel.start(fal.table()).wait_for_kind("fresh")
    assert {(route, request.headers.get("Authorization")) for route, request in elsewhere.requests} == {
        ("content", None)
    }
    assert KEY not in f"{status} {channel.log} {channel.metrics()}"


def test_a_redirect_is_not_followed_with_the_key(channel, fal, virtual_time):
    elsewhere = FalServer()
    fal.turn_away("submit", 307, headers={"Location": f"{virtual_time.serve(elsewhere.app())}/a/b/c"})
    channel.start(fal.table()).wait_for_kind("fresh")
    assert elsewhere.requests == []


@pytest.mark.parametrize("status", [None, 200, 500, 502, 504])
def test_a_post_whose_answer_was_lost_counts_as_spent_and_is_not_repeated(channel, fal, status):
    fal.turn_away("submit", status, handled=True)
    prompt = channel.start(fal.table(use="prompts")).ask("A fox")
    channel.wait_for_prompt(prompt, "failed")
    assert (spent(channel), channel.status()["generators"][0]["failures"]) == (CLIP, {"unanswered": 1})
    assert channel.run(60).status()["problems"] == []
    assert sum("A fox." in job.prompt for job in fal.taken) == 1


def test_a_crash_before_the_answer_is_stored_does_not_repeat_the_post(channel, fal):
    prompt = channel.start(fal.table(use="prompts")).ask("A fox")
    channel.run(1).stop()
    with contextlib.closing(sqlite3.connect(channel.state_dir / "streamd.db")) as database, database:
        assert database.execute("UPDATE open_jobs SET ticket = NULL").rowcount == 1
    channel.start().wait_for_prompt(prompt, "failed")
    assert (posts(fal), spent(channel)) == (1, CLIP)


def test_a_job_that_is_picked_up_after_a_crash_is_charged_once(channel, fal):
    prompt = channel.start(fal.table(use="prompts")).ask("A fox")
    channel.run(1).stop().start().wait_for_prompt(prompt, "aired")
    assert (posts(fal), spent(channel), spent(channel.kill().start())) == (1, CLIP, CLIP)
    assert channel.status()["spending"]["per_fresh_minute"] == channel.metrics()["cost_per_fresh_minute"] == 2.4


def test_refused_content_is_named_not_retried_and_never_takes_the_generator_down(channel, fal):
    channel.start(fal.table(use="prompts"))
    for number in range(5):
        prompt = channel.wait_for_prompt(channel.ask(f"Thing {number} (vile)"), "failed")
    assert prompt["reason"] == "the generator's content filter refused it"
    status = channel.status()
    assert (posts(fal), spent(channel), status["problems"]) == (5, 5 * CLIP, [])
    assert "content filter" in status["generators"][0]["last_error"]


def test_an_empty_balance_is_named_costs_nothing_and_is_asked_about_every_five_minutes(channel, fal):
    fal.has_balance = False
    status = channel.start(fal.table()).run(290).status()
    assert "balance is empty; top it up" in status["problems"][0]
    assert (posts(fal), spent(channel), status["retries"]) == (1, 0, 0)
    fal.has_balance = True
    assert channel.wait_for_kind("fresh")["problems"] == []


@pytest.mark.parametrize(
    ("words", "failures", "cost"),
    [("(invalid)", {"refused": 1}, CLIP), ("(fail) (for good)", {"refused": 1}, 0), ("(fail)", {"server_error": 2}, 0)],
)
def test_fal_says_what_is_retried_and_a_5xx_is_not_billed(channel, fal, words, failures, cost):
    channel.start(fal.table(use="prompts", retries=1)).wait_for_prompt(channel.ask(f"A fox {words}"), "failed")
    assert (channel.status()["generators"][0]["failures"], spent(channel)) == (failures, cost)


def test_a_model_that_does_not_exist_is_named(channel, fal):
    channel.start(fal.table(model="minimax/h4")).wait_for(lambda: 'fal has no model "minimax/h4"' in channel.log)
    assert spent(channel.run(0.1)) == 0


def test_no_job_is_sent_while_its_cost_cannot_be_recorded(channel, fal):
    channel.start(fal.table(per_day=0)).run(1)
    with contextlib.closing(sqlite3.connect(channel.state_dir / "streamd.db")) as database:
        database.execute("BEGIN IMMEDIATE")
        channel.admin("PATCH", "/api/settings", {"budget": {"per_day": 50}})
        channel.run(20).wait(lambda status: any("cost cannot be recorded" in each for each in status["problems"]))
        assert (posts(fal), spent(channel)) == (0, 0)
    channel.wait_for_kind("fresh")


def test_spent_money_closes_prompts_until_a_stated_time_and_is_no_incident(channel, fal):
    channel.start(fal.table(per_day=100)).run(90)
    while not (paused := channel.public()["prompts"]["paused"]):
        channel.wait_for_prompt(channel.ask(f"Wish {posts(fal)}"), "airing", "aired")
    status, answer = channel.post("/api/prompts", {"text": "One more"})
    assert (status, "budget" in answer["error"]) == (503, True)
    assert int(answer["retry_after"]) == pytest.approx(paused["seconds"], abs=1)
    assert "viewers' prompts are closed for another" in channel.command("status")
    operators = channel.prompt(channel.ask("The operator's", operator=True))
    assert (operators["delay"], operators["eta_seconds"]) == ("budget", None)
    channel.command("prompt", "--cancel", operators["id"])

    before = spent(channel)
    assert spent(channel.kill().start()) == before == pytest.approx(CLIP * len(fal.bills))
    assert channel.run(paused["seconds"] - 3).public()["prompts"]["paused"]
    status = channel.run(4).status()
    assert (status["verdict"]["level"], status["incident"], status["alerts"]["open"]) == ("ok", None, [])
    channel.wait_for_prompt(channel.ask("One more"), "airing")


def test_a_budget_of_nothing_stops_spending_at_once_and_a_reload_cannot_lift_the_cap(channel, fal):
    channel.start(fal.table()).wait_for_kind("fresh")
    channel.command("set", "per_day=0")
    sent = posts(fal)
    assert (channel.run(60).public()["prompts"]["paused"], posts(fal)) == ({"seconds": None}, sent)
    channel.reload(generator("rehearsal")).command("set", "--reset", "per_day")
    assert (channel.run(60).status()["spending"]["per_day"], posts(fal)) == (0, sent)


def test_probe_says_what_it_would_cost_and_sends_nothing_without_leave(channel, fal):
    channel.config.write_text(fal.table(per_day=2))
    said = channel.probe("--config", channel.config, exit_code=1)
    assert "6 requests at 0.20 each: at most 1.20" in said
    assert "add --yes" in said
    assert "more than budget.per_day" in channel.probe("--config", channel.config, "--runs", 8, "--yes", exit_code=1)
    assert fal.requests == []


def test_a_conflict_on_a_poll_costs_no_job(channel, fal):
    channel.start(fal.table()).wait_for(lambda: fal.taken)
    fal.turn_away("job", 409, times=2, body={"detail": "Conflict"})
    assert channel.wait_for_kind("fresh")["generators"][0]["failures"] == {}


def test_fal_is_asked_not_to_rewrite_the_prompt_or_to_keep_the_clip_for_long(channel, fal):
    (job, *_) = channel.start(fal.table()).wait_for(lambda: fal.taken)
    (headers, *_) = (request.headers for route, request in fal.requests if route == "submit")
    assert job.body["prompt_expansion_mode"] == "disabled"
    assert headers["X-Fal-Object-Lifecycle-Preference"] == '{"expiration_duration_seconds": 86400}'
