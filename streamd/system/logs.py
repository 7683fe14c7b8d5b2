"""Sets up logging: one line a record, as text, JSON or for the journal."""

import json
import logging
import os
from datetime import UTC, datetime

from aiohttp.http_exceptions import HttpProcessingError

from streamd.system.output import Output

log = logging.getLogger("streamd")

_SYSLOG_LEVELS = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """Tracebacks are folded, and a prompt or a server's message cannot forge a line or drive a terminal."""
        return "".join(c if c.isprintable() else repr(c)[1:-1] for c in super().format(record))


class _Journal(_OneLine):
    def format(self, record: logging.LogRecord) -> str:
        """The journal keeps the time itself, and reads the level from this prefix."""
        return f"<{_SYSLOG_LEVELS.get(record.levelno, 2)}>{super().format(record)}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        date = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        return json.dumps({"time": date, "level": record.levelname.lower(), "message": super().format(record)})


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs each malformed request with its text, which anybody can send and which may hold a token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | ConnectionError))


def to_journal() -> bool:
    """The variable alone is no proof: a terminal that systemd started inherits it."""
    stream = os.fstat(2)
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def set_up(*, verbose: bool, as_json: bool) -> None:
    """Lines are written by a thread, and dropped if it is stuck: a full pipe or a slow disk must not stop playout."""
    handler = logging.StreamHandler(Output(2))
    text = _Journal() if to_journal() else _OneLine("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(_Json() if as_json else text)
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
