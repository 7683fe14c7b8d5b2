"""An order is one wanted clip; a job is one attempt at it, on one generator."""

import math
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto

from streamd.core.clips import Clip, Prompt
from streamd.core.pool.generator_state import GeneratorState
from streamd.core.pool.job_times import LATE_SECONDS, OVERDUE, JobTimes
from streamd.core.pool.ladder import Rung
from streamd.core.stages import JobStage
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.progress import JobProgress
from streamd.h3.speech import subtitles_for
from streamd.media.size import Size

CANCEL_SECONDS = 1.0
"""What cancelling costs: H3 stops only after its current step."""
TO_AIR_SECONDS = 1.0
"""From a clip in hand to its first frame. It is about twice the usual, to allow for a busy machine."""
LATE = 1.15
COMPILING_SECONDS = 600.0


@dataclass(frozen=True)
class ChainLink:
    """Where a chained clip starts from. The first clip of a chain has none, and counts as number 1."""

    number: int
    follows: str
    first_frame: bytes
    size: Size
    """H3 stretches a first frame to its canvas, so a chain keeps its size."""
    scene: str


@dataclass(eq=False)
class Order:
    """One wanted clip: a place in a scene's plan, or the clip for a requested prompt. Only `Scenes` writes it."""

    prompt: Prompt
    link: ChainLink | None = None
    scene_size: Size | None = None
    """Of a show's scene that has begun."""
    failures: int = 0
    not_before: float = float("-inf")
    failed_on: set[str] = field(default_factory=set)
    job_id: str | None = None
    """The job that its scene waits for. An earlier one that ran late may still be running too."""
    takes: dict[str, ChainLink | None] = field(default_factory=dict)
    """The ids of its clips that have yet to pass review, each with the link that would follow it."""
    is_closed: bool = False
    """A take has filled the place, or the scene goes without it."""

    @property
    def size(self) -> Size | None:
        """None while it may be made at any."""
        return self.link.size if self.link else self.scene_size

    @property
    def is_waiting(self) -> bool:
        return not (self.job_id or self.takes)


class JobState(StrEnum):
    """How far a job has got, in order. It holds its generator in the first two."""

    SENT = "sent"
    GENERATING = JobStage.GENERATING
    FETCHING = JobStage.FETCHING
    AWAITING_WORKER = JobStage.AWAITING_WORKER
    PREPARING = JobStage.PREPARING


class Stop(Enum):
    """Why core no longer wants a job."""

    GIVE_WAY = auto()
    """It is cancelled, and its clip is still wanted."""
    WITHDRAW = auto()
    """It is cancelled, and its clip must not air."""
    DISCARD = auto()
    """Its clip must not air, but cancelling is too late or would cost more than it saves."""


@dataclass(eq=False)
class Job:
    """One attempt at an order, on one generator. `Scheduler` starts and stops it, and `Lifecycle` moves it on."""

    id: str
    order: Order
    generator: GeneratorState
    rung: Rung
    seed: int
    started: float
    deadline_seconds: float
    stage_started: float
    state: JobState = JobState.SENT
    stop: Stop | None = None
    rendered_at: float | None = None
    charged_seconds: float | None = None
    """Seconds of generator time that it used. None for a cold or resumed job."""
    earlier_seconds: float | None = None
    """How long it had been on its server when this run took it over. None for a job that this run started."""
    server_progress: JobProgress | None = None
    behind: Rung | None = None
    """A larger size that its generator was busy with when it was sent, and which it may have to wait for."""
    paused_at: float | None = None
    """While it waits for its generator's other job, or for its model to load."""
    earlier_pauses: float | None = None
    """Their seconds. None if it has had none."""
    loading: str | None = None
    """How far its model has got with loading."""
    loading_seconds: float = 0
    """Of its pauses."""
    paused_while_cold: bool = False
    """The other job may have warmed its size since, but its own time includes loading or compiling."""
    first_pieces_after: float | None = None
    """How long it had run when its clip could begin to air."""
    is_prepared_early: bool = False

    @property
    def stage(self) -> JobStage:
        return JobStage.GENERATING if self.state is JobState.SENT else JobStage(self.state)

    @property
    def is_running(self) -> bool:
        return self.rendered_at is None

    @property
    def cancelled(self) -> bool:
        return self.stop in (Stop.GIVE_WAY, Stop.WITHDRAW)

    @property
    def withdrawn(self) -> bool:
        return self.stop in (Stop.WITHDRAW, Stop.DISCARD)

    @property
    def is_paused(self) -> bool:
        return self.paused_at is not None

    def paused_seconds(self, now: float) -> float:
        return (self.earlier_pauses or 0) + (0 if self.paused_at is None else now - self.paused_at)

    def age(self, now: float) -> float:
        """Without its pauses."""
        return now - self.started - self.paused_seconds(now) + (self.earlier_seconds or 0)

    def busy_seconds(self, now: float) -> float:
        """How long it has kept its generator busy in this run."""
        return (now if self.rendered_at is None else self.rendered_at) - self.started - self.paused_seconds(now)

    def is_late(self, now: float) -> bool:
        """It is so far past its usual time that nobody can say when it will end. It need not be overdue yet."""
        usual = times.job_seconds if (times := self._timed_by) else None
        return usual is not None and self.age(now) > max(LATE * usual, usual + LATE_SECONDS)

    def is_in_doubt(self, now: float) -> bool:
        """No estimate can rest on it: it is late, or its generator hangs or is down."""
        return self.is_late(now) or (self.is_running and self.generator.is_stalled)

    def is_overdue(self, now: float) -> bool:
        return self.age(now) > self.overdue_seconds

    @property
    def overdue_seconds(self) -> float:
        if times := self._timed_by:  # An estimate may be far out.
            return times.overdue_seconds or 2 * OVERDUE * (times.job_seconds or math.inf)
        is_on_its_way = self.is_running and (self.may_compile or self.paused_while_cold) and not self.cancelled
        return COMPILING_SECONDS + OVERDUE * (self.rung.times.job_seconds or math.inf) if is_on_its_way else math.inf

    @property
    def may_compile(self) -> bool:
        """It is the first job at one of several sizes, or waits behind one."""
        return self.generator.ladder.has_choice and (self.rung.cold or bool(self.behind and self.behind.cold))

    @property
    def _timed_by(self) -> JobTimes | None:
        is_timed = self.is_running and self.generator.spec.takes_prompts and not (self.cancelled or self.may_compile)
        return (self.behind or self.rung).times if is_timed and not self.paused_while_cold else None

    @property
    def link_number(self) -> int:
        return self.order.link.number if self.order.link else 1

    @property
    def scene(self) -> str:
        return self.order.link.scene if self.order.link else self.order.prompt.scene_id or self.id

    @property
    def will_be_continued(self) -> bool:
        prompt = self.order.prompt
        return not (prompt.id or prompt.show or self.withdrawn) and self.link_number < self.generator.spec.chain_links

    @property
    def deadline_failure(self) -> JobFailed:
        return JobFailed(FailureReason.DEADLINE, f"no clip after {self.deadline_seconds:.0f} s; cancelled the job")

    def clip(
        self,
        title: str,
        frames: int,
        fps: int,
        size_bytes: int,
        *,
        rehearsal: bool = False,
        stretch: float = 1,
        date: float | None = None,
        content: str | None = None,
        marked: bool = False,
        subtitles_burnt: bool = False,
        generated_size: Size | None = None,
    ) -> Clip:
        """The clip that this job has made. It takes the job's id."""
        cues = subtitles_for(plan, frames / fps) if fps and (plan := self.order.prompt.own_plan) else ()
        return Clip(
            id=self.id,
            title=title,
            frames=frames,
            fps=fps,
            size_bytes=size_bytes,
            generator=self.generator.name,
            rehearsal=rehearsal,
            follows=self.order.link.follows if self.order.link else None,
            prompt_id=self.order.prompt.id,
            scene_id=self.order.link.scene if self.order.link else self.order.prompt.scene_id,
            stretch=stretch,
            votes=self.order.prompt.votes,
            from_viewer=self.order.prompt.from_viewer,
            sender=self.order.prompt.sender,
            author=self.order.prompt.author,
            date=date,
            content=content,
            marked=marked,
            generated_size=generated_size or (self.rung.size if self.generator.spec.takes_prompts else None),
            show=self.order.prompt.show,
            running_order=self.order.prompt.running_order,
            subtitles=tuple(replace(cue, burnt=subtitles_burnt) for cue in cues),
        )


@dataclass(frozen=True)
class Decisions:
    """The jobs that the caller is to start, and those that it is to cancel."""

    start: list[Job]
    cancel: list[Job]
