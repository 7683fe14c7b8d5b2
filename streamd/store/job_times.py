"""Reads the measured jobs of a channel."""

import sqlite3
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from streamd.core.events import JobMeasured
from streamd.core.values.failures import FailureReason
from streamd.media.size import size_from_text
from streamd.store.database import DatabaseFailed
from streamd.store.database_file import connect_read_only
from streamd.store.meta import Meta, read_meta


def job_from_row(row: Mapping[str, Any]) -> JobMeasured:
    """The row may be of an earlier format."""
    failure = FailureReason(row["failure"]) if row["failure"] else None
    generating, preparing, clip = row["generating_seconds"], row["preparing_seconds"], row["clip_seconds"]
    return JobMeasured(
        row["generator"],
        generating,
        preparing,
        clip,
        failure,
        row.get("elapsed_seconds"),
        size_from_text(row.get("size")),
    )


def read_job_times(path: Path) -> tuple[Meta, list[JobMeasured]]:
    """Blocks. What the last run stored of its generators, and the jobs of all runs. Raises DatabaseFailed.

    It only reads, so the daemon may be running.
    """
    try:
        with connect_read_only(path) as connection:
            meta = read_meta(connection)
            connection.row_factory = sqlite3.Row
            rows = connection.execute("SELECT * FROM job_times").fetchall()
    except sqlite3.Error as error:
        if "no such table" in str(error):
            return {}, []
        raise DatabaseFailed(str(error)) from error
    return meta, [job_from_row(dict(row)) for row in rows]
