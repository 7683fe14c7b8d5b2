"""Reads the measured jobs of a channel."""

import sqlite3
from pathlib import Path
from typing import Any

from streamd.core.events import JobMeasured
from streamd.core.values.failures import FailureReason
from streamd.store.database import DatabaseFailed
from streamd.store.database_file import connect_read_only
from streamd.store.meta import read_meta

JOB_COLUMNS = "generator, generating_seconds, preparing_seconds, clip_seconds, failure"
"""Those that format 2 has too."""


def job_from_row(row: Any) -> JobMeasured:
    generator, generating, preparing, clip, failure, *elapsed = row
    return JobMeasured(generator, generating, preparing, clip, FailureReason(failure) if failure else None, *elapsed)


def read_job_times(path: Path) -> tuple[dict[str, str], list[JobMeasured]]:
    """Blocks. The kind of each generator of the last run, and the jobs of all runs. Raises DatabaseFailed.

    It only reads, so the daemon may be running.
    """
    try:
        with connect_read_only(path) as connection:
            kinds = read_meta(connection).get("generators", {})
            rows = connection.execute(f"SELECT {JOB_COLUMNS} FROM job_times").fetchall()
    except sqlite3.Error as error:
        if "no such table" in str(error):
            return {}, []
        raise DatabaseFailed(str(error)) from error
    return kinds, list(map(job_from_row, rows))
