"""Thirty simulated days through the real decisions, timeline and playlist, with seeded faults."""

import gc
from collections import Counter, deque
from random import Random

import pytest

from streamd.core.air.timeline import Timeline
from streamd.core.clips import AirKind
from streamd.core.events import PromptChanged
from streamd.core.values.failures import FailureReason
from streamd.core.values.requested import FINISHED_KEPT
from streamd.deliver.hls import playlist
from streamd.deliver.hls.window import Part, Segment, Window
from streamd.h3.rules import FPS
from streamd.plan.simulation import Simulation
from streamd.playout.chunks import split_into_parts
from tests.support.hls import check_playlist, check_succession
from tests.support.simulation import DAY, FOREVER, model, policy

EPOCH, FIRST_FRAME = 1.8e9, 240
PARTS = {frames: split_into_parts(frames, FPS) for frames in range(1, FPS + 1)}


class OnAir(Simulation):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.timeline, self.window, self.sequence = Timeline(FPS, FIRST_FRAME, 0, EPOCH), Window(FPS, 0, 0), 0
        self.worst_drift = 0

    def _air(self):
        slot, timeline = super()._air(), self.timeline
        self.worst_drift = max(self.worst_drift, abs(timeline.air_time - self.now))
        segment, window = Segment(self.sequence, timeline.date), self.window
        for span in PARTS[slot.frames]:
            window.add(segment, Part(window.next_number, 0, len(span), (), not span.start, span.stop == slot.frames))
        timeline.advance(slot.frames)
        self.sequence += 1
        if self.sequence % 50 == 0:
            self.core.health.tick(self.now)

    def playlist(self):
        return check_playlist(playlist.media(self.window, "0", "0"))


def faulty(random):
    outage = range(0)

    def outcome_of(job, now):
        nonlocal outage
        dice = random.random()
        if dice < 0.001:
            outage = range(int(now), int(now + random.expovariate(1 / 1800)))
        if int(now) in outage:
            return 0.01, FailureReason.CONNECTION
        if dice < 0.04:
            return (FOREVER, None) if dice < 0.004 else (random.uniform(0, 20), random.choice(list(FailureReason)))
        return 14 * random.paretovariate(5), None

    return outcome_of


def lengths_in(root, but):
    """The length of each collection that it holds, at any depth."""
    seen, waiting = set(map(id, but)), deque([root])
    while waiting:
        value = waiting.pop()
        is_data = isinstance(value, dict | list | set | deque | tuple) or type(value).__module__.startswith("streamd")
        if is_data and id(value) not in seen:
            seen.add(id(value))
            waiting += gc.get_referents(value)
            yield len(value) if hasattr(value, "__len__") else 1


@pytest.mark.slow
@pytest.mark.timeout(3000)
@pytest.mark.parametrize("days", [0.6, pytest.param(30, marks=pytest.mark.long)])
def test_a_month_has_no_gap_and_no_drift_ends_every_prompt_once_and_stays_bounded(days):
    """The short run has the same 360 bursts of prompts and operators' actions, closer together."""
    period = days * DAY / 360
    random, endings, asked, sizes = Random(30), Counter(), [], []
    models = [model(f"gpu-{n}", faulty(random), frames) for n, frames in enumerate((362, 243))]
    channel = OnAir(models, policy(None), prepare_seconds=2)
    channel.observers.append(lambda e: isinstance(e, PromptChanged) and e.state.final and endings.update([e.prompt.id]))
    for _ in range(30):
        for _ in range(12):
            asked += [channel.run(random.uniform(0, 5)).ask(votes=random.randrange(1, 4)) for _ in range(12)]
            channel.core.director.force_slate(random.random() < 0.1)
            if channel.run(30).core.director.on_air.clip:
                channel.core.skip()
            channel.core.director.force_slate(False)
            before = channel.run(period - channel.now % period - 5).playlist()
            after = channel.run(5.001).playlist()
            check_succession(before, after)
            whole = [segment for segment in after.segments if segment.uri]
            starts = [segment.program_date_time.timestamp() for segment in whole]
            ends = [start + segment.duration for start, segment in zip(starts, whole, strict=True)]
            assert starts[1:] == pytest.approx(ends[:-1], abs=0.002)
            assert ends[-1] == pytest.approx(EPOCH + channel.now, abs=1.01)
        # The fresh clips follow the target, which outages move.
        assert channel.core.buffer.lead_seconds < channel.policy.target_bounds[1] + 60
        sizes.append(sum(lengths_in([channel.core, channel.window], but=channel.core.buffer.fresh)))
    channel.run(7200)

    assert channel.now > days * DAY
    assert channel.worst_drift < 0.001
    aired = [channel.core.director.aired.seconds(kind) for kind in AirKind]
    assert round(sum(aired) * FPS) == channel.timeline.frame - FIRST_FRAME
    assert min(channel.core.director.underruns, *aired) > 0
    assert endings == Counter(prompt.id for prompt in asked if prompt)
    assert len(endings) > 2 * FINISHED_KEPT
    # The list of ended prompts is the last to fill, halfway through. From then on the sum wavers by 5%.
    assert max(sizes[-10:]) < 1.02 * max(sizes[14:20])
