"""Simulated days with two shows, failures and viewers' prompts, beside the same generators with no show."""

from random import Random
from statistics import median

from bench.common import row, verdict
from streamd.core.clips import AirKind
from streamd.core.events import PromptOnAir
from streamd.plan.simulation import Simulation
from tests.support.shows import CLIP, ShowSimulation, berlin, unreliable
from tests.support.simulation import DAY, policy

CASES = {"supply 0.25": ([0.25], 0.2, 7), "supply 2.2": ([1, 0.7, 0.5], 1, 2)}
"""Each generator's supply, the expected share, and the days."""
DAYS = [*(f"03-{day}" for day in range(27, 32)), *(f"04-0{day}" for day in range(1, 4))]


def live(channel, days):
    """Returns the fresh share, and each prompt's time to air."""
    random, waits = Random(17), []
    channel.observers.append(lambda event: isinstance(event, PromptOnAir) and waits.append(event.seconds))
    while channel.now < days * DAY:
        channel.run(random.expovariate(1 / 600)).ask()
    return channel.core.director.aired.seconds(AirKind.FRESH) / channel.now, waits


def main() -> None:
    for label, (supplies, share, days) in CASES.items():
        pools = [[unreliable(f"gpu-{n}", supply, n) for n, supply in enumerate(supplies)] for _ in range(2)]
        shows = ShowSimulation(pools[0], "2027-03-27 12:00", expected_fresh_share=share)
        plain = Simulation(pools[1], policy(expected_fresh_share=share, rerun_bytes=400), prepare_seconds=1)
        (fresh, waits), (plain_fresh, plain_waits), witness = live(shows, days), live(plain, days), shows.witness
        hours = [berlin(f"2027-{day} {time}") for day in DAYS for time in ("08:00", "20:00")]
        late = [change.date - max(hour for hour in hours if hour <= change.date) for change in witness.changes[1:]]
        row(f"simulated: {label}, {days} days", f"{witness.scenes_aired} scenes aired")
        verdict("  scenes out of order, or cut in speech", len(witness.faults), "", at_most=0)
        verdict(f"  the latest of {len(late)} openings", max(late), "s", at_most=4 * CLIP)
        verdict("  fresh share, over that with no show", fresh / plain_fresh, "x", at_least=0.95)
        row("  a prompt's median time to air", f"{median(waits):.1f} s, and {median(plain_waits):.1f} s with no show")
