"""Seeded runs of operators' actions, viewers, other settings, kills and lost databases, against a model."""

import contextlib
import itertools
import re
from collections import defaultdict

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from tests.support.channel import BEHIND_A_PROXY, rehearsal
from tests.support.in_process import InProcessChannel
from tests.support.library import lose_the_database, masters

COMMITTED_SECONDS = 1.3
PICKS, VIEWERS = st.integers(0, 99), st.sampled_from(["192.0.2.1", "192.0.2.2"])
SETTINGS = st.builds(
    "{}[buffer]\ntarget_seconds = 3\nrerun_megabytes = {}\n{}".format,
    st.sampled_from(["", "fps = 25\n", 'caption = "notice"\n']),
    st.sampled_from([100, 0.2, 0]),
    st.sampled_from(["", "", "[review]\napproval = true\nmax_held = 3\n"]),
)
ALWAYS = "[prompts]\ncooldown_seconds = 0\n[audience]\nreports = true\n" + BEHIND_A_PROXY + rehearsal(job_seconds=1)


class Library(RuleBasedStateMachine):
    def __init__(self, directory, virtual_time):
        super().__init__()
        self.backup, self.numbers = directory / "backup", itertools.count(1)
        self.channel = InProcessChannel(directory, virtual_time).start("[buffer]\ntarget_seconds = 3\n" + ALWAYS)
        self.blocks, self.senders, self.bans = defaultdict(set), {}, {}
        self.masters, self.listed, self.removed = {}, {}, set()
        with self.step():
            self.channel.run(35).wait_for_prompt(self.ask_as("192.0.2.1"), "aired")
        self.back_up()

    def teardown(self):
        self.channel.stop()

    def off_air(self):
        banned = {clip["id"] for clip in self.listed.values() if self.senders.get(clip["prompt"]) in self.bans}
        return banned | self.removed | {clip for clip, reasons in self.blocks.items() if reasons}

    @contextlib.contextmanager
    def step(self, *, trims=False):
        """Lets a few seconds air after the step, and checks all that must hold."""
        channel, before = self.channel, self.listed
        log = channel.log
        yield
        since, off_air = channel.time.clock.date() + COMMITTED_SECONDS, self.off_air()
        channel.run(5)
        self.listed, stored = channel.wait_for(self.listed_and_stored, 5)

        assert {clip: stored[clip] for clip in self.masters.keys() & stored}.items() <= self.masters.items()
        evicted = set(" ".join(re.findall(r"evicted to fit the budget for .*: (.*)", log + "\n" + channel.log)).split())
        gone = self.masters.keys() - stored.keys() - self.removed
        assert gone <= evicted
        moved = {clip for clip, now in self.listed.items() if now["kind"] != before.get(clip, {}).get("kind")}
        moved |= {clip for clip in gone if before[clip]["kind"] == "fresh"}
        assert trims or len(gone) <= 2 * len(moved), "only a clip that takes their place pushes others out"
        self.masters = stored

        for clip in (clip for clip in self.listed.values() if clip["held"]):
            self.blocks[clip["id"]].add("review")
        never_aired = {clip["id"] for clip in self.listed.values() if clip["held"] and clip["id"] not in before}
        aired = {item["clip"] for item in channel.admin("GET", f"/api/as-run?since={since}")["items"]}
        assert aired & (off_air | never_aired) == set()
        assert (
            self.off_air() & {clip for clip, now in self.listed.items() if now["kind"] in ("fresh", "rerun")} == set()
        )

    def listed_and_stored(self):
        """They differ for a moment, while a clip is stored or deleted. An older database also lists files that went."""
        listed, stored = self.channel.clips(), masters(self.channel)
        return stored.keys() <= listed.keys() and (listed, stored)

    def pick(self, number, wanted=lambda clip: True):
        clips = [clip["id"] for clip in self.listed.values() if clip["id"] in self.masters and wanted(clip)]
        return clips[number % len(clips)] if clips else "0" * 16

    def act(self, action, clip):
        status, answer = self.channel.post(f"/api/clips/{clip}/{action}", operator=True)
        assert status in (200, 404, 409), answer
        return status == 200

    def ask_as(self, viewer):
        status, answer = self.channel.post("/api/prompts", {"text": f"Wish {next(self.numbers)}"}, client=viewer)
        assert (status == 403) == (viewer in self.bans)
        self.senders |= {answer["id"]: viewer} if status == 202 else {}
        return answer.get("id")

    @rule(viewer=VIEWERS)
    def ask(self, viewer):
        with self.step():
            self.ask_as(viewer)

    @rule(number=PICKS)
    def withhold(self, number):
        with self.step():
            if self.act("withhold", clip := self.pick(number)) and not self.listed[clip]["held"]:
                self.blocks[clip].add("operator")

    @rule(number=PICKS)
    def reinstate(self, number):
        with self.step():
            if self.act("reinstate", clip := self.pick(number, lambda clip: clip["withheld"])):
                self.blocks[clip] -= {"operator", "reports"}
                self.removed.discard(clip)

    @rule(number=PICKS)
    def release(self, number):
        with self.step():
            if self.act("release", clip := self.pick(number, lambda clip: clip["held"])):
                self.blocks[clip].discard("review")

    @rule(number=PICKS, action=st.sampled_from(["pin", "unpin"]))
    def pin(self, number, action):
        with self.step(trims=action == "unpin"):
            self.act(action, self.pick(number))

    @rule(number=PICKS)
    def remove(self, number):
        with self.step():
            if (clip := self.pick(number)) in self.masters:
                assert self.channel.admin("DELETE", f"/api/clips/{clip}")["saved"]
                assert clip not in masters(self.channel)
                self.removed.add(clip)

    @rule(number=PICKS)
    def report(self, number):
        with self.step():
            clip = self.pick(number, lambda clip: clip["kind"] == "rerun")
            reporters = [f"198.51.{next(self.numbers)}.1" for _ in range(3)]
            if all(self.channel.post(f"/api/clips/{clip}/reports", client=each)[0] == 202 for each in reporters):
                self.blocks[clip].add("reports")

    @rule(number=PICKS)
    def ban_or_lift(self, number):
        with self.step():
            clip = self.listed.get(self.pick(number, lambda clip: clip["can_ban"]))
            if clip and (viewer := self.senders[clip["prompt"]]) in self.bans:
                self.channel.admin("DELETE", f"/api/bans/{self.bans.pop(viewer)}")
            elif clip:
                self.bans[viewer] = self.channel.admin("POST", "/api/bans", {"clip": clip["id"]})["id"]

    @rule(megabytes=st.sampled_from([0, 0.2, 100]), confirmed=st.booleans())
    def change_the_budget(self, megabytes, confirmed):
        with self.step(trims=confirmed):
            self.channel.command("set", f"rerun_megabytes={megabytes}")
            self.channel.command("state", "trim", *["--yes"] * confirmed)

    @rule(chosen=SETTINGS)
    def kill_and_start_with_other_settings(self, chosen):
        with self.step():
            self.channel.kill().start(chosen + ALWAYS)

    @rule()
    def back_up(self):
        self.channel.command("state", "backup", self.backup)

    @rule(how=st.sampled_from(["repaired", "emptied", "older", "restored"]))
    def lose_the_database(self, how):
        with self.step():
            lose_the_database(self.channel.kill(), how, self.backup)
            self.channel.start()


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("runs", [2, pytest.param(60, marks=pytest.mark.long)])
def test_every_clip_is_listed_no_master_changes_or_goes_and_nothing_blocked_airs(tmp_path_factory, virtual_time, runs):
    chosen = settings(
        max_examples=runs, stateful_step_count=30, phases=[Phase.generate], suppress_health_check=HealthCheck
    )
    run_state_machine_as_test(lambda: Library(tmp_path_factory.mktemp("library"), virtual_time), settings=chosen)
