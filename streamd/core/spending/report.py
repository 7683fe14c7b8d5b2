"""The status and metrics of spending."""

from collections.abc import Callable, Iterator
from typing import Any

from streamd.core.policy import CurrentPolicy
from streamd.core.spending.budget import Budget
from streamd.core.spending.funding import Funding
from streamd.system.reports import Metric, Reporter, counter, gauge, rounded


class SpendingReport(Reporter):
    def __init__(
        self, budget: Budget, funding: Funding, policy: CurrentPolicy, prompts_open_in: Callable[[], float]
    ) -> None:
        self._budget = budget
        self._funding = funding
        self._policy = policy
        self._prompts_open_in = prompts_open_in

    def status(self, now: float) -> dict[str, Any]:
        if not self._budget.prices:
            return {"spending": None}
        limits, wait = self._budget.limits, self._prompts_open_in()
        return {
            "spending": {
                "spent": round(self._budget.spent, 4),
                "per_day": self._policy().per_day,
                "kept_for_prompts": limits and round(limits.kept, 4),
                "per_fresh_minute": rounded(self._per_fresh_minute, 4),
                "limits_supply": self._funding.is_the_limit,
                "prompts_closed": wait > 0,
                "prompts_open_in_seconds": rounded(wait or None, 0),
            }
        }

    def metrics(self, now: float) -> Iterator[Metric]:
        if not (budget := self._budget).prices:
            return
        totals = {generator.name: total for generator, total in budget.totals.items()}
        yield counter("spend", "The cost of the jobs that have ended.", totals, "generator")
        yield gauge("spend_last_day", "The cost of the last 24 hours, across restarts.", budget.spent)
        yield gauge("budget_per_day", "The cap on the cost of any 24 hours.", self._policy().per_day)
        yield gauge("cost_per_fresh_minute", "The last 24 hours' cost over their footage.", self._per_fresh_minute)
        yield gauge("budget_limits_supply", "1 while only money keeps footage short.", self._funding.is_the_limit)

    def problems(self) -> dict[str, str | None]:
        per_day = (policy := self._policy()).per_day
        if (
            per_day
            and self._budget.prices
            and policy.paid_fills_gap
            and per_day < (least := self._budget.least_per_day)
        ):
            return {"budget": f"budget.per_day pays for no whole scene; raise it to at least {least:g}"}
        return {}

    @property
    def _per_fresh_minute(self) -> float | None:
        footage = self._budget.ledger.footage_seconds
        return 60 * self._budget.spent / footage if footage else None
