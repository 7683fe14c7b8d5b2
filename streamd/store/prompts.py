"""Requested prompts in the database."""

import json
import sqlite3

from streamd.core.events import Event, PromptChanged, PromptEdited
from streamd.core.prompts.requested import FINISHED_KEPT, PromptState, RequestedPrompt
from streamd.store.database import Database
from streamd.system.clock import Clock

_CHANGING_COLUMNS = ("state", "reason", "cleared", "author", "description", "operator")


class PromptStore:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._clock = clock
        self._database = database

    async def load(self) -> list[RequestedPrompt]:
        rows = await self._database.query("SELECT * FROM prompts ORDER BY ended, received")
        return [_from_row(row, self._clock) for row in rows]

    async def add(self, prompt: RequestedPrompt) -> None:
        """Returns once it is stored. Raises DatabaseFailed."""
        received = self._clock.date_of(prompt.received)
        insert = "INSERT INTO prompts (id, text, author, received, operator, voters, state, sender)"
        values = prompt.id, prompt.text, prompt.author, received, prompt.operator, _voters(prompt), prompt.state
        await self._database.query(f"{insert} VALUES (?,?,?,?,?,?,?,?)", *values, prompt.sender)

    async def settled(self) -> None:
        """Returns once every change so far has been written."""
        await self._database.settled()

    def on_event(self, event: Event) -> None:
        if not isinstance(event, PromptChanged | PromptEdited):
            return
        prompt = event.prompt
        columns = {name: getattr(prompt, name) for name in _CHANGING_COLUMNS} | {"voters": _voters(prompt)}
        if ended := isinstance(event, PromptChanged) and event.state.final:
            columns["ended"] = self._clock.date()
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self._database.write(f"UPDATE prompts SET {assignments} WHERE id = ?", *columns.values(), prompt.id)
        if ended:
            oldest = "SELECT id FROM prompts WHERE ended NOT NULL ORDER BY ended DESC LIMIT -1 OFFSET ?"
            self._database.write(f"DELETE FROM prompts WHERE id IN ({oldest})", FINISHED_KEPT)


def _voters(prompt: RequestedPrompt) -> str:
    return json.dumps([*prompt.voters])


def _from_row(row: sqlite3.Row, clock: Clock) -> RequestedPrompt:
    return RequestedPrompt(
        **{name: row[name] for name in ("id", "text", "author", "reason", "description", "sender")},
        received=clock.moment_of(row["received"]),
        operator=bool(row["operator"]),
        voters=set(json.loads(row["voters"])),
        state=PromptState(row["state"]),
        cleared=bool(row["cleared"]),
    )
