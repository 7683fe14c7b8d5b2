"""An order is one wanted clip; a job is one attempt at it, on one generator."""

from dataclasses import dataclass, field
from enum import StrEnum

from streamd.core.clips import Prompt
from streamd.core.health import Health


class Stage(StrEnum):
    GENERATING = "generating"
    FETCHING = "fetching"
    WAITING = "waiting"
    PREPARING = "preparing"


@dataclass(eq=False)
class Order:
    prompt: Prompt
    failures: int = 0
    not_before: float = float("-inf")
    failed_on: set[str] = field(default_factory=set)


@dataclass(eq=False)
class Job:
    id: str
    order: Order
    generator: Health
    seed: int
    started: float
    deadline_seconds: float
    stage_started: float
    stage: Stage = Stage.GENERATING
    accepted: bool = False
    rendered_at: float | None = None
