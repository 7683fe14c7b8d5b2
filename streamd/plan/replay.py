"""Runs a channel's recorded jobs, outages and prompts through the simulation again, at its own target or another."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from statistics import median

from streamd.core.clips import AirKind, Clip
from streamd.core.policy import Policy
from streamd.core.values.failures import FailureReason
from streamd.core.values.spec import GeneratorSpec
from streamd.h3.rules import FPS
from streamd.media.size import parse_size
from streamd.plan.recorded_jobs import Attempt, RecordedJobs
from streamd.plan.simulation import RERUN_CLIPS, SimulatedGenerator, Simulation
from streamd.plan.sources import PREPARE_SPEED, NoTimes
from streamd.store.period import Period, Row

SAME_SHARE = 0.02
"""Fresh shares that are this close differ by no more than a replay's error."""
LONGEST_SECONDS = 48 * 3600
"""As far back as the automatic target looks."""


@dataclass(frozen=True)
class Replayed:
    underruns: int
    fresh_share: float
    recommended_seconds: float
    """What `target_seconds = "auto"` would hold at the end."""


class Replay:
    """Its clock leaves out the time off air, in which nothing aired and nothing was used up."""

    def __init__(self, period: Period) -> None:
        """Blocks. Raises NoTimes."""
        period = period.from_date(period.until - LONGEST_SECONDS)
        self._conditions, self._meta = period.conditions(), period.meta()
        if not self._conditions or "traits" not in self._meta:
            raise NoTimes("nothing was recorded in that time")
        self.period = period = period.from_date(self._conditions[0]["time"])
        self._traits, self._attempts, self._prompts = self._meta["traits"], period.attempts(), period.prompts()
        self._made = [
            row for row in self._attempts if row["generator"] in self._traits["generators"] and not row["failure"]
        ]
        if not self._made:
            raise NoTimes("no generator that takes prompts made a clip in that time")
        pauses = period.pauses()
        self._held, self._off = ([row for row in pauses if row["kind"] == kind] for kind in ("held", "off"))
        self._off_before = [0, *accumulate(row["seconds"] for row in self._off)]
        self.target_in_force: float = self._conditions[-1]["target"]

    def recommend(self, as_it_was: Replayed) -> tuple[float, Replayed]:
        """A target with its replay. The one in force stays if "auto"'s, which has bounds, would have done worse."""
        instead = self.run(as_it_was.recommended_seconds)
        # Underruns come first, since a deeper reserve always costs a paced channel some fresh airtime while it fills.
        if (instead.underruns, as_it_was.fresh_share - SAME_SHARE) > (as_it_was.underruns, instead.fresh_share):
            return self.target_in_force, as_it_was
        return as_it_was.recommended_seconds, instead

    def run(self, target: float | None = None) -> Replayed:
        """With None, at the targets that were in force."""
        traits, first, seconds = self._traits, self._conditions[0], self._moment(self.period.until)
        policy = Policy(**traits["policy"])
        policy = replace(
            policy, rerun_bytes=min(policy.rerun_bytes, RERUN_CLIPS), checks_pictures=False, approves_clips=False
        )
        clip_seconds = median(row["clip_seconds"] for row in self._made)
        preparing = [row["preparing_seconds"] for row in self._made if row["preparing_seconds"] is not None]
        used = {row["generator"] for row in self._made}
        simulation = Simulation(
            # In the settings' order, which breaks ties between them.
            [self._generator(name, seconds) for name in traits["generators"] if name in used],
            policy,
            prepare_seconds=median(preparing or [clip_seconds / PREPARE_SPEED]),
            prepare_workers=traits["prepare_workers"],
        )
        # A buffer that was full then would have been full at the other target too.
        lead = first["lead"] + (
            target - first["target"] if target and first["lead"] >= first["target"] - clip_seconds else 0
        )
        self._stock(simulation, lead, first["rerun_seconds"], clip_seconds)
        _apply(simulation, first, target)
        for row in self._conditions[1:]:
            simulation.after(self._moment(row["time"]), partial(_apply, simulation, row, target))
        for row in self._held:
            for held, date in ((True, row["time"]), (False, row["time"] + row["seconds"])):
                simulation.after(self._moment(date), partial(simulation.core.director.force_slate, held))
        for row in (row for row in self._prompts if row["queued"]):
            simulation.after(self._moment(row["queued"]), partial(simulation.ask, operator=bool(row["operator"])))
        core = simulation.run(seconds).core
        aired = seconds - sum(row["seconds"] for row in self._held)
        share = min(1, core.director.aired.seconds(AirKind.FRESH) / aired) if aired > 0 else 0
        return Replayed(core.director.underruns, round(share, 4), core.target.automatic_seconds)

    def _moment(self, date: float) -> float:
        begun = bisect_right(self._off, date, key=lambda row: row["time"])
        to_come = max(0, self._off[begun - 1]["time"] + self._off[begun - 1]["seconds"] - date) if begun else 0
        return float(date - self.period.since - self._off_before[begun] + to_come)

    def _generator(self, name: str, seconds: float) -> SimulatedGenerator:
        traits = self._traits["generators"][name]
        spec = GeneratorSpec(
            name,
            traits["clip_seconds"],
            max_in_flight=traits["max_in_flight"],
            # The record says which jobs missed their deadlines. But a price is reserved for the whole of one.
            deadline_seconds=None if traits["price"] else seconds + LONGEST_SECONDS,
            retries=traits["retries"],
            sizes=tuple(traits["sizes"]),
            chain_links=traits["chain_links"],
            can_cancel=traits["can_cancel"],
            can_pause=traits["can_pause"],
            price=traits["price"],
        )
        attempts = [
            Attempt(
                self._moment(row["time"]),
                row["seconds"],
                parse_size(row["size"]),
                row["failure"] and FailureReason(row["failure"]),
            )
            for row in self._attempts
            if row["generator"] == name and row["size"]
        ]
        clip_seconds = median(row["clip_seconds"] for row in self._made if row["generator"] == name)
        return SimulatedGenerator(replace(spec, clip_seconds=clip_seconds), RecordedJobs(attempts, seconds))

    def _stock(self, simulation: Simulation, lead: float, rerun_seconds: float, clip_seconds: float) -> None:
        core, frames = simulation.core, round(clip_seconds * FPS)
        fresh, reruns = max(0, round(lead / clip_seconds)), min(round(rerun_seconds / clip_seconds), RERUN_CLIPS)
        for number in range(fresh + reruns):
            clip = Clip(f"earlier {number}", "", frames, FPS, 1, "earlier")
            core.clips.add(clip, len(clip.gops) if number >= fresh else 0)
        if reruns:
            core.opening.restore(True)
            core.meter.expected_share.restore(self._meta.get("learnt_supply"))


def _apply(simulation: Simulation, conditions: Row, target: float | None) -> None:
    idle_after = 0 if conditions["idle"] else None
    simulation.policy = replace(
        simulation.policy, target_seconds=target or conditions["target"], idle_after_seconds=idle_after
    )
    for generator in simulation.core.scheduler.prompted:
        if generator.drained != (drained := generator.name in conditions["drained"]):
            simulation.core.scheduler.drain(generator.name, drained)
