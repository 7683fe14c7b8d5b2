"""What the decisions announce. The store, the log and the metrics listen; nothing here knows of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from streamd.core.clips import AirKind, Clip
from streamd.core.jobs.failures import FailureReason, JobFailed
from streamd.core.prompts.requested import PromptState, RequestedPrompt


@dataclass(frozen=True)
class ClipAdded:
    clip: Clip


@dataclass(frozen=True)
class ClipAdvanced:
    """A GOP of the clip was committed. `next_gop` equals its GOP count when it has played to its end."""

    clip: Clip
    kind: AirKind
    next_gop: int


@dataclass(frozen=True)
class ClipDropped:
    clip: Clip


@dataclass(frozen=True)
class Underrun:
    fell_to: AirKind


@dataclass(frozen=True)
class FreshResumed:
    dry_seconds: float


@dataclass(frozen=True)
class JobDelivered:
    generator: str
    seconds: float


@dataclass(frozen=True)
class JobMeasured:
    """A job that says something about the usual pace: not a cold or cancelled one, nor a trial of a down generator."""

    generator: str
    generating_seconds: float
    preparing_seconds: float = 0
    clip_seconds: float = 0
    failure: FailureReason | None = None


@dataclass(frozen=True)
class JobCancelled:
    wasted_seconds: float


@dataclass(frozen=True)
class StageEnded:
    stage: str
    seconds: float


@dataclass(frozen=True)
class AttemptFailed:
    generator: str
    failure: JobFailed
    will_retry: bool
    prompt_id: str | None


@dataclass(frozen=True)
class GeneratorChanged:
    generator: str
    up: bool
    problem: str | None


@dataclass(frozen=True)
class ClipGrew:
    """More of a clip that is already in the buffer can be read."""

    clip: Clip


@dataclass(frozen=True)
class FirstFrameDue:
    """The very first frame of a requested clip is committed, to air at this monotonic time."""

    clip: Clip
    air_time: float


@dataclass(frozen=True)
class GopCommitted:
    """`date` is the Unix time at which it airs."""

    kind: AirKind
    clip: Clip | None
    gop: int
    continues: bool
    held: bool
    seconds: float
    date: float


class AlertName(StrEnum):
    WARNING = "warning"
    INCIDENT_STARTED = "incident_started"
    INCIDENT_ENDED = "incident_ended"


@dataclass(frozen=True)
class Alert:
    name: AlertName
    summary: str
    cause: str | None = None
    action: str | None = None

    @property
    def severity(self) -> str:
        return {AlertName.WARNING: "ticket", AlertName.INCIDENT_STARTED: "page"}.get(self.name, "resolved")

    @property
    def text(self) -> str:
        return " ".join(filter(None, [self.summary, self.cause, self.action]))


@dataclass(frozen=True)
class PromptChanged:
    prompt: RequestedPrompt
    state: PromptState


@dataclass(frozen=True)
class PromptVoted:
    prompt: RequestedPrompt


@dataclass(frozen=True)
class PromptOnAir:
    prompt: RequestedPrompt
    seconds: float
    stages: Mapping[str, float]


@dataclass(frozen=True)
class PromptOnScreen:
    transport: str
    seconds: float
    delivery_seconds: float


@dataclass(frozen=True)
class PlayerStarted:
    transport: str
    seconds: float


@dataclass(frozen=True)
class PlayerStalled:
    transport: str


Event = (
    (ClipAdded | ClipGrew | ClipAdvanced | ClipDropped | FirstFrameDue | GopCommitted | Underrun | FreshResumed)
    | (JobDelivered | JobMeasured | JobCancelled | StageEnded | AttemptFailed | GeneratorChanged | Alert)
    | (PromptChanged | PromptVoted | PromptOnAir | PromptOnScreen | PlayerStarted | PlayerStalled)
)
Emit = Callable[[Event], None]


class Bus:
    """Hands each event to every listener at once. Listeners must not block."""

    def __init__(self) -> None:
        self._listeners: list[Emit] = []

    def listen(self, *listeners: Emit) -> None:
        self._listeners += listeners

    def emit(self, event: Event) -> None:
        for listener in self._listeners:
            listener(event)
