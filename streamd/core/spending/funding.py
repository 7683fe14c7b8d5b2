"""When paid generators are used at all, and how much of their supply the budget pays for."""

import math
from collections.abc import Callable, Sequence

from streamd.core.policy import CurrentPolicy
from streamd.core.pool.generator_state import GeneratorState
from streamd.core.pool.ladder import Rung
from streamd.core.spending.budget import Budget

RECOVERY_JOBS = 3
"""After a wait for money, the buffer gets the time of this many jobs to fill, before it counts as running dry."""


class Funding:
    def __init__(self, generators: Sequence[GeneratorState], budget: Budget, policy: CurrentPolicy) -> None:
        self.fills_gap = False
        """Paid generators are to make ambient clips, because the free ones cannot keep up."""
        self.afforded = 1.0
        """The part of the paid generators' supply that the budget pays for."""
        self.is_the_limit = False
        """Fresh footage would be short even if every generator worked, and only for lack of money."""
        self._free = [generator for generator in generators if not generator.spec.price]
        self.budget = budget
        self._policy = policy
        self._free_takes_prompts = False
        self._waited_until = -math.inf

    def tick(self, now: float, supply_now: Callable[[GeneratorState], float]) -> None:
        """Call it before deciding on jobs. `supply_now` is 0 for a generator that is down, drained or hangs."""
        policy, budget = self._policy(), self.budget
        budget.advance(now)
        supplies = {generator: supply_now(generator) for generator in self._free}
        self.fills_gap = policy.paid_fills_gap and sum(supplies.values()) * policy.max_stretch < 1
        self._free_takes_prompts = any(supply and g.spec.takes_prompts for g, supply in supplies.items())
        paid = [generator for generator in budget.prices if not generator.drained]
        self.afforded = self.afforded_at([generator.ladder.smallest for generator in paid])
        if paid and not any(budget.allows(generator, requested=False) for generator in paid):
            self._waited_until = now + RECOVERY_JOBS * max(generator.times.overdue_seconds or 0 for generator in paid)
        usual = sum(g.times.likely_supply or 0 for g in self._free if g.spec.takes_prompts and not g.drained)
        bought = self.afforded * sum(generator.times.likely_supply or 1 for generator in paid)
        is_short = self.afforded < 1 and (usual + bought) * policy.max_stretch < 1
        self.is_the_limit = bool(paid) and usual < 1 and (is_short or now <= self._waited_until)

    def may_use(self, generator: GeneratorState, *, requested: bool) -> bool:
        """By the operator's choice, whatever money is left."""
        if not generator.spec.price:
            return True
        return (self._policy().paid_answers_prompts or not self._free_takes_prompts) if requested else self.fills_gap

    def may_start(
        self,
        generator: GeneratorState,
        rung: Rung | None = None,
        *,
        requested: bool,
        continues: bool = False,
        clips: int = 1,
    ) -> bool:
        return not generator.spec.price or (
            self.may_use(generator, requested=requested)
            and self.budget.allows(generator, rung, requested=requested, continues=continues, clips=clips)
        )

    def prompts_open_in(self, queued: int) -> float:
        """The seconds until there is money for one more prompt. A free generator never closes them."""
        if not self.budget.prices or any(generator.spec.takes_prompts for generator in self._free):
            return 0
        in_use = [generator for generator in self.budget.prices if not generator.drained] or self.budget.prices
        return min(self.budget.seconds_until_requested(generator, queued) for generator in in_use)

    def part_of(self, generator: GeneratorState) -> float:
        return self.afforded if generator.spec.price else 1

    def afforded_at(self, rungs: Sequence[Rung]) -> float:
        """The part of their supply that the budget pays for, if the paid generators make these sizes."""
        if not self._policy().paid_fills_gap:
            return 0
        if not (limits := self.budget.limits):
            return 1
        flat_out = sum(
            price.per_hour / 3600 + price.per_clip * (rung.times.likely_supply or 1) / rung.times.clip_seconds
            for rung in rungs
            if (price := rung.price)
        )
        return min(1, limits.ambient_rate / flat_out) if flat_out else 1
