"""How true the verdict, "empty in" and viewers' estimates are over simulated days. No figure here is from real H3."""

from tests.support.days import CHANNELS, KINDS, first_estimates, live_through, share_that_came_true

SEEDS = (1, 2)


def main() -> None:
    for channel in CHANNELS:
        for kind in KINDS:
            days = [live_through(kind, channel, seed) for seed in SEEDS]
            line = f"simulated, {channel}, {kind}: {sum(day.false_asks for day in days)} false asks for servers"
            line += f" in {sum(day.verdicts for day in days)} verdicts"
            if kind == "slowdown":
                line += f"; asked after {[day.jobs_until_asked for day in days]} slow jobs"
            if hangs := sum(len(day.forecasts) for day in days):
                line += f'; "empty in" at worst {max(day.worst_forecast or 0 for day in days):.0%} off in {hangs} hangs'
            print(line, flush=True)
        for restarts in (False, True):
            found = first_estimates(channel, SEEDS[0], restarts=restarts)
            label = f"simulated, {channel}, {'with' if restarts else 'no'} restarts"
            print(f"{label}: {share_that_came_true(found):.1%} of {len(found)} first estimates held", flush=True)
