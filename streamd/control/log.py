"""The log: one line an event."""

import atexit
import contextlib
import logging
import queue
import sys
from logging.handlers import QueueHandler, QueueListener

from aiohttp.http_exceptions import HttpProcessingError

from streamd.core.clips import Kind
from streamd.core.events import (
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


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        """File names, prompts and servers' messages must not be able to forge a line or drive a terminal."""
        return "".join(c if c.isprintable() else repr(c)[1:-1] for c in super().formatMessage(record))


class _Queued(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(queue.Full):
            super().enqueue(record)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs each malformed request with its text, which anybody can send and which may hold a token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | ConnectionError))


def set_up(*, verbose: bool) -> None:
    """Lines are written by a thread, and dropped if it is stuck: a full pipe or a slow disk must not stop playout."""
    lines: queue.Queue[logging.LogRecord] = queue.Queue(MOST_PENDING_LINES)
    writer = QueueListener(lines, logging.StreamHandler(sys.stderr))
    writer.start()
    atexit.register(writer.stop)
    handler = _Queued(lines)
    handler.setFormatter(_OneLine("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    log.setLevel(logging.DEBUG if verbose else logging.INFO)


def on_event(event: Event) -> None:
    match event:
        case ClipAdded(clip):
            log.debug("ready: %.1f s from %s: %s", clip.seconds, clip.generator, clip.title)
        case ClipAdvanced(clip, kind, 1):
            log.log(logging.INFO if kind is Kind.FRESH else logging.DEBUG, "on air (%s): %s", kind, clip.title)
        case PromptChanged(prompt, state):
            level = logging.INFO if state.final else logging.DEBUG
            log.log(level, "prompt %s: %s%s", prompt.id, state, f" ({prompt.reason})" if prompt.reason else "")
        case Underrun(fell_to):
            log.warning(
                "underrun: fresh footage ran out; airing %s", "reruns" if fell_to is Kind.RERUN else "the slate"
            )
        case FreshResumed(dry_seconds):
            log.info("fresh footage is back after %.0f s", dry_seconds)
        case AttemptFailed(generator, failure, will_retry, _):
            outcome = "will retry" if will_retry else "not retried"
            log.warning("job on %s failed (%s, %s): %s", generator, failure.reason, outcome, failure)
        case GeneratorChanged(generator, True, _):
            log.info("generator %s is up", generator)
        case GeneratorChanged(generator, False, problem):
            log.error("generator %s is down: %s", generator, problem)
