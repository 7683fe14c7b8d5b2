"""Small named values that survive a restart. Each is JSON in the `meta` table."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, Unpack

from pydantic import TypeAdapter
from typing_extensions import TypedDict  # Before Python 3.12, pydantic takes no other.

from streamd.core.events import (
    ChannelOpened,
    ChatQuotaChanged,
    ChatRemovalsChanged,
    DipsChanged,
    DrainedChanged,
    Event,
    IncidentChanged,
    OpenAlertsChanged,
    OpenScenesChanged,
    RemovedFillerChanged,
    SettingsChanged,
    ShowChanged,
    ShowChosen,
    ShowMemoriesChanged,
    SlateChanged,
    SupplyLearnt,
    UnsentAlertsChanged,
)
from streamd.core.values.alerts import Incident, IncidentKind, OpenAlert
from streamd.core.values.learnt_supply import LearntSupply
from streamd.core.values.shows import OpenScene, ShowMemory
from streamd.core.values.spec import Price
from streamd.media.format import Format, Profile
from streamd.media.size import Size
from streamd.store.database import Database
from streamd.system.clock import Clock


class StoredIncident(TypedDict):
    trouble: IncidentKind
    opened: float
    """Unix time."""


class Setup(TypedDict):
    digest: str
    """Of a generator's settings. Job times say nothing of other ones."""
    since: float


class GeneratorTraits(TypedDict):
    clip_seconds: float
    sizes: list[Size]
    max_in_flight: int
    chain_links: int
    retries: int
    can_cancel: bool
    can_pause: bool
    price: Price | None


class ChannelTraits(TypedDict):
    """What a replay needs of the settings."""

    policy: dict[str, Any]
    prepare_workers: int
    generators: dict[str, GeneratorTraits]


class Meta(TypedDict, total=False):
    """Every key of the table. They are part of the state format, so none may be renamed."""

    settings: dict[str, Any]
    """The live changes, by dotted key."""
    replaced_settings: dict[str, Any]
    """What the file said of each."""
    ledger_lost: bool
    """Set by a repair or a restore, until a start has drained the paid generators."""
    slate: bool
    drained: list[str]
    removed_filler: list[str]
    opened: bool
    learnt_supply: LearntSupply | None
    dips: list[float]
    incident: StoredIncident | None
    open_alerts: list[OpenAlert]
    unsent_alerts: list[dict[str, Any]]
    generators: dict[str, str]
    """The kind of each generator of the last run, by name."""
    generator_sizes: dict[str, list[str]]
    generator_setups: dict[str, Setup]
    next_run: int
    next_sequence: int
    sequence_date: float
    stream_seconds: float
    clips_folder: int
    profile: Profile
    """The H.264 profile of the last run."""
    format: Format
    notices: dict[str, str]
    """Both are the last run's, for commands that lack its settings. Notices are by generator, or "" for any other."""
    sender_key_hash: str
    """Tells which key the senders are hashed under. Until it is set, they are plain hashes."""
    open_scenes: list[OpenScene]
    chosen_show: str | None
    show_on_air: str | None
    show_memories: dict[str, ShowMemory]
    chat_quota: dict[str, tuple[str, int]]
    chat_removals: list[str]
    running: bool
    """It stays true after a crash."""
    crashes: tuple[int, float]
    """How many there were in a row, and the Unix time of the start after the last."""
    traits: ChannelTraits


_META = TypeAdapter(Meta)


def read_meta(connection: sqlite3.Connection) -> Meta:
    """Blocks."""
    return meta_from_rows(connection.execute("SELECT key, value FROM meta"))


def meta_from_rows(rows: Iterable[Any]) -> Meta:
    """Raises ValueError for a value that is not of its key's type."""
    return _META.validate_python({key: json.loads(value) for key, value in rows})


class MetaStore:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock

    async def load(self) -> Meta:
        return await self._database.transact(read_meta)

    def write(self, **values: Unpack[Meta]) -> None:
        """In the background, and all or none."""
        parameters = (part for key, value in values.items() for part in (key, json.dumps(value, default=asdict)))
        replace = f"REPLACE INTO meta VALUES {', '.join(['(?, ?)'] * len(values))}"
        self._database.write(replace, *parameters, key=("meta", *values))

    def on_event(self, event: Event) -> None:
        match event:
            case SettingsChanged(changes, replaced):
                self.write(settings=changes, replaced_settings=replaced)
            case SlateChanged(held):
                self.write(slate=held)
            case DrainedChanged(generators):
                self.write(drained=generators)
            case RemovedFillerChanged(file_keys):
                self.write(removed_filler=file_keys)
            case ChannelOpened():
                self.write(opened=True)
            case SupplyLearnt(learnt):
                self.write(learnt_supply=learnt)
            case DipsChanged(seconds):
                self.write(dips=seconds)
            case IncidentChanged(None):
                self.write(incident=None)
            case IncidentChanged(Incident(trouble, opened)):
                self.write(incident={"trouble": trouble, "opened": self._clock.date_of(opened)})
            case OpenAlertsChanged(alerts):
                self.write(open_alerts=alerts)
            case UnsentAlertsChanged(bodies):
                self.write(unsent_alerts=bodies)
            case OpenScenesChanged(scenes):
                self.write(open_scenes=scenes)
            case ShowChosen(show):
                self.write(chosen_show=show)
            case ShowChanged(show):
                self.write(show_on_air=show)
            case ShowMemoriesChanged(memories):
                self.write(show_memories=memories)
            case ChatQuotaChanged(spent):
                self.write(chat_quota=spent)
            case ChatRemovalsChanged(ids):
                self.write(chat_removals=ids)
