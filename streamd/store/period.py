"""Reads what happened in a span of time. It only reads, so the daemon may be running. Everything here blocks."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from streamd.core.values.entry import LIKER_BYTES
from streamd.store.database import DatabaseFailed
from streamd.store.database_file import connect_read_only
from streamd.store.meta import Meta, read_meta
from streamd.store.migrations import FORMAT_VERSION, format_of

Row = dict[str, Any]
_IN_SPAN = "time >= :since AND time < :until"
_ON_AIR = "time + seconds > :since AND time < :until"
_SECONDS = "min(time + seconds, :until) - max(time, :since)"
_BUCKET = "CAST((time - :since) / :step AS INTEGER)"
_OWN_BUCKET = "CAST((start - :since) / :step + 1e-6 AS INTEGER)"
_EDGE = f":since + ({_OWN_BUCKET} + 1) * :step"
# An item may be hours long, so it is cut at each bucket's edge.
_AIRTIME = f"""
    WITH RECURSIVE spans (start, end, kind, size) AS (
        SELECT max(time, :since), min(time + seconds, :until), kind, generated_size FROM as_run WHERE {_ON_AIR}
        UNION ALL SELECT {_EDGE}, end, kind, size FROM spans WHERE end > {_EDGE}
    )
    SELECT {_OWN_BUCKET} AS bucket, kind, size, sum(min(end, {_EDGE}) - start) AS seconds FROM spans GROUP BY 1, 2, 3
"""
_ENDS = """
    SELECT (SELECT time FROM as_run ORDER BY id LIMIT 1), (SELECT time + seconds FROM as_run ORDER BY id DESC LIMIT 1)
"""
_CHARGES = "(SELECT changed AS time, generator, amount FROM charges)"


@contextlib.contextmanager
def open_period(path: Path, since: float, until: float) -> Iterator["Period"]:
    """Raises DatabaseFailed."""
    try:
        with connect_read_only(path) as connection:
            if (version := format_of(connection)) != FORMAT_VERSION:
                raise DatabaseFailed(f"it has state format {version}; run the channel with this version first")
            connection.execute("BEGIN")
            yield Period(connection, since, until)
    except sqlite3.Error as error:
        raise DatabaseFailed(str(error)) from error


class Period:
    """From `since` to `until` in Unix time, less any time before or after all that was recorded."""

    def __init__(self, connection: sqlite3.Connection, since: float, until: float) -> None:
        self._connection = connection
        first, last = connection.execute(_ENDS).fetchone()
        self.since, self.until = max(since, first or since), min(until, last or since)

    def from_date(self, since: float) -> "Period":
        return Period(self._connection, max(since, self.since), self.until)

    def meta(self) -> Meta:
        return read_meta(self._connection)

    def airtime(self, step: float) -> list[Row]:
        """The seconds of each kind and generated size in each `bucket` of that length."""
        return self._rows(_AIRTIME, step=step)

    def pauses(self) -> list[Row]:
        """The times off air, and those for which an operator held the slate."""
        columns = f"max(time, :since) AS time, {_SECONDS} AS seconds, kind"
        return self._rows(f"SELECT {columns} FROM as_run WHERE {_ON_AIR} AND kind IN ('off', 'held') ORDER BY id")

    def underruns(self) -> list[Row]:
        return self._rows(f"SELECT time, fell_to, cause, seconds, ending FROM underruns WHERE {_IN_SPAN} ORDER BY id")

    def alerts(self) -> list[Row]:
        """All of them from the start of the period, and before that the last of each subject."""
        earlier = "SELECT max(id) FROM alerts WHERE time < :since GROUP BY subject"
        select = "SELECT time, event, severity, subject, summary, cause FROM alerts"
        return self._rows(f"{select} WHERE time >= :since OR id IN ({earlier}) ORDER BY id")

    def prompts(self) -> list[Row]:
        columns = "prompt AS id, time, operator, state, text, queued, to_air, to_screen"
        return self._rows(f"SELECT {columns} FROM prompt_log WHERE {_IN_SPAN} ORDER BY time")

    def attempts(self) -> list[Row]:
        return self._rows(f"SELECT * FROM attempts WHERE {_ON_AIR} ORDER BY time")

    def job_counts(self) -> list[Row]:
        columns = "generator, failure AS reason, dud, count(*) AS jobs, sum(retried) AS retried"
        return self._rows(f"SELECT {columns} FROM attempts WHERE {_IN_SPAN} GROUP BY 1, 2, 3 ORDER BY jobs DESC")

    def conditions(self) -> list[Row]:
        rows = self._rows(f"SELECT * FROM conditions WHERE {_IN_SPAN} ORDER BY id")
        return [row | {"drained": json.loads(row["drained"])} for row in rows]

    def has_conditions_before(self, date: float) -> bool:
        return bool(self._rows("SELECT 1 FROM conditions WHERE time < :date LIMIT 1", date=date))

    def spending(self, step: float) -> list[Row]:
        columns = f"{_BUCKET} AS bucket, generator, sum(amount) AS amount"
        return self._rows(
            f"SELECT {columns} FROM {_CHARGES} WHERE time >= :since AND amount > 0 GROUP BY 1, 2", step=step
        )

    def most_liked(self, count: int) -> list[Row]:
        """Of the clips that aired in the period and are still stored."""
        columns = f"id AS clip, title, length(likers) / {LIKER_BYTES} AS likes"
        aired = f"SELECT clip FROM as_run WHERE {_ON_AIR}"
        select = f"SELECT {columns} FROM clips WHERE length(likers) > 0 AND id IN ({aired})"
        return self._rows(f"{select} ORDER BY likes DESC, position DESC LIMIT :count", count=count)

    def _rows(self, sql: str, **values: float) -> list[Row]:
        return list(map(dict, self._connection.execute(sql, {"since": self.since, "until": self.until, **values})))
