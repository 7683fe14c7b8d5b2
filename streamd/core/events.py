"""What the decisions announce. The store, the log and the metrics listen; nothing here knows of them."""

from collections.abc import Callable
from dataclasses import dataclass

from streamd.core.clips import Clip, Kind
from streamd.core.failures import JobFailed


@dataclass(frozen=True)
class ClipAdded:
    clip: Clip


@dataclass(frozen=True)
class ClipAdvanced:
    """A GOP of the clip was committed. `next_gop` equals its GOP count when it has played to its end."""

    clip: Clip
    kind: Kind
    next_gop: int


@dataclass(frozen=True)
class ClipDropped:
    clip: Clip


@dataclass(frozen=True)
class Underrun:
    fell_to: Kind


@dataclass(frozen=True)
class FreshResumed:
    dry_seconds: float


@dataclass(frozen=True)
class JobDelivered:
    generator: str
    seconds: float


@dataclass(frozen=True)
class StageEnded:
    stage: str
    seconds: float


@dataclass(frozen=True)
class AttemptFailed:
    generator: str
    failure: JobFailed
    will_retry: bool


@dataclass(frozen=True)
class GeneratorChanged:
    generator: str
    up: bool
    problem: str | None


Event = (
    ClipAdded
    | ClipAdvanced
    | ClipDropped
    | Underrun
    | FreshResumed
    | JobDelivered
    | StageEnded
    | AttemptFailed
    | GeneratorChanged
)
Emit = Callable[[Event], None]


class Bus:
    """Hands each event to every listener at once. Listeners must not block."""

    def __init__(self) -> None:
        self._listeners: list[Emit] = []

    def listen(self, listener: Emit) -> None:
        self._listeners.append(listener)

    def emit(self, event: Event) -> None:
        for listener in self._listeners:
            listener(event)
