"""Faults that say nothing about the job on a server, and how long each is waited out."""

import asyncio
import contextlib
import email.utils
from collections.abc import Awaitable, Callable, Iterator, Mapping
from datetime import UTC
from typing import TypeVar

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.protocol import Progress
from streamd.system.clock import Clock

T = TypeVar("T")

GRACE_SECONDS = 3.0
"""With a tenth of the job's age on top: a break in the network should not throw away minutes of GPU time."""
SHORTEST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 5.0
LONGEST_RETRY_AFTER_SECONDS = 3600.0


class Outage(JobFailed):
    """The server is out of reach, or it or a proxy has turned a request away."""


class Unanswered(Outage):
    """No answer came, but the server may have had the request and acted on it."""


class LocalFault(JobFailed):
    """This machine cannot write a file or open a connection. Making the clip again would not help."""


class RetryPolicy:
    """Repeats the requests of one job. The caller's deadline is the limit of every wait."""

    def __init__(self, clock: Clock, job_started: float, progress: Progress | None = None) -> None:
        self._clock = clock
        self._job_started = job_started
        self._progress = progress

    async def __call__(self, request: Callable[[], Awaitable[T]]) -> T:
        first_failed: float | None = None
        give_up_at: float | None = None
        held_up = False
        try:
            while True:
                try:
                    return await request()
                except (Outage, LocalFault) as fault:
                    now = self._clock.now()
                    first_failed = now if first_failed is None else first_failed
                    pause = min(max((now - first_failed) / 4, SHORTEST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)
                    if isinstance(fault, LocalFault):
                        give_up_at, held_up = None, True
                        self._report(fault.message, pause)
                    elif fault.retry_after:  # A server that says when to come back has not gone.
                        give_up_at, pause = None, max(fault.retry_after, SHORTEST_PAUSE_SECONDS)
                    elif give_up_at is None:
                        give_up_at = now + GRACE_SECONDS + (now - self._job_started) / 10
                    elif now >= give_up_at:
                        raise
                await asyncio.sleep(pause)
        finally:
            if held_up:
                self._report(None, 0)

    def _report(self, problem: str | None, pause: float) -> None:
        if self._progress:
            self._progress.held_up(problem, pause)


@contextlib.contextmanager
def saving() -> Iterator[None]:
    """Around work on the spool."""
    try:
        yield
    except OSError as error:
        advice = "it waits on the server until the state directory can be written"
        raise LocalFault(FailureReason.STORAGE, f"cannot save the clip: {error.strerror}; {advice}") from error


def retry_after(headers: Mapping[str, str], date: float) -> float:
    """The seconds that a reply asks for, or 0. `date` is our Unix time, for a reply that does not give its own."""
    value = headers.get("Retry-After", "").strip()
    if value.isascii() and value.replace(".", "", 1).isdigit():
        seconds = float(value)
    else:
        seconds = (_unix_time(value) or 0) - (_unix_time(headers.get("Date", "")) or date)
    return min(max(seconds, 0), LONGEST_RETRY_AFTER_SECONDS)


def _unix_time(http_date: str) -> float | None:
    try:
        moment = email.utils.parsedate_to_datetime(http_date)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
