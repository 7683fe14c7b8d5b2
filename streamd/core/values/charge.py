"""One job's entry in the ledger."""

from dataclasses import dataclass

DAY = 86_400.0


@dataclass(frozen=True)
class Charge:
    job_id: str
    generator: str
    amount: float
    """The most that the job can cost, until it has ended. Then, what it did cost."""
    footage_seconds: float
    until: float
    """It counts until a day after the last moment at which the job could be billed."""
    changed: float = 0
    debt: float = 0
    """The allowance's, at the moment `changed`."""
