"""What the writer of each piece of state announces. The store, the log and the metrics observe these.

No decision depends on an event: inside core, one part calls another.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from streamd.core.clips import AirKind, Clip
from streamd.core.stages import JobStage, PromptStage
from streamd.core.values.alerts import Alert, Incident, OpenAlert
from streamd.core.values.ban import Ban
from streamd.core.values.charge import Charge
from streamd.core.values.entry import DiskBudget, Entry, Hold, Standing
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.learnt_supply import LearntSupply
from streamd.core.values.requested import PromptState, RequestedPrompt
from streamd.core.values.shows import OpenScene, ShowMemory
from streamd.core.values.slot import Slot
from streamd.media.size import Size


class Event:
    """The base of all events, which are frozen dataclasses."""


Emit = Callable[[Event], None]


@dataclass(frozen=True)
class ClipChanged(Event):
    """Its standing has changed, or more of it can be read. `before` is None for a new clip."""

    entry: Entry
    before: Standing | None
    after: Standing

    @property
    def new_hold(self) -> Hold | None:
        return None if self.before and self.before.hold is self.after.hold else self.after.hold


@dataclass(frozen=True)
class ClipLiked(Event):
    entry: Entry


@dataclass(frozen=True)
class ClipAdvanced(Event):
    """A GOP of the clip was committed. `next_gop` equals its GOP count when it has played to its end."""

    clip: Clip
    kind: AirKind
    next_gop: int
    plays: int


@dataclass(frozen=True)
class ClipDropped(Event):
    clip: Clip
    was_off_air: bool = False


@dataclass(frozen=True)
class ClipsEvicted(Event):
    budget: DiskBudget
    clips: list[Clip]


@dataclass(frozen=True)
class BlockListApplied(Event):
    """The digest of the list that every clip's blocks follow. None while a recheck is under way."""

    digest: str | None


@dataclass(frozen=True)
class ContentBarred(Event):
    """A folder's file with that fingerprint arrives withheld, or does so no longer."""

    content: str
    barred: bool


@dataclass(frozen=True)
class JobWithdrawn(Event):
    job_id: str


@dataclass(frozen=True)
class GopCommitted(Event):
    """`date` is the Unix time at which it airs."""

    slot: Slot
    seconds: float
    date: float


@dataclass(frozen=True)
class GopCut(Event):
    """So many seconds of the last committed GOP will not air."""

    seconds: float


@dataclass(frozen=True)
class ClipRewound(Event):
    """A fresh clip was cut within that GOP, and will go on from its start."""

    clip: Clip
    next_gop: int


@dataclass(frozen=True)
class Underrun(Event):
    fell_to: AirKind


@dataclass(frozen=True)
class FreshResumed(Event):
    dry_seconds: float


@dataclass(frozen=True)
class JobDelivered(Event):
    generator: str
    seconds: float


@dataclass(frozen=True)
class JobMeasured(Event):
    """A job's times. There are none for a cold or cancelled job, or for a half-open probe."""

    generator: str
    generating_seconds: float
    preparing_seconds: float = 0
    clip_seconds: float = 0
    failure: FailureReason | None = None
    elapsed_seconds: float | None = None
    """More than `generating_seconds` if jobs overlapped. Format 2 did not record it."""
    size: Size | None = None


@dataclass(frozen=True)
class JobEnded(Event):
    """Any job that was not cancelled, cold or warm. Its `seconds` include loading, and leave out its pauses."""

    generator: str
    started: float
    size: Size | None
    seconds: float
    clip_seconds: float | None = None
    preparing_seconds: float | None = None
    """From its generator's end of it. None if that was slower on purpose."""
    failure: FailureReason | None = None
    retried: bool = False
    dud: str | None = None


@dataclass(frozen=True)
class ChargeChanged(Event):
    charge: Charge


@dataclass(frozen=True)
class StageEnded(Event):
    stage: JobStage
    seconds: float


@dataclass(frozen=True)
class AttemptFailed(Event):
    generator: str
    failure: JobFailed
    will_retry: bool


@dataclass(frozen=True)
class GeneratorChanged(Event):
    generator: str
    up: bool
    problem: str | None


@dataclass(frozen=True)
class PromptChanged(Event):
    prompt: RequestedPrompt
    state: PromptState


@dataclass(frozen=True)
class PromptEdited(Event):
    """Its votes, reason or description changed, and its state did not."""

    prompt: RequestedPrompt


@dataclass(frozen=True)
class PromptOnAir(Event):
    prompt: RequestedPrompt
    seconds: float
    stages: Mapping[PromptStage, float]


@dataclass(frozen=True)
class PromptOnScreen(Event):
    transport: str
    seconds: float
    delivery_seconds: float
    prompt_id: str


@dataclass(frozen=True)
class PlayerStarted(Event):
    transport: str
    seconds: float


@dataclass(frozen=True)
class PlayerStalled(Event):
    transport: str
    client: str


@dataclass(frozen=True)
class AlertRaised(Event):
    alert: Alert


@dataclass(frozen=True)
class IncidentChanged(Event):
    incident: Incident | None


@dataclass(frozen=True)
class OpenAlertsChanged(Event):
    alerts: list[OpenAlert]


@dataclass(frozen=True)
class UnsentAlertsChanged(Event):
    bodies: list[dict[str, Any]]


@dataclass(frozen=True)
class DipsChanged(Event):
    """The deepest fall of the lead in each of the last hours, which the automatic target is sized from."""

    seconds: list[float]


@dataclass(frozen=True)
class LeadSampled(Event):
    lowest_lead: float
    target: float
    underruns: int


@dataclass(frozen=True)
class OperatorActed(Event):
    via: str
    action: str
    detail: str


@dataclass(frozen=True)
class SettingsChanged(Event):
    """All the live changes in force, by dotted key, and what the file says of each."""

    changes: dict[str, Any]
    replaced: dict[str, Any]


@dataclass(frozen=True)
class SlateChanged(Event):
    held: bool


@dataclass(frozen=True)
class DrainedChanged(Event):
    generators: list[str]


@dataclass(frozen=True)
class BansChanged(Event):
    bans: tuple[Ban, ...]


@dataclass(frozen=True)
class RemovedFillerChanged(Event):
    file_keys: list[str]


@dataclass(frozen=True)
class ChannelOpened(Event):
    """It is no longer a new channel, so `open_after_seconds` never applies again."""


@dataclass(frozen=True)
class IdleChanged(Event):
    idle: bool


@dataclass(frozen=True)
class SupplyLearnt(Event):
    """What an "auto" share rests on. None means that it is to be learnt again."""

    learnt: LearntSupply | None


@dataclass(frozen=True)
class OpenScenesChanged(Event):
    scenes: list[OpenScene]


@dataclass(frozen=True)
class ShowChosen(Event):
    """By the operator. None hands back to the timetable."""

    show: str | None


@dataclass(frozen=True)
class ShowChanged(Event):
    """Another show is on air. None is the channel's own programme."""

    show: str | None


@dataclass(frozen=True)
class ShowMemoriesChanged(Event):
    memories: dict[str, ShowMemory]


@dataclass(frozen=True)
class ChatQuotaChanged(Event):
    """By chat: the platform's day, and the units that were spent in it."""

    spent: dict[str, tuple[str, int]]


@dataclass(frozen=True)
class ChatRemovalsChanged(Event):
    """The ids of the last bans and deletions that were carried out."""

    ids: list[str]
