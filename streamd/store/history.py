"""What happened: the as-run log, the operator's actions, the lead over time, and the jobs' times. Each has a bound."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from streamd.core.events import Event, GopCommitted, GopCut, JobMeasured, LeadSampled, OperatorActed
from streamd.media.size import size_as_text
from streamd.store.database import Database
from streamd.store.job_times import job_from_row
from streamd.system.clock import Clock

SAMPLE_SECONDS = 5
ROWS_KEPT = {"as_run": 1_000_000, "actions": 10_000, "samples": 7 * 86_400 // SAMPLE_SECONDS, "job_times": 10_000}
TITLE_CHARACTERS = 300
STEP_SECONDS = 1
"""If the clock is stepped or playout stops for this long, the item on air goes on in a new row with the right time."""
AS_RUN_COLUMNS = (
    *("id", "time", "seconds", "kind", "clip", "from_seconds"),
    *("title", "generator", "prompt", "rehearsal", "stretch", "generated_size"),
)
ITEMS_AN_HOUR = 3600
ROWS_SEARCHED_AT_ONCE = 20_000
"""Writes take their turn between two such batches."""
_ITEM_TEXT = "printf('%s %s %s %s %s', title, clip, prompt, generator, kind)"
_OFF_AIR = """
    INSERT INTO as_run (time, seconds, kind) SELECT time + seconds, ? - time - seconds, 'off' FROM as_run
    WHERE id = (SELECT max(id) FROM as_run) AND time + seconds < ?
"""
_ON_AIR_IN_SPAN = "time + seconds > ? AND time < ?"


class Page(NamedTuple):
    """The newest rows that hold the text `search`, of those whose id is under `before`."""

    limit: int
    before: int = 2**62
    search: str = ""


class History:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self._item_date, self._item_seconds = -math.inf, 0.0

    def on_event(self, event: Event) -> None:
        match event:
            case GopCommitted(slot, seconds, date) if slot.continues and self._follows_on(date):
                self._lengthen_item(seconds)
            case GopCut(seconds):
                self._lengthen_item(-seconds)
            case GopCommitted(slot, seconds, date):
                if self._item_date == -math.inf:
                    self._database.write(_OFF_AIR, date, date, expendable=True)
                self._item_date, self._item_seconds = date, seconds
                item: dict[str, object] = {
                    "time": date,
                    "seconds": seconds,
                    "kind": "held" if slot.is_forced else slot.kind,
                }
                if clip := slot.clip:
                    item |= {"clip": clip.id, "from_seconds": clip.gops[slot.gop].start / clip.fps}
                    item |= {"title": clip.title[:TITLE_CHARACTERS], "generator": clip.generator}
                    item |= {"prompt": clip.prompt_id, "rehearsal": clip.rehearsal, "stretch": round(clip.stretch, 3)}
                    item |= {"generated_size": size_as_text(clip.generated_size)}
                self._append("as_run", **item)
            case JobMeasured():
                self._append("job_times", time=self._clock.date(), **vars(event) | {"size": size_as_text(event.size)})
            case OperatorActed():
                self._append("actions", time=self._clock.date(), **vars(event))
            case LeadSampled(lead, target, underruns):
                self._append("samples", time=self._clock.date(), lead=lead, target=target, underruns=underruns)

    async def actions(self, page: Page) -> list[dict[str, Any]]:
        """Newest first."""
        text = "printf('%s %s %s', via, action, detail)"
        return await self._page("actions", "id, time, via, action, detail", text, page, "1")

    async def as_run(self, since: float, until: float, page: Page) -> list[dict[str, Any]]:
        """The items that were on air in that span, newest first."""
        rows = await self._page("as_run", ", ".join(AS_RUN_COLUMNS), _ITEM_TEXT, page, _ON_AIR_IN_SPAN, since, until)
        return list(map(_item, rows))

    async def as_run_after(self, last_id: int, since: float, until: float, limit: int) -> list[dict[str, Any]]:
        """As `as_run`, but in order from that row on."""
        select = (
            f"SELECT {', '.join(AS_RUN_COLUMNS)} FROM as_run WHERE {_ON_AIR_IN_SPAN} AND id > ? ORDER BY id LIMIT ?"
        )
        return list(map(_item, await self._rows(select, since, until, last_id, limit)))

    async def last_hour(self) -> list[tuple[float, bool]]:
        """Of airtime, oldest first: the seconds of each item, and whether it was fresh. None precede the first clip."""
        select = "SELECT id, seconds, kind FROM as_run WHERE kind NOT IN ('held', 'off') ORDER BY id DESC LIMIT ?"
        rows, left = await self._database.query(select, ITEMS_AN_HOUR), 3600.0
        aired: list[tuple[float, bool]] = []
        for _, seconds, kind in rows:
            if left > 0:
                aired.append((min(seconds, left), kind == "fresh"))
                left -= seconds
        if rows and rows[-1]["id"] == 1:
            del aired[max((n + 1 for n, row in enumerate(rows) if row["kind"] == "fresh"), default=0) :]
        return aired[::-1]

    async def job_times(self, generator: str, since: float, limit: int) -> list[JobMeasured]:
        """The generator's last jobs at each size since that date, oldest first."""
        place = "row_number() OVER (PARTITION BY size ORDER BY id DESC) AS place"
        jobs = f"SELECT *, {place} FROM job_times WHERE generator = ? AND time >= ?"
        select = f"SELECT * FROM ({jobs}) WHERE place <= ? ORDER BY id"
        return [job_from_row(dict(row)) for row in await self._database.query(select, generator, since, limit)]

    async def samples(self, since: float, step: float) -> list[dict[str, Any]]:
        """One for each `step` seconds in which the daemon ran, with the lowest lead in it."""
        columns = "min(time) AS time, min(lead) AS lead, max(target) AS target, sum(underruns) AS underruns"
        return await self._rows(
            f"SELECT {columns} FROM samples WHERE time >= ? GROUP BY CAST(time / ? AS INTEGER) ORDER BY 1", since, step
        )

    async def _page(
        self, table: str, columns: str, text: str, page: Page, condition: str, *values: object
    ) -> list[dict[str, Any]]:
        ends = f"SELECT (SELECT min(id) FROM {table}) AS first, (SELECT max(id) FROM {table}) AS last"
        ((first, last),) = await self._database.query(ends)
        if page.search:
            condition, values = f"{condition} AND {text} GLOB ?", (*values, _in_any_case(page.search))
        select = f"SELECT {columns} FROM {table} WHERE id >= ? AND id < ? AND {condition} ORDER BY id DESC LIMIT ?"
        found: list[dict[str, Any]] = []
        for end in range(min(page.before, (last or 0) + 1), first or 0, -ROWS_SEARCHED_AT_ONCE):
            found += await self._rows(select, end - ROWS_SEARCHED_AT_ONCE, end, *values, page.limit - len(found))
            if len(found) == page.limit:
                break
        return found

    async def _rows(self, sql: str, *values: object) -> list[dict[str, Any]]:
        return [dict(row) for row in await self._database.query(sql, *values)]

    def _lengthen_item(self, seconds: float) -> None:
        self._item_seconds += seconds
        # By its time too, in case the row was given up while the disk was away.
        update = "UPDATE as_run SET seconds = ? WHERE id = (SELECT max(id) FROM as_run) AND time = ?"
        key = "as-run", self._item_date
        self._database.write(update, self._item_seconds, self._item_date, key=key, expendable=True)

    def _follows_on(self, date: float) -> bool:
        return abs(date - self._item_date - self._item_seconds) < STEP_SECONDS

    def _append(self, table: str, **row: object) -> None:
        append_row(self._database, table, ROWS_KEPT[table], row)


def append_row(database: Database, table: str, rows_kept: int, row: Mapping[str, object]) -> None:
    insert = f"INSERT OR IGNORE INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
    trim = f"DELETE FROM {table} WHERE id <= (SELECT max(id) FROM {table}) - ?"
    database.write_all([(insert, [*row.values()]), (trim, [rows_kept])], expendable=True)


def _item(row: dict[str, Any]) -> dict[str, Any]:
    return row | {"seconds": round(row["seconds"], 3), "rehearsal": bool(row["rehearsal"])}


def _in_any_case(text: str) -> str:
    """A GLOB pattern. LIKE ignores the case of ASCII letters only."""
    cases = ("".join({each for each in (c, c.lower(), c.upper()) if len(each) == 1}) for c in text)
    return "*" + "".join(f"[{each}]" if len(each) > 1 or each in "*?[" else each for each in cases) + "*"
