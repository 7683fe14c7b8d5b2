"""Failures at 1,000 seeded points of the store's reads and writes, while viewers and an operator use the channel."""

import contextlib
from random import Random

import pytest

from streamd.store.database import StateError
from tests.support.channel import rehearsal
from tests.support.store_faults import KINDS, StoreFaults

SEEDS, POINTS_A_SEED = 10, 100
SETTINGS = "[buffer]\ntarget_seconds = 2\n[prompts]\ncooldown_seconds = 0\nqueue_limit = 500\n"


class Users:
    """They note what the channel has promised them."""

    def __init__(self, channel, random):
        self.prompts, self.clips = set(), set()
        self._channel, self._random = channel, random
        self._asked = 0

    def act(self):
        channel, draw = self._channel, self._random.random()
        listed = channel.clips()
        self.clips |= {clip_id for clip_id, clip in listed.items() if clip["kind"] == "rerun"}
        if draw < 0.08:
            self._asked += 1
            status, answer = channel.post("/api/prompts", {"text": f"A fox, take {self._asked}"})
            assert status in (202, 503), answer
            self.prompts |= {answer["id"]} if status == 202 else set()
        elif draw < 0.1:
            channel.admin("PATCH", "/api/settings", {"buffer": {"target_seconds": self._random.randint(2, 6)}})
        elif draw < 0.12 and (ambient := [c for c in sorted(self.clips) if c in listed and not listed[c]["prompt"]]):
            self.clips.remove(removed := self._random.choice(ambient))
            channel.admin("DELETE", f"/api/clips/{removed}")

    def check(self):
        assert self.clips <= self._channel.clips().keys()
        states = {self._channel.prompt(prompt).get("state") for prompt in self.prompts}
        assert states <= {"held", "queued", "generating", "ready", "airing", "aired"}
        return states


def aired(channel):
    return sum(channel.status()["aired_seconds"].values())


def restart(channel, faults):
    """A start may be refused while the fault lasts, but only with a message."""
    try:
        channel.stop().start()
    except StateError:
        with contextlib.suppress(StateError):
            channel.stop()
        faults.cut_short()
        channel.start()


def go_through_a_fault(channel, faults, users, random, kind):
    promised, restarts = [], kind != "kill" and random.random() < 0.1
    faults.on_kill = lambda: promised.extend([set(users.prompts), set(users.clips)])
    faults.arm(kind, random.randrange(30), random.choice([0, 0, 0.5, 1, 6]))
    if restarts:
        restart(channel, faults)
    began, aired_before = channel.time.clock.now(), aired(channel)
    channel.time.wait_for(lambda: users.act() or faults.over, step=0.5)
    faults.heal()
    assert aired(channel) - aired_before >= channel.time.clock.now() - began - 1
    assert channel.status()["late_gops"] == 0
    if kind == "kill":
        users.prompts, users.clips = promised[0], promised[1] & users.clips
        channel.stop()
        faults.put_back_what_the_kill_left()
        channel.start()
        users.check()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.sampled(1)
def test_no_clip_or_acknowledged_prompt_is_lost_and_playout_goes_on(channel, monkeypatch, seed):
    random = Random(seed)
    faults, users = (
        StoreFaults(channel.state_dir, channel.time.clock, Random(seed), monkeypatch),
        Users(channel, random),
    )
    channel.start(SETTINGS + rehearsal(job_seconds=2 if seed % 2 else 17))  # Supply 2.2 and 0.26.
    for _ in range(POINTS_A_SEED):
        go_through_a_fault(channel, faults, users, random, random.choice(KINDS))
    # Which operation a point falls on depends on the daemon's threads, so a rare one can take more points.
    while not {"COMMIT", "UPDATE", "av.open"} <= {operation for _, operation in faults.points}:
        assert len(faults.points) < 3 * POINTS_A_SEED
        go_through_a_fault(channel, faults, users, random, random.choice(KINDS))

    assert len(faults.points) >= POINTS_A_SEED
    assert {kind for kind, _ in faults.points} == set(KINDS)
    assert min(len(users.prompts), len(users.clips)) > 0
    channel.time.wait_for(lambda: users.check() == {"aired"}, 2000, step=10)
    channel.wait(lambda status: not status["problems"] and status["on_air"]["kind"] != "slate")
    assert channel.stop().start().run(1) and users.check() == {"aired"}
    assert "is sound" in channel.stop().command("state", "check")
