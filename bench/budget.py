"""Simulated months under a budget, with three crashes a day and 5% of jobs failing.

The generators keep their own account of what they bill, failed and abandoned jobs included.
"""

from random import Random

from bench.common import row, verdict
from tests.support.simulation import DAY
from tests.support.spending import BY_CLIP, BY_HOUR, live_on, troubled

DAYS = 30
CASES = {
    "0.20 a clip, 50 a day": ([BY_CLIP], 50, 6),
    "0.20 a clip, 20 a day, too many prompts": ([BY_CLIP], 20, 12),
    "2.50 an hour, 10 a day": ([BY_HOUR], 10, 6),
    "one of each, 20 a day": ([BY_CLIP, BY_HOUR], 20, 6),
}


def main() -> None:
    for seed, (label, (prices, per_day, prompts)) in enumerate(CASES.items(), 100):
        random = Random(seed)
        models = [troubled(f"g{n}", 20 if price.per_hour else 4, price, random) for n, price in enumerate(prices)]
        account, _ = live_on(models, DAYS, seed=seed, per_day=per_day, prompts_per_hour=prompts, crashes_per_day=3)
        row(f"simulated: {label}", f"{account.crashes} crashes")
        verdict("  most in any 24 hours", round(100 * account.most_in_a_day() / per_day, 6), "%", at_most=100)
        verdict("  spent in the month", 100 * sum(account.by_period(DAY, DAYS)) / DAYS / per_day, "%", at_least=90)
