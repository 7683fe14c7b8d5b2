"""Requested prompts in the database."""

import json
import sqlite3
import time

from streamd.core.events import Event, PromptChanged, PromptVoted
from streamd.core.prompts.queue import FINISHED_KEPT
from streamd.core.prompts.requested import PromptState, RequestedPrompt
from streamd.store.database import Database


class PromptStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def load(self) -> list[RequestedPrompt]:
        rows = await self._database.query("SELECT * FROM prompts ORDER BY ended, received")
        return [_from_row(row) for row in rows]

    async def add(self, prompt: RequestedPrompt) -> None:
        """Returns once it is stored. Raises sqlite3.Error."""
        received = time.time() - (time.monotonic() - prompt.received)
        insert = "INSERT INTO prompts (id, text, author, received, operator, voters, state, sender)"
        values = prompt.id, prompt.text, prompt.author, received, prompt.operator, _voters(prompt), prompt.state
        await self._database.query(f"{insert} VALUES (?,?,?,?,?,?,?,?)", *values, prompt.sender)

    def note_reason(self, prompt: RequestedPrompt) -> None:
        self._database.write("UPDATE prompts SET reason = ? WHERE id = ?", prompt.reason, prompt.id)

    async def settled(self) -> None:
        """Returns once every change so far has been written."""
        await self._database.settled()

    def on_event(self, event: Event) -> None:
        match event:
            case PromptVoted(prompt):
                update = "UPDATE prompts SET voters = ?, operator = ? WHERE id = ?"
                self._database.write(update, _voters(prompt), prompt.operator, prompt.id)
            case PromptChanged(prompt, state):
                update = "UPDATE prompts SET (state, reason, cleared, author, description, ended) = (?,?,?,?,?,?)"
                ended = time.time() if state.final else None
                values = state, prompt.reason, prompt.cleared, prompt.author, prompt.description, ended
                self._database.write(f"{update} WHERE id = ?", *values, prompt.id)
                if state.final:
                    oldest = "SELECT id FROM prompts WHERE ended NOT NULL ORDER BY ended DESC LIMIT -1 OFFSET ?"
                    self._database.write(f"DELETE FROM prompts WHERE id IN ({oldest})", FINISHED_KEPT)


def _voters(prompt: RequestedPrompt) -> str:
    return json.dumps([*prompt.voters])


def _from_row(row: sqlite3.Row) -> RequestedPrompt:
    return RequestedPrompt(
        **{name: row[name] for name in ("id", "text", "author", "reason", "description", "sender")},
        received=time.monotonic() - max(0, time.time() - row["received"]),
        operator=bool(row["operator"]),
        voters=set(json.loads(row["voters"])),
        state=PromptState(row["state"]),
        cleared=bool(row["cleared"]),
    )
