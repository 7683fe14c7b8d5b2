"""The names of the stages that jobs and prompts pass through. The values are public: metrics and pages use them."""

from enum import StrEnum


class JobStage(StrEnum):
    """In order."""

    GENERATING = "generating"
    FETCHING = "fetching"
    AWAITING_WORKER = "waiting"
    PREPARING = "preparing"


class PromptStage(StrEnum):
    """The parts of input-to-screen, in order."""

    QUEUED = "waiting"
    GENERATING = "generating"
    PREPARING = "preparing"
    AWAITING_AIR = "waiting_for_air"
    DELIVERY = "delivery"


class Delay(StrEnum):
    """Why there is no estimate."""

    OVERDUE = "overdue"
    PAUSED = "paused"
    """The operator has drained the generators."""
    DOWN = "down"
    SLATE = "held"
    """The operator holds the slate."""
    BUDGET = "budget"
    """There is no money for it yet."""
    REVIEW = "review"
    """Its clip has to pass review first."""
