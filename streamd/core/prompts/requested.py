"""A prompt that somebody asked for, and the states that it can pass through."""

from dataclasses import dataclass, field
from enum import StrEnum


class PromptState(StrEnum):
    HELD = "held"
    QUEUED = "queued"
    GENERATING = "generating"
    READY = "ready"
    AIRING = "airing"
    AIRED = "aired"
    REJECTED = "rejected"
    CANCELLED = "cancelled"
    FAILED = "failed"
    EXPIRED = "expired"

    @property
    def final(self) -> bool:
        return self not in NEXT


NEXT = {
    PromptState.HELD: {PromptState.QUEUED, PromptState.REJECTED, PromptState.CANCELLED},
    PromptState.QUEUED: {PromptState.GENERATING, PromptState.REJECTED, PromptState.CANCELLED, PromptState.EXPIRED},
    PromptState.GENERATING: {PromptState.READY, PromptState.QUEUED, PromptState.FAILED},
    PromptState.READY: {PromptState.AIRING, PromptState.FAILED},
    PromptState.AIRING: {PromptState.AIRED, PromptState.FAILED},
}
OPEN_STATES = tuple(NEXT)
FINISHED_KEPT = 2000
"""How many ended prompts are remembered, in memory and on disk."""
REJECTED_BY_OPERATOR = "the operator turned it down"
CLIP_REMOVED = "the operator removed its clip"


@dataclass(eq=False)
class RequestedPrompt:
    """Only `PromptQueue` writes these fields. Times are on the monotonic clock."""

    id: str
    text: str
    received: float
    author: str | None = None
    operator: bool = False
    voters: set[str] = field(default_factory=set)
    state: PromptState = PromptState.HELD
    reason: str | None = None
    sender: str | None = None
    """A hash of who sent it, for a ban."""
    cleared: bool = False
    """It has passed moderation, so other viewers may see it."""
    expanding: bool = False
    description: str | None = None
    """The expanded idea, if there is one."""
    first_estimate: float | None = None
    """When it was first expected to air."""
    outvoted: bool = False
    started: float | None = None
    generated: float | None = None
    ready: float | None = None
    air_time: float | None = None

    @property
    def votes(self) -> int:
        return len(self.voters)
