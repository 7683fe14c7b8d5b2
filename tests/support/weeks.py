"""Seeded conditions that the automatic target is judged in, against the best fixed target in hindsight."""

from random import Random

from streamd.core.values.failures import FailureReason
from streamd.plan.simulation import Simulation
from tests.support.simulation import DAY, model, policy

FIXED_TARGETS = (1, 2, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 112, 160, 224, 300)


def steady(random, days):
    return [model("gpu", lambda job, now: (4.5 * random.uniform(0.95, 1.05), None))]


def heavy_tailed(random, days):
    return [model("gpu", lambda job, now: (2.5 * random.paretovariate(3), None))]


def failing(random, days):
    def outcome_of(job, now):
        return 7.28 * random.uniform(0.95, 1.05), FailureReason.SERVER_ERROR if random.random() < 0.05 else None

    return [model("gpu", outcome_of, 243)]


def server_lost(random, days):
    """Three servers, of which two just keep up. One hangs halfway through, and then refuses connections."""
    lost_at = days * DAY / 2

    def working(job, now):
        return 8.878 * random.uniform(0.9, 1.1), None

    def lost(job, now):
        return (
            working(job, now)
            if now < lost_at
            else (1e9, None)
            if now < lost_at + 30
            else (0.01, FailureReason.CONNECTION)
        )

    return [model("gpu-1", lost), model("gpu-2", working), model("gpu-3", working)]


CONDITIONS = (steady, heavy_tailed, failing, server_lost)


def outcome(condition, target, days, seed=1):
    """Underruns and mean lead."""
    simulation = Simulation(condition(Random(seed), days), policy(target), prepare_seconds=0.9, seed=seed)
    simulation.run(days * DAY)
    return simulation.core.director.underruns, simulation.lead_integral / simulation.now


def best_fixed(condition, days, seed=1, targets=FIXED_TARGETS):
    """The smallest target among those with the fewest underruns, with its outcome."""
    tried = {}
    for target in targets:
        tried[target] = outcome(condition, target, days, seed)
        if not tried[target][0]:
            break
    return min(tried.items(), key=lambda item: item[1][0])
