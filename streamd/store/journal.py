"""What the report is made from, besides the as-run log and the ledger. Nothing in it says who a viewer is."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from streamd.core.clips import AirKind
from streamd.core.events import AlertRaised, Event, JobEnded, PromptChanged, PromptOnAir, PromptOnScreen
from streamd.core.values.requested import PromptState, RequestedPrompt
from streamd.media.size import size_as_text
from streamd.store.database import Database
from streamd.store.history import TITLE_CHARACTERS, append_row
from streamd.system.clock import Clock

ROWS_KEPT = {
    "attempts": 1_000_000,
    "prompt_log": 600_000,
    "underruns": 300_000,
    "conditions": 200_000,
    "alerts": 50_000,
}
"""Each is over 30 days of the busiest channel that one GPU can carry."""
CAUSE_CHARACTERS = 500
_LAST_UNDERRUN = "id = (SELECT max(id) FROM underruns) AND ending IS NULL"


@dataclass(frozen=True)
class Conditions:
    viewers: int
    """The most since the last row."""
    lead: float
    rerun_seconds: float
    target: float
    idle: bool
    drained: Sequence[str]


class Journal:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock

    def on_event(self, event: Event) -> None:
        match event:
            case JobEnded():
                row = {key: value for key, value in vars(event).items() if key != "started"}
                self._append("attempts", self._clock.date_of(event.started), **row | {"size": size_as_text(event.size)})
            case AlertRaised(alert):
                texts = {key: alert.details[key] for key in ("severity", "subject", "summary", "cause")}
                self._append("alerts", self._clock.date(), event=alert.name, **texts)
            case PromptChanged(prompt, _) if not prompt.is_trial:
                self._note_prompt(prompt)
            case PromptOnAir(prompt, seconds):
                self._write("UPDATE prompt_log SET to_air = ? WHERE prompt = ?", seconds, prompt.id)
            case PromptOnScreen(_, seconds, _, prompt_id):
                self._write(
                    "UPDATE prompt_log SET to_screen = ? WHERE prompt = ? AND to_screen IS NULL", seconds, prompt_id
                )

    def note_conditions(self, conditions: Conditions, date: float) -> None:
        self._append("conditions", date, **vars(conditions) | {"drained": json.dumps(conditions.drained)})

    def begin_underrun(self, fell_to: AirKind, cause: str, date: float) -> None:
        self._append("underruns", date, fell_to=fell_to, cause=cause[:CAUSE_CHARACTERS])

    def lengthen_underrun(self, date: float) -> None:
        self._write(f"UPDATE underruns SET seconds = max(0, ? - time) WHERE {_LAST_UNDERRUN}", date)

    def end_underrun(self, ending: str) -> None:
        """If one is open."""
        self._write(f"UPDATE underruns SET ending = ? WHERE {_LAST_UNDERRUN}", ending)

    def _note_prompt(self, prompt: RequestedPrompt) -> None:
        """Its text is kept only while viewers may see it too."""
        received, state = self._clock.date_of(prompt.received), prompt.state
        self._append("prompt_log", received, prompt=prompt.id, operator=prompt.operator, state=state)
        text = prompt.text[:TITLE_CHARACTERS] if prompt.cleared else None
        queued = self._clock.date() if state is PromptState.QUEUED else None
        update = "UPDATE prompt_log SET state = ?, text = ?, queued = coalesce(queued, ?) WHERE prompt = ?"
        self._write(update, state, text, queued, prompt.id)

    def _append(self, table: str, date: float, **row: object) -> None:
        append_row(self._database, table, ROWS_KEPT[table], {"time": date, **row})

    def _write(self, sql: str, *values: object) -> None:
        self._database.write(sql, *values, expendable=True)
