"""The charges of the last 24 hours. The hard cap is a limit on their sum."""

import bisect
import math
from collections.abc import Iterable

from streamd.core.values.charge import Charge

_UNITS = 1_000_000
"""Sums are kept in whole millionths, so that months of adding and taking away leave no rounding error."""


class Ledger:
    def __init__(self) -> None:
        self._charges: dict[str, Charge] = {}
        self._by_expiry: list[tuple[float, str]] = []
        self._amount = 0
        self._footage = 0

    @property
    def amount(self) -> float:
        return self._amount / _UNITS

    @property
    def footage_seconds(self) -> float:
        return self._footage / _UNITS

    def get(self, job_id: str) -> Charge | None:
        return self._charges.get(job_id)

    def restore(self, charges: Iterable[Charge]) -> None:
        for charge in sorted(charges, key=lambda charge: charge.until):
            self.put(charge)

    def put(self, charge: Charge) -> None:
        """In place of the job's earlier one."""
        if earlier := self._charges.get(charge.job_id):
            del self._by_expiry[bisect.bisect_left(self._by_expiry, (earlier.until, earlier.job_id))]
            self._count(earlier, -1)
        self._charges[charge.job_id] = charge
        bisect.insort(self._by_expiry, (charge.until, charge.job_id))
        self._count(charge, 1)

    def expire(self, now: float) -> None:
        while self._by_expiry and self._by_expiry[0][0] < now:
            self._count(self._charges.pop(self._by_expiry.pop(0)[1]), -1)

    def falls_to(self, amount: float) -> float:
        """The moment from which the sum is no more than that, if nothing is added."""
        excess, moment = self._amount - round(amount * _UNITS), -math.inf
        for until, job_id in self._by_expiry:
            if excess <= 0:
                break
            excess, moment = excess - round(self._charges[job_id].amount * _UNITS), until
        return moment if excess <= 0 else math.inf

    def exceeds(self, amount: float) -> bool:
        return self._amount > round(amount * _UNITS)

    def _count(self, charge: Charge, sign: int) -> None:
        self._amount += sign * round(charge.amount * _UNITS)
        self._footage += sign * round(charge.footage_seconds * _UNITS)
