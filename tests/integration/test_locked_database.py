"""Another process holds the database's write lock. The channel goes on, and saves what it owes afterwards."""

import contextlib
import sqlite3

import pytest

from streamd.store import database
from tests.support.channel import fresh_seconds, rehearsal


@pytest.fixture
def lock(channel, monkeypatch):
    monkeypatch.setattr(database, "LOCK_SECONDS", 0.05)
    channel.start("[buffer]\ntarget_seconds = 5\n" + rehearsal(job_seconds=2)).run(5)
    with contextlib.closing(sqlite3.connect(channel.state_dir / "streamd.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        yield other


def test_fresh_footage_goes_on_and_the_cause_is_named(channel, lock):
    before, after = channel.status(), channel.run(45).status()
    assert fresh_seconds(after) - fresh_seconds(before) == pytest.approx(45, abs=1)
    assert "another process holds a lock" in after["verdict"]["cause"]
    assert after["verdict"]["advice"] == "End that process, or its transaction."
    assert (channel.metrics()["store_writable"], channel.metrics()["store_pending_writes"] > 0) == (0, True)


def test_a_prompt_is_refused_and_may_be_sent_again_without_a_cooldown(channel, lock):
    assert channel.post("/api/prompts", {"text": "A fox"})[0] == 503
    assert "holds a lock" in channel.post("/api/prompts", {"text": "A hare"}, operator=True)[1]["error"]
    lock.rollback()
    channel.ask("A fox")
    assert lock.execute("SELECT text FROM prompts").fetchall() == [("A fox",)]


def test_what_could_not_be_written_is_written_once_the_lock_is_gone(channel, lock):
    stored = channel.run(20).clips().keys()
    assert channel.admin("POST", "/api/slate", {"on": True})["saved"] is False
    aired = sum(channel.wait_for_kind("slate")["aired_seconds"].values())
    lock.rollback()
    channel.wait(lambda status: not status["problems"])
    lock.close()
    assert (channel.kill().start().status()["slate_held"], "no record" in channel.log) == (True, False)
    assert stored <= channel.clips().keys()
    assert sum(item["seconds"] for item in channel.as_run()) >= aired


def test_it_stops_and_starts_again_with_every_clip(channel, lock):
    stored = channel.run(20).clips().keys()
    assert "changes not saved" in channel.stop().log
    assert stored <= channel.start().clips().keys()


def test_a_clip_that_is_removed_meanwhile_stays_removed_through_a_kill(channel, lock):
    lock.rollback()
    removed = next(iter(channel.run(10).clips()))
    lock.execute("BEGIN IMMEDIATE")
    assert channel.admin("DELETE", f"/api/clips/{removed}")["saved"] is False
    assert sum(path.stat().st_size for path in channel.state_dir.glob(f"clips/{removed}.*")) == 0
    channel.kill()
    lock.close()
    assert (removed in channel.start().clips(), channel.run(10).status()["problems"]) == (False, [])
    assert list(channel.state_dir.glob(f"clips/{removed}.*")) == []
    assert "is sound" in channel.stop().command("state", "check")
