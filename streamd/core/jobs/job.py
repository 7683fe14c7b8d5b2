"""An order is one wanted clip; a job is one attempt at it, on one generator."""

from dataclasses import dataclass, field

from streamd.core.clips import Clip, Prompt
from streamd.core.jobs.failures import FailureReason, JobFailed
from streamd.core.jobs.generator_state import GeneratorState
from streamd.core.jobs.pace import LATE_SECONDS
from streamd.core.jobs.progress import JobProgress
from streamd.core.stages import JobStage
from streamd.h3.speech import subtitles_for

CANCEL_SECONDS = 1.0
"""What cancelling costs: H3 stops only after its current step."""
LATE = 1.15


@dataclass(frozen=True)
class ChainLink:
    """Where a chained clip starts from. The first clip of a chain has none, and counts as number 1."""

    number: int
    follows: str
    first_frame: bytes
    size: tuple[int, int]
    scene: str


@dataclass(eq=False)
class Order:
    prompt: Prompt
    link: ChainLink | None = None
    failures: int = 0
    not_before: float = float("-inf")
    failed_on: set[str] = field(default_factory=set)
    has_twin: bool = False
    """Two jobs may make its clip, and only the first to do so counts."""


@dataclass(eq=False)
class Job:
    """Only `Scheduler` writes these fields."""

    id: str
    order: Order
    generator: GeneratorState
    seed: int
    started: float
    deadline_seconds: float
    stage_started: float
    stage: JobStage = JobStage.GENERATING
    accepted: bool = False
    cancelled: bool = False
    withdrawn: bool = False
    """Its clip is not to air. The job is also cancelled, unless that is too late or would cost more than it saves."""
    reissued: bool = False
    """Its scene no longer waits for it, because another generator has been asked for the same clip."""
    rendered_at: float | None = None
    charged_seconds: float | None = None
    """Its share of the generator's time, if that says something about the usual pace."""
    adopted: bool = False
    """An earlier run started it, so its times mean nothing."""
    earlier_seconds: float = 0
    """How long it had been on its server when this run took it over."""
    server_progress: JobProgress | None = None

    def age(self, now: float) -> float:
        return now - self.started + self.earlier_seconds

    def held_seconds(self, now: float) -> float:
        """How long it has held its generator in this run."""
        return (now if self.rendered_at is None else self.rendered_at) - self.started

    def is_late(self, now: float) -> bool:
        """It is so far past its usual time that nobody can say when it will end. It need not be overdue yet."""
        usual = self.generator.pace.job_seconds if self._is_timed else None
        return usual is not None and self.age(now) > max(LATE * usual, usual + LATE_SECONDS)

    def is_overdue(self, now: float) -> bool:
        limit = self.generator.pace.overdue_seconds if self._is_timed else None
        return limit is not None and self.age(now) > limit

    @property
    def _is_timed(self) -> bool:
        return self.stage is JobStage.GENERATING and self.generator.spec.takes_prompts

    @property
    def link_number(self) -> int:
        return self.order.link.number if self.order.link else 1

    @property
    def scene(self) -> str:
        return self.order.link.scene if self.order.link else self.order.prompt.scene_id or self.id

    @property
    def will_be_continued(self) -> bool:
        chaining, prompt = self.generator.spec.chaining, self.order.prompt
        return bool(chaining and not (prompt.id or prompt.show or self.withdrawn) and self.link_number < chaining.links)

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
    ) -> Clip:
        """The clip that this job has made. It takes the job's id."""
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
            show=self.order.prompt.show,
            running_order=self.order.prompt.running_order,
            subtitles=subtitles_for(plan, frames / fps) if fps and (plan := self.order.prompt.own_plan) else (),
        )


@dataclass(frozen=True)
class Decisions:
    """The jobs that the caller is to start, and those that it is to cancel."""

    start: list[Job]
    cancel: list[Job]
