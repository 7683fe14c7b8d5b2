"""Requested prompts in the database."""

import contextlib
import json
import sqlite3

from streamd.core.events import Event, PromptChanged, PromptEdited, PromptOnAir
from streamd.core.values.requested import FINISHED_KEPT, PromptState, RequestedPrompt
from streamd.store import faults
from streamd.store.database import Database, DatabaseFailed
from streamd.store.json_columns import plan_as_json, plan_from_json
from streamd.system.clock import Clock

_CHANGING_COLUMNS = ("state", "reason", "cleared", "author", "description", "operator", "plan_show")


class PromptStore:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._clock = clock
        self._database = database

    async def load(self) -> list[RequestedPrompt]:
        select = "SELECT * FROM prompts ORDER BY ended, received"
        return await self._database.transact(
            lambda connection: [prompt_from_row(row, self._clock) for row in connection.execute(select)]
        )

    async def add(self, prompt: RequestedPrompt) -> None:
        """Returns once it is stored. Raises DatabaseFailed, and then it is not stored later either."""
        received, key = self._clock.date_of(prompt.received), ("new prompt", prompt.id)
        columns = (
            "id, text, author, received, operator, voters, state, sender, origin, plan, has_key, is_trial, plan_show"
        )
        insert = f"INSERT OR IGNORE INTO prompts ({columns}) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)"
        values = prompt.id, prompt.text, prompt.author, received, prompt.operator, _voters(prompt), prompt.state
        rest = (
            prompt.sender,
            prompt.origin,
            plan_as_json(prompt.plan),
            prompt.has_key,
            prompt.is_trial,
            prompt.plan_show,
        )
        self._database.write(insert, *values, *rest, key=key)
        if not (await self._database.saved() and await self._has(prompt)):
            self._database.write("DELETE FROM prompts WHERE id = ?", prompt.id, key=key)
            raise DatabaseFailed(str(self._database.problem or faults.HUNG))

    async def settled(self) -> None:
        """Returns once every change so far has been written, or the disk has refused."""
        await self._database.settled()

    def on_event(self, event: Event) -> None:
        if isinstance(event, PromptOnAir):
            self._database.write("UPDATE prompts SET to_air = ? WHERE id = ?", event.seconds, event.prompt.id)
        if not isinstance(event, PromptChanged | PromptEdited):
            return
        prompt = event.prompt
        values = [*(getattr(prompt, name) for name in _CHANGING_COLUMNS), plan_as_json(prompt.plan)]
        assignments = ", ".join(f"{name} = ?" for name in _CHANGING_COLUMNS)
        update = f"UPDATE prompts SET {assignments}, plan = ?, voters = ?, ended = coalesce(ended, ?) WHERE id = ?"
        ended = self._clock.date() if prompt.state.final else None
        self._database.write(update, *values, _voters(prompt), ended, prompt.id, key=("prompt", prompt.id))
        if ended:
            oldest = "SELECT id FROM prompts WHERE ended NOT NULL ORDER BY ended DESC LIMIT -1 OFFSET ?"
            self._database.write(f"DELETE FROM prompts WHERE id IN ({oldest})", FINISHED_KEPT, key="old prompts")

    async def _has(self, prompt: RequestedPrompt) -> bool:
        """A write can be given up, when the backlog is full or the row is refused."""
        with contextlib.suppress(DatabaseFailed):
            return bool(await self._database.query("SELECT 1 FROM prompts WHERE id = ?", prompt.id))
        return False


def _voters(prompt: RequestedPrompt) -> str:
    return json.dumps([*prompt.voters])


def prompt_from_row(row: sqlite3.Row, clock: Clock) -> RequestedPrompt:
    received = clock.moment_of(row["received"])
    return RequestedPrompt(
        **{name: row[name] for name in ("id", "text", "author", "reason", "description", "sender", "plan_show")},
        origin=row["origin"],
        has_key=bool(row["has_key"]),
        plan=plan_from_json(row["plan"]),
        is_trial=bool(row["is_trial"]),
        received=received,
        air_time=None if row["to_air"] is None else received + row["to_air"],
        operator=bool(row["operator"]),
        voters=set(json.loads(row["voters"])),
        state=PromptState(row["state"]),
        cleared=bool(row["cleared"]),
    )
