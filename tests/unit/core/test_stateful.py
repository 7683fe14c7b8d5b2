"""Seeded runs of the whole core, with every feature drawn at once, against what must always hold."""

import itertools
import re
from collections import Counter, defaultdict
from random import Random

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from streamd.core.clips import AirKind
from streamd.core.events import AlertRaised, ChargeChanged, OpenScenesChanged, PromptChanged
from streamd.core.values.ban import Ban
from streamd.core.values.entry import Hold
from streamd.core.values.requested import RequestedPrompt
from streamd.core.values.spec import Price
from streamd.h3.plan import ClipPlan
from streamd.media.size import Size
from streamd.prompts.shows.lineup import Lineup
from streamd.settings.timetable import Timetable
from tests.support.restarts import Server, WholeChannel
from tests.support.shows import BERLIN, berlin, show
from tests.support.simulation import DAY

PICKS, VIEWERS, WORDS = st.integers(0, 99), st.sampled_from("ab"), st.sampled_from(["weasel", "stoat"])
SECONDS = st.sampled_from([1, 3, 10, 40, 120])
LONGEST_SCENE, BURST, KEPT = 4, 0.02, 0.05
"""In clips, each of which costs 1; and two shares of the budget."""
POLICIES = {
    "per_day": [12, 300, 3000],
    "checks_pictures": [False, True],
    "approves_clips": [False, False, True],
    "idle_after_seconds": [None, None, 20],
    "recovery_seconds": [15, 300],
    "most_pending": [10],
}
TRAITS = {"seconds": [4, 14], "chain_links": [1, 3], "can_cancel": [True, True, False]}
TRAITS["sizes"] = [(Size(1344, 768),), (Size(1344, 768), Size(672, 384))]
POOLS = [["free"], ["paid"], ["free", "paid"], ["free", "spare"]]


def lineup():
    shows = {"day": show("day", [3, 4, 2], speaks=True), "night": show("night", [1, 3], speaks=False)}
    timetable = Timetable({"day": ["12:01-12:12"], "night": ["12:12-12:20"]}, BERLIN)
    return Lineup(shows, timetable, lambda now: berlin("2027-01-11 12:00") + now, lambda event: None)


def holds(condition, what):
    assert condition, what


class Core(RuleBasedStateMachine):
    @initialize(seed=st.integers(0, 2**32))
    def start(self, seed):
        """Hypothesis would favour the first of each choice, and the faults are where the others meet."""
        random, prices = Random(seed), {"paid": Price(per_clip=1)}

        def drawn(choices):
            return {key: random.choice(values) for key, values in choices.items()}

        self.servers = [Server(name, price=prices.get(name), **drawn(TRAITS)) for name in random.choice(POOLS)]
        changes, share, has_shows = drawn(POLICIES), random.choice([None, 0.3, 1]), random.random() < 0.6
        self.has_shows, self.numbers, self.words = has_shows, itertools.count(), set()
        self.endings, self.ambient_jobs, self.has_asked = Counter(), set(), False
        self.suspects, self.seen_hanging = set(), set()
        """Servers with a fault since they were last resumed; and those that hang, and have been overdue."""
        self.scenes, self.open_scenes, self.aired, self.slates = {}, [], defaultdict(list), 0
        options = {"changes": changes, "share": share, "shows": lineup() if has_shows else None}
        self.channel = WholeChannel(self.servers, self.on_slot, self.on_event, **options)
        self.channel.is_blocked = lambda text: any(word in text for word in self.words)
        self.channel.run(90)

    @property
    def core(self):
        return self.channel.core

    def pick(self, items, number):
        return items[number % len(items)]

    def awaiting_approval(self):
        return [entry for entry in self.core.library.unpassed() if entry.standing.hold is Hold.APPROVAL]

    # What viewers, operators and servers do

    @rule(seconds=SECONDS)
    def wait(self, seconds):
        self.channel.run(seconds)

    @rule(viewer=VIEWERS, word=WORDS, is_spoken=st.booleans(), seconds=SECONDS)
    def ask(self, viewer, word, is_spoken, seconds):
        if self.core.bans.covering(viewer, None) or self.core.dispatcher.prompts_open_in() or word in self.words:
            return
        text, plan = ("A cook", ClipPlan("Pip waves.", "Pip", f"A {word}!")) if is_spoken else (f"A {word}", None)
        prompt = RequestedPrompt(
            f"p{next(self.numbers)}", text, self.channel.now, voters={viewer}, sender=viewer, plan=plan
        )
        self.has_asked = True
        self.core.add_prompt(prompt)
        self.core.prompts.admit(prompt, None)
        self.channel.run(seconds)

    @precondition(lambda self: self.channel.scheduler.jobs)
    @rule(number=PICKS)
    def stop_a_job(self, number):
        self.core.clips.act("withhold", self.pick(self.channel.scheduler.jobs, number).id, self.channel.now)
        self.channel.run(3)

    @rule(viewer=VIEWERS)
    def ban_or_lift(self, viewer):
        if self.core.bans.covering(viewer, None):
            self.core.takedowns.lift_ban(viewer)
        else:
            self.core.takedowns.ban(Ban(viewer, None, viewer, 0))
        self.channel.recheck()

    @rule(word=WORDS)
    def block_or_allow(self, word):
        self.words ^= {word}
        self.core.takedowns.set_block_list(self.channel.is_blocked)
        self.channel.recheck()
        self.channel.run(1)

    @precondition(lambda self: self.awaiting_approval())
    @rule(numbers=st.lists(PICKS, min_size=1, max_size=8), action=st.sampled_from(["release"] * 5 + ["remove"]))
    def decide_on_clips(self, numbers, action):
        for number in numbers:
            if waiting := self.awaiting_approval():
                self.core.clips.act(action, self.pick(waiting, number).clip.id, self.channel.now)
                self.channel.run(2)

    @rule(number=PICKS, fault=st.sampled_from(["hang", "hang", "down", None, None, None]), seconds=SECONDS)
    def break_or_repair(self, number, fault, seconds):
        (server := self.pick(self.servers, number)).fault = fault
        self.seen_hanging.discard(server.name)
        self.channel.run(seconds)

    @rule(number=PICKS, seconds=st.sampled_from([30, 120, 400]))
    def hang_for_a_while(self, number, seconds):
        """And then the operator drains it, restarts it and resumes it."""
        self.pick(self.servers, number).fault = "hang"
        self.channel.run(seconds)
        self.drain_and_resume(number, True, 120)

    @rule(number=PICKS, approves=st.booleans())
    def slow_down(self, number, approves):
        """The late job's clip may be ordered again, and both takes then arrive."""
        self.pick(self.servers, number).slow_jobs = 1
        self.decide_on_clips([0] * 10 * approves, "release")
        self.channel.run(60)
        self.decide_on_clips([number] * 10 * approves, "release")

    @rule(number=PICKS, repairs=st.booleans(), seconds=SECONDS)
    def drain_and_resume(self, number, repairs, seconds):
        server = self.pick(self.servers, number)
        self.core.scheduler.drain(server.name, True)
        self.channel.run(seconds)
        server.fault = None if repairs else server.fault
        self.core.scheduler.drain(server.name, False)
        self.seen_hanging.discard(server.name)
        self.suspects -= set() if server.fault else {server.name}
        self.channel.run(20)

    @precondition(lambda self: self.has_shows)
    @rule(name=st.sampled_from(["day", "night", None]), seconds=SECONDS)
    def choose_a_show(self, name, seconds):
        self.core.schedule.choose(name)
        self.channel.run(seconds)

    @rule()
    def restart(self):
        self.seen_hanging.clear()
        self.channel.restart()
        self.channel.run(1)

    def teardown(self):
        """With everything repaired and approved, each prompt ends."""
        if not hasattr(self, "channel") or self.servers[0].name == "paid":
            return
        for server in self.servers:
            server.fault = None
        self.seen_hanging.clear()
        for _ in range(400):
            for entry in (entry for entry in self.awaiting_approval() if self.core.library.get(entry.clip.id)):
                self.core.clips.act("release", entry.clip.id, self.channel.now)
            if not self.channel.run(10).prompts.open:
                return
        holds(False, "each prompt ends")

    # What must hold

    def on_event(self, event):
        match event:
            case PromptChanged(prompt, state) if state.final:
                self.endings[prompt.id] += 1
                holds(self.endings[prompt.id] == 1, "a prompt ends once")
            case ChargeChanged():
                spent = sum(charge.amount for charge in self.channel.store.charges.values())
                holds(spent <= self.channel.policy.per_day, "nothing passes the cap")
            case OpenScenesChanged(scenes):
                self.open_scenes = scenes
                self.scenes |= {scene.id: scene for scene in scenes}
            case AlertRaised(alert) if alert.name == "incident_started":
                blamed = re.match(r"(\w+) is down|A job on (\w+) is overdue|Jobs on (\w+) hang", alert.cause or "")
                holds(not blamed or blamed[blamed.lastindex] in self.suspects, "no incident names a healthy generator")
            case AlertRaised(alert) if alert.name == "incident_ended":
                holds(not self.all_hang, "no incident ends while its cause lasts")

    def on_slot(self, slot):
        self.note_faults()
        self.check_prompts()
        self.check_spending()
        if slot.kind is AirKind.FRESH and not slot.gop:
            self.check_order(slot.clip)
        self.slates = self.slates + 1 if slot.kind is AirKind.SLATE else 0
        if self.slates:
            self.check_slate()
        if self.all_hang:
            holds(self.core.health.verdict(self.channel.now).level != "ok", "the verdict is not ok while all hang")

    @property
    def all_hang(self):
        return len(self.seen_hanging) == len(self.servers) and not self.channel.store.values["drained"]

    def note_faults(self):
        for server in self.servers:
            self.suspects |= {server.name} if server.fault or server.troubled else set()
            server.troubled = False
            jobs = [job for job in self.channel.scheduler.jobs if job.generator.name == server.name]
            if server.fault == "hang" and jobs and all(job.is_overdue(self.channel.now) for job in jobs):
                self.seen_hanging |= {server.name} if all(job.id in server.hung_jobs for job in jobs) else set()
        # A probe of a generator that is down serves the prompts that wait for it.
        for job in (job for job in self.channel.started if job.generator.name == "paid" and not job.order.prompt.id):
            self.ambient_jobs |= set() if job.id in self.channel.probes else {job.id}
        self.channel.started.clear()

    def check_prompts(self):
        with_jobs = {job.order.prompt.id for job in self.channel.scheduler.jobs}
        for prompt in self.channel.prompts.open.values():
            entry = self.core.library.of_prompt(prompt.id)
            has_a_clip = entry and (entry.may_air or (entry.state == "pending" and not entry.standing.blocks))
            holds(prompt.state == "queued" or prompt.id in with_jobs or has_a_clip, "an open prompt is on its way")

    def check_spending(self):
        per_day, charges = self.channel.policy.per_day, self.channel.store.charges
        ambient = sum(charges[job].amount for job in self.ambient_jobs & charges.keys())
        most = min(per_day * (1 - KEPT), per_day * (BURST + self.channel.now / DAY) + LONGEST_SCENE)
        holds(ambient <= most, "ambient jobs spend only their own share")
        if ambient and not (self.has_asked or self.channel.probes):
            holds(not self.core.dispatcher.prompts_open_in(), "ambient jobs never close prompts")

    def check_order(self, clip):
        if clip.id in (aired := self.aired[clip.scene]):
            return  # It was cut in its first GOP.
        if clip.follows and self.core.library.get(clip.follows):
            holds(clip.follows in aired, "a chain airs in order")
        if scene := self.scenes.get(clip.scene):
            made = sorted(
                (e.clip.running_order, e.clip.id) for e in self.core.library.of_scene(clip.scene) if e.may_air
            )
            holds(
                [place for place, _ in made] == self.places_of(scene), "a scene is whole, with one take in each place"
            )
            holds([*aired, clip.id] == [each for _, each in made][: len(aired) + 1], "a scene airs in order")
        aired.append(clip.id)

    def places_of(self, scene):
        return [prompt.running_order for prompt in scene.prompts if prompt.running_order not in scene.lost]

    def check_slate(self):
        buffer = self.channel.buffer
        holds(
            not (buffer.reruns.on_air.scene_count or any(buffer.fresh.to_air())),
            "the slate is on only for want of clips",
        )
        for scene in (each for each in self.open_scenes if each.show == self.core.schedule.on_air):
            entries = self.core.library.of_scene(scene.id)
            is_whole = sum(entry.may_air for entry in entries) == len(self.places_of(scene)) > 0
            holds(not is_whole, "no whole scene waits behind an undecided one")
            if not any(entry.standing.hold is Hold.APPROVAL for entry in entries):
                break  # It is still being made, and the story keeps its order.


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("runs", [6, pytest.param(500, marks=pytest.mark.long)])
def test_prompts_end_scenes_are_whole_money_is_kept_and_the_verdict_is_true(runs):
    chosen = settings(
        max_examples=runs, stateful_step_count=50, phases=[Phase.generate], suppress_health_check=HealthCheck
    )
    run_state_machine_as_test(Core, settings=chosen)
