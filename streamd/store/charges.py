"""The budget's ledger, so that no restart forgets what was spent."""

import sqlite3

from streamd.core.events import ChargeChanged, Event, GopCommitted
from streamd.core.values.charge import DAY, Charge
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.store.database import Database, DatabaseFailed
from streamd.system.clock import Clock

SELECT_CHARGES = "SELECT job, generator, amount, footage_seconds, until, changed, debt FROM charges"
KEPT_DAYS = 35
"""Longer than they count: for the report, and so that a clock which is wrong at one start does not wipe the ledger."""
LEAST_STEP_SECONDS = 10
_REPLACE = "REPLACE INTO charges VALUES (?, ?, ?, ?, ?, ?, ?)"


class ChargeStore:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self._epoch = clock.date_of(0)

    async def load(self) -> list[Charge]:
        """In the order of their last change."""
        rows = await self._database.query(f"{SELECT_CHARGES} WHERE until > ? ORDER BY rowid", self._clock.date())
        return [charge_from_row(row, self._clock) for row in rows]

    def on_event(self, event: Event) -> None:
        if isinstance(event, GopCommitted):
            self._follow_the_clock()
        elif isinstance(event, ChargeChanged):
            self._follow_the_clock()
            trim = "DELETE FROM charges WHERE until < ?", [self._clock.date() - KEPT_DAYS * DAY]
            self._database.write_all([(_REPLACE, self._row(event.charge)), trim], key=("charge", event.charge.job_id))

    async def secure(self, charge: Charge) -> None:
        """Returns once the charge would outlive even a power cut. Otherwise it fails the job, unsent."""
        self._follow_the_clock()
        row = self._row(charge)
        try:
            await self._database.transact_durably(lambda connection: connection.execute(_REPLACE, row))
        except DatabaseFailed as error:
            message = f"its cost cannot be recorded, so no paid job is sent: {error}"
            raise JobFailed(FailureReason.STORAGE, message, unbilled=True) from error

    def _follow_the_clock(self) -> None:
        """After a step, the stored dates would make the day's charges look older or newer than they are."""
        if abs(step := self._clock.date_of(0) - self._epoch) > LEAST_STEP_SECONDS:
            self._epoch += step
            self._database.write("UPDATE charges SET until = until + ?, changed = changed + ?", step, step)

    def _row(self, charge: Charge) -> list[object]:
        until, changed = map(self._clock.date_of, (charge.until, charge.changed))
        return [charge.job_id, charge.generator, charge.amount, charge.footage_seconds, until, changed, charge.debt]


def charge_from_row(row: sqlite3.Row, clock: Clock) -> Charge:
    """If the clock has been set back, the charge counts as if it had just been made."""
    job_id, generator, amount, footage, until, changed, debt = row
    moment = clock.moment_of(float(changed))
    return Charge(job_id, generator, float(amount), float(footage), moment + until - changed, moment, float(debt))
