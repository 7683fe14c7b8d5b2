"""The log: one line an event."""

import atexit
import contextlib
import json
import logging
import os
import queue
import sys
from datetime import UTC, datetime
from logging.handlers import QueueHandler, QueueListener

from aiohttp.http_exceptions import HttpProcessingError

from streamd.core.clips import AirKind
from streamd.core.events import (
    Alert,
    AlertName,
    AttemptFailed,
    ClipAdded,
    ClipAdvanced,
    Event,
    FreshResumed,
    GeneratorChanged,
    PromptChanged,
    Underrun,
)

log = logging.getLogger("streamd")

MOST_PENDING_LINES = 10_000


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


class _Queued(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(queue.Full):
            super().enqueue(record)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs each malformed request with its text, which anybody can send and which may hold a token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | ConnectionError))


def to_journal() -> bool:
    """The variable alone is no proof: a terminal that systemd started inherits it."""
    stream = os.fstat(2)
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def set_up(*, verbose: bool, as_json: bool) -> None:
    """Lines are written by a thread, and dropped if it is stuck: a full pipe or a slow disk must not stop playout."""
    lines: queue.Queue[logging.LogRecord] = queue.Queue(MOST_PENDING_LINES)
    writer = QueueListener(lines, logging.StreamHandler(sys.stderr))
    writer.start()
    atexit.register(writer.stop)
    handler = _Queued(lines)
    text = _Journal() if to_journal() else _OneLine("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(_Json() if as_json else text)
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    log.setLevel(logging.DEBUG if verbose else logging.INFO)


def on_event(event: Event) -> None:
    match event:
        case ClipAdded(clip):
            log.debug("ready: %.1f s from %s: %s", clip.seconds, clip.generator, clip.title)
        case ClipAdvanced(clip, kind, 1):
            log.log(logging.INFO if kind is AirKind.FRESH else logging.DEBUG, "on air (%s): %s", kind, clip.title)
        case PromptChanged(prompt, state):
            level = logging.INFO if state.final else logging.DEBUG
            log.log(level, "prompt %s: %s%s", prompt.id, state, f" ({prompt.reason})" if prompt.reason else "")
        case Underrun(fell_to):
            log.warning(
                "underrun: fresh footage ran out; airing %s", "reruns" if fell_to is AirKind.RERUN else "the slate"
            )
        case Alert(name):
            level = {AlertName.WARNING: logging.WARNING, AlertName.INCIDENT_STARTED: logging.ERROR}.get(
                name, logging.INFO
            )
            log.log(level, "%s: %s", name.replace("_", " "), event.text)
        case FreshResumed(dry_seconds):
            log.info("fresh footage is back after %.0f s", dry_seconds)
        case AttemptFailed(generator, failure, will_retry, _):
            outcome = "will retry" if will_retry else "not retried"
            log.warning("job on %s failed (%s, %s): %s", generator, failure.reason, outcome, failure)
        case GeneratorChanged(generator, True, _):
            log.info("generator %s is up", generator)
        case GeneratorChanged(generator, False, problem):
            log.error("generator %s is down: %s", generator, problem)
