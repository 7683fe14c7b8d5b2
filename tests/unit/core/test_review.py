"""Review on the simulated clock, with a seeded endpoint that is slow, down and flagging, and an operator."""

from collections import Counter
from dataclasses import replace
from functools import partial
from random import Random

import pytest

from streamd.core.clips import AirKind
from streamd.core.events import ClipChanged
from streamd.core.values.entry import Hold
from streamd.core.values.requested import PromptState
from tests.support.shows import ShowSimulation, unreliable
from tests.support.simulation import Simulation, hardware

REVIEW = {"checks_pictures": True, "most_pending": 10, "flagged_bytes": 20}


class Endpoint:
    """It watches the simulation, and keeps its own record of what has passed."""

    def __init__(self, simulation, seed, *, flag_rate=0.0, down=lambda now: False):
        self.simulation, self.random, self.flag_rate, self.down = simulation, Random(seed), flag_rate, down
        self.passed, self.flagged, self.most_waiting = set(), set(), 0
        simulation.observers.append(self.on_event)

    def on_event(self, event):
        if isinstance(event, ClipChanged) and event.new_hold is Hold.UNCHECKED:
            self.simulation.after(self.random.expovariate(1), partial(self.answer, event.entry.clip.id))
            waiting = sum(held.state == "pending" for held in self.simulation.core.library.unpassed())
            self.most_waiting = max(self.most_waiting, waiting)
        elif clip := getattr(getattr(event, "slot", None), "clip", None):
            assert clip.id in self.passed

    def answer(self, clip_id):
        core, now = self.simulation.core, self.simulation.now
        if self.down(now):
            core.review.not_checked(clip_id, "it is down")
            self.simulation.after(10, partial(self.answer, clip_id))
        else:
            flags = ["violence"] * (self.random.random() < self.flag_rate)
            (self.flagged if flags else self.passed).add(clip_id)
            core.review.checked(clip_id, flags, now)


def slow_channel(supply, **options):
    models = [hardware(124 / 24 / supply, **options)]
    return Simulation(models, 60, share=min(supply, 1) * 0.9, alarms=True, changes=REVIEW, prepare_seconds=1)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["chains at 0.25", "shows at 2"])
@pytest.mark.sampled(1)
def test_only_passed_clips_air_every_prompt_ends_and_nothing_is_left_waiting(kind, seed):
    if kind == "shows at 2":
        models = [unreliable(f"gpu-{number}", 1, seed + number) for number in range(2)]
        channel = ShowSimulation(models, "2027-03-24 19:30", **REVIEW)
    else:
        channel = slow_channel(0.25, seed=seed, chain_links=3)
    endpoint = Endpoint(channel, seed, flag_rate=0.2, down=lambda now: now < 3000 and now % 1000 > 700)
    core, random, asked = channel.core, Random(seed), []
    while channel.now < 3000:
        asked.append(prompt := channel.run(random.uniform(0, 120)).ask())
        channel.run(random.uniform(0, 30))
        if prompt and random.random() < 0.3 and not prompt.state.final:
            core.takedowns.stop_prompt(prompt, PromptState.REJECTED, "no")
        if (clips := core.library.unpassed()) and random.random() < 0.5:
            if (clip := random.choice(clips).clip).id.endswith(tuple("01234567")):
                core.clips.act("remove", clip.id, 0)
            else:
                endpoint.passed.add(clip.id)
                core.clips.act("release", clip.id, channel.now)
        core.library.evict()
    fresh = core.director.aired.seconds(AirKind.FRESH)
    assert channel.run(900).core.director.aired.seconds(AirKind.FRESH) > fresh + 60
    states = Counter(prompt.state for prompt in asked if prompt)
    assert (all(state.final for state in states), states[PromptState.AIRED] > 0) == (True, True)
    assert (endpoint.most_waiting <= 10 + 4, len(endpoint.flagged) > 10) == (True, True)
    assert sum(held.state == "pending" for held in core.library.unpassed()) <= 2


@pytest.mark.slow
@pytest.mark.parametrize("supply", [0.25, 2])
@pytest.mark.sampled(1)
def test_a_working_review_costs_no_fresh_share_and_raises_no_alert(supply):
    reviewed, plain = slow_channel(supply), slow_channel(supply)
    plain.change_policy(replace(plain.policy, checks_pictures=False))
    Endpoint(reviewed, 1)
    shares = [each.run(3600).core.director.aired.seconds(AirKind.FRESH) for each in (reviewed, plain)]
    assert (shares[0] == pytest.approx(shares[1], rel=0.03), reviewed.alerts) == (True, [])


def test_at_supply_025_an_outage_warns_before_the_reserve_is_spent_and_names_the_review():
    channel = slow_channel(0.25)
    Endpoint(channel, 1, down=lambda now: now > 3600)
    (warning,) = channel.run(3600).run_until(lambda: channel.alerts).alerts
    assert (warning.name, "cannot be checked" in warning.cause, channel.core.buffer.lead_seconds > 30) == (
        "warning",
        True,
        True,
    )
    page = channel.run_until(lambda: len(channel.alerts) > 1).alerts[1]
    assert (page.severity, "cannot be checked" in page.cause) == ("page", True)
