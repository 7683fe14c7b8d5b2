"""Banning a sender or a name."""

import contextlib
import hashlib
import ipaddress
import json
import shutil
import sqlite3

import pytest

from tests.support.channel import BEHIND_A_PROXY, STUCK
from tests.support.paths import FIXTURES

BANNED, OTHER, NEW = "192.0.2.1", "192.0.2.2", "192.0.2.3"


@pytest.fixture
def prompts(channel):
    """Two held prompts from one sender, and one from another."""
    channel.start("[prompts]\napproval = true\ncooldown_seconds = 0\n" + BEHIND_A_PROXY + STUCK)
    return [channel.ask(text, client=client) for text, client in (("One", BANNED), ("Two", BANNED), ("Three", OTHER))]


@pytest.fixture
def ban(channel, prompts):
    return channel.command("prompt", "--ban", prompts[0], "--json")["id"]


def sends(channel, client, author=None):
    return channel.post("/api/prompts", {"text": f"From {client}", "author": author}, client=client)[0]


def test_a_ban_rejects_the_senders_prompts_and_nobody_elses(channel, prompts, ban):
    assert [channel.prompt(prompt)["state"] for prompt in prompts] == ["rejected", "rejected", "held"]


def test_a_ban_survives_a_kill(channel, ban):
    channel.kill().start()
    assert [sends(channel, BANNED), sends(channel, NEW)] == [403, 202]


def test_a_banned_sender_cannot_vote(channel, prompts, ban):
    assert channel.post(f"/api/prompts/{prompts[2]}/votes", client=BANNED)[0] == 403


def test_a_lifted_ban_stays_lifted(channel, ban):
    channel.command("prompt", "--unban", ban)
    assert [sends(channel, BANNED), sends(channel.kill().start(), BANNED)] == [202, 202]


def test_a_ban_on_a_name_ignores_case_and_spacing_and_survives_a_kill(channel, prompts):
    channel.command("prompt", "--ban-author", "Spam Bot")
    assert "Spam Bot" in channel.kill().start().command("prompt", "--bans")
    assert [sends(channel, NEW, "spam  BOT"), sends(channel, NEW)] == [403, 202]


PLAIN_HASH = hashlib.sha256(ipaddress.ip_address(BANNED).packed.hex().encode()).hexdigest()[:16]


def test_no_address_is_stored_under_a_hash_that_anybody_can_work_out(channel, ban):
    assert PLAIN_HASH.encode() not in (channel.stop().state_dir / "streamd.db").read_bytes()


def test_the_bans_and_votes_of_format_2_still_hold_under_the_keyed_hash(channel):
    path = shutil.copytree(FIXTURES / "format-2", channel.state_dir) / "streamd.db"
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        ban = {"sender": PLAIN_HASH, "author": None, "id": "old", "date": 0}
        database.execute("REPLACE INTO meta VALUES ('bans', ?)", [json.dumps([ban])])
        database.execute("UPDATE prompts SET voters = ?", [json.dumps([PLAIN_HASH])])
    channel.start("[prompts]\napproval = true\n" + BEHIND_A_PROXY + STUCK)
    assert PLAIN_HASH.encode() not in channel.stop().state_dir.joinpath("streamd.db").read_bytes()
    assert [sends(channel.start(), BANNED), sends(channel, NEW)] == [403, 202]
    channel.command("prompt", "--unban", "old")
    held = channel.admin("GET", "/api/prompts")["prompts"][0]["id"]
    assert channel.post(f"/api/prompts/{held}/votes", client=BANNED)[0] == 409


def test_the_log_says_when_the_key_of_the_bans_is_lost(channel, ban):
    (channel.stop().state_dir / "sender-key").unlink()
    assert "sender-key has changed" in channel.start().log
