"""What happened: the as-run log, the operator's actions, the lead over time, and the jobs' times. Each has a bound."""

import math
from typing import Any

from streamd.core.events import Event, GopCommitted, JobMeasured, LeadSampled, OperatorActed
from streamd.store.database import Database
from streamd.system.clock import Clock

SAMPLE_SECONDS = 5
ROWS_KEPT = {"as_run": 600_000, "actions": 10_000, "samples": 7 * 86_400 // SAMPLE_SECONDS, "job_times": 10_000}
TITLE_CHARACTERS = 300
STEP_SECONDS = 1
"""If the clock is stepped or playout stops for this long, the item on air goes on in a new row with the right time."""
AS_RUN_COLUMNS = (
    *("id", "time", "seconds", "kind", "clip", "from_seconds"),
    *("title", "generator", "prompt", "rehearsal", "stretch"),
)


class History:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self._item_ends = -math.inf

    def on_event(self, event: Event) -> None:
        match event:
            case GopCommitted(slot, seconds, date) if slot.continues and abs(date - self._item_ends) < STEP_SECONDS:
                self._item_ends += seconds
                update = "UPDATE as_run SET seconds = seconds + ? WHERE id = (SELECT max(id) FROM as_run)"
                self._database.write(update, seconds)
            case GopCommitted(slot, seconds, date):
                self._item_ends = date + seconds
                item: dict[str, object] = {"time": date, "seconds": seconds, "kind": "held" if slot.held else slot.kind}
                if clip := slot.clip:
                    item |= {"clip": clip.id, "from_seconds": clip.gops[slot.gop].start / clip.fps}
                    item |= {"title": clip.title[:TITLE_CHARACTERS], "generator": clip.generator}
                    item |= {"prompt": clip.prompt_id, "rehearsal": clip.rehearsal, "stretch": round(clip.stretch, 3)}
                self._append("as_run", **item)
            case JobMeasured():
                self._append("job_times", time=self._clock.date(), **vars(event))
            case OperatorActed():
                self._append("actions", time=self._clock.date(), **vars(event))
            case LeadSampled(lead, target, underruns):
                self._append("samples", time=self._clock.date(), lead=lead, target=target, underruns=underruns)

    async def actions(self, limit: int) -> list[dict[str, Any]]:
        """Newest first."""
        return await self._rows("SELECT time, via, action, detail FROM actions ORDER BY id DESC LIMIT ?", limit)

    async def as_run(
        self, since: float, until: float, limit: int, *, after_id: int | None = None
    ) -> list[dict[str, Any]]:
        """The items that began in that span: the newest first, or, with `after_id`, in order from there."""
        select = f"SELECT {', '.join(AS_RUN_COLUMNS)} FROM as_run WHERE time >= ? AND time < ? AND id > ? ORDER BY id"
        order = "DESC" if after_id is None else "ASC"
        rows = await self._rows(f"{select} {order} LIMIT ?", since, until, after_id or 0, limit)
        return [row | {"seconds": round(row["seconds"], 3), "rehearsal": bool(row["rehearsal"])} for row in rows]

    async def samples(self, since: float, step: float) -> list[dict[str, Any]]:
        """One for each `step` seconds in which the daemon ran, with the lowest lead in it."""
        columns = "min(time) AS time, min(lead) AS lead, max(target) AS target, sum(underruns) AS underruns"
        return await self._rows(
            f"SELECT {columns} FROM samples WHERE time >= ? GROUP BY CAST(time / ? AS INTEGER) ORDER BY 1", since, step
        )

    async def _rows(self, sql: str, *values: object) -> list[dict[str, Any]]:
        return [dict(row) for row in await self._database.query(sql, *values)]

    def _append(self, table: str, **row: object) -> None:
        marks = ", ".join("?" * len(row))
        self._database.write(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", *row.values())
        self._database.write(f"DELETE FROM {table} WHERE id <= (SELECT max(id) FROM {table}) - ?", ROWS_KEPT[table])
