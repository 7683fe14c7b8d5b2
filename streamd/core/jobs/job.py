"""An order is one wanted clip; a job is one attempt at it, on one generator."""

from dataclasses import dataclass, field

from streamd.core.clips import Clip, Prompt
from streamd.core.jobs.failures import FailureReason, JobFailed
from streamd.core.jobs.generator_state import GeneratorState
from streamd.core.stages import JobStage

CANCEL_SECONDS = 1.0
"""What cancelling costs: H3 stops only after its current step."""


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
    rendered_at: float | None = None
    charged_seconds: float | None = None
    """Its share of the generator's time, if that says something about the usual pace."""
    adopted: bool = False
    """An earlier run started it, so its times mean nothing."""

    @property
    def link_number(self) -> int:
        return self.order.link.number if self.order.link else 1

    @property
    def will_be_continued(self) -> bool:
        chaining = self.generator.spec.chaining
        return chaining is not None and not self.order.prompt.id and self.link_number < chaining.links

    @property
    def deadline_failure(self) -> JobFailed:
        return JobFailed(FailureReason.DEADLINE, f"no clip after {self.deadline_seconds:.0f} s; cancelled the job")

    def clip(
        self, title: str, frames: int, fps: int, size_bytes: int, *, rehearsal: bool = False, stretch: float = 1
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
            scene_id=self.order.link.scene if self.order.link else None,
            stretch=stretch,
            votes=self.order.prompt.votes,
        )


@dataclass(frozen=True)
class Decisions:
    """The jobs that the caller is to start, and those that it is to cancel."""

    start: list[Job]
    cancel: list[Job]
