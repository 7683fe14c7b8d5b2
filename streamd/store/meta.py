"""Small named values that survive a restart. Each is JSON in the `meta` table."""

import json
import sqlite3
from dataclasses import asdict
from typing import Any, TypedDict, Unpack, cast

from streamd.core.events import (
    BansChanged,
    ChannelOpened,
    DipsChanged,
    DrainedChanged,
    Event,
    IncidentChanged,
    RemovedFillerChanged,
    SettingsChanged,
    SlateChanged,
    SupplyLearnt,
    UnsentAlertsChanged,
)
from streamd.core.outlook.alerts import Incident
from streamd.store.database import Database
from streamd.system.clock import Clock


class StoredIncident(TypedDict):
    trouble: str
    opened: float
    """Unix time."""


class Meta(TypedDict, total=False):
    """Every key of the table. They are part of the state format, so none may be renamed."""

    settings: dict[str, Any]
    """The live changes, by dotted key."""
    slate: bool
    drained: list[str]
    bans: list[dict[str, Any]]
    removed_filler: list[str]
    opened: bool
    learnt_supply: dict[str, Any] | None
    dips: list[float]
    incident: StoredIncident | None
    unsent_alerts: list[dict[str, Any]]
    generators: dict[str, str]
    """The kind of each generator of the last run, by name."""
    next_run: int
    next_sequence: int
    sequence_date: float
    stream_seconds: float


def read_meta(connection: sqlite3.Connection) -> Meta:
    """Blocks."""
    return cast(Meta, {key: json.loads(value) for key, value in connection.execute("SELECT key, value FROM meta")})


class MetaStore:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock

    async def load(self) -> Meta:
        return await self._database.transact(read_meta)

    def write(self, **values: Unpack[Meta]) -> None:
        """In the background, and all or none."""
        self._database.write(*_replace(values))

    async def write_now(self, **values: Unpack[Meta]) -> None:
        """Returns once they are stored. Raises DatabaseFailed."""
        await self._database.query(*_replace(values))

    def on_event(self, event: Event) -> None:
        match event:
            case SettingsChanged(changes):
                self.write(settings=changes)
            case SlateChanged(held):
                self.write(slate=held)
            case DrainedChanged(generators):
                self.write(drained=generators)
            case BansChanged(bans):
                self.write(bans=list(map(asdict, bans)))
            case RemovedFillerChanged(file_keys):
                self.write(removed_filler=file_keys)
            case ChannelOpened():
                self.write(opened=True)
            case SupplyLearnt(learnt):
                self.write(learnt_supply=asdict(learnt) if learnt else None)
            case DipsChanged(seconds):
                self.write(dips=seconds)
            case IncidentChanged(None):
                self.write(incident=None)
            case IncidentChanged(Incident(trouble, opened)):
                self.write(incident={"trouble": trouble, "opened": self._clock.date_of(opened)})
            case UnsentAlertsChanged(bodies):
                self.write(unsent_alerts=bodies)


def _replace(values: Meta) -> tuple[str, ...]:
    """The statement, followed by its parameters."""
    parameters = (part for key, value in values.items() for part in (key, json.dumps(value)))
    return f"REPLACE INTO meta VALUES {', '.join(['(?, ?)'] * len(values))}", *parameters
