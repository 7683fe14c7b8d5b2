"""A prompt that somebody asked for, and the states that it can pass through."""

from dataclasses import dataclass, field
from enum import StrEnum

from streamd.core.clips import Prompt
from streamd.h3.plan import ClipPlan


class PromptState(StrEnum):
    PENDING = "held"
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


STOPPED = {PromptState.REJECTED, PromptState.CANCELLED}
NEXT = {
    PromptState.PENDING: {PromptState.QUEUED, *STOPPED},
    PromptState.QUEUED: {PromptState.GENERATING, PromptState.EXPIRED, *STOPPED},
    PromptState.GENERATING: {PromptState.READY, PromptState.QUEUED, PromptState.FAILED, *STOPPED},
    PromptState.READY: {PromptState.AIRING, PromptState.QUEUED, PromptState.FAILED, *STOPPED},
    PromptState.AIRING: {PromptState.AIRED, PromptState.FAILED, *STOPPED},
}
OPEN_STATES = tuple(NEXT)
FINISHED_KEPT = 2000
"""How many ended prompts are remembered, in memory and on disk."""
REJECTED_BY_OPERATOR = "the operator turned it down"
TAKEN_OFF_AIR = "the operator took it off air"
BLOCKED_WORD = "it has a word in it that this channel does not allow"
CLIP_FLAGGED = "its clip did not pass the check of its pictures"
CLIP_REPORTED = "viewers reported its clip"
TAKEN_BACK = "its sender took it back"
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
    state: PromptState = PromptState.PENDING
    reason: str | None = None
    sender: str | None = None
    """A hash of who sent it, for a ban."""
    origin: str | None = None
    """The chat or the bot that it came by, and after a space its message's id, so that it can be withdrawn there."""
    has_key: bool = False
    """Its id comes from a secret that it was sent with. That secret, and no address, stands for its sender."""
    is_trial: bool = False
    """Its clip waits for the operator's release, and viewers do not see it in the queue."""
    is_local: bool = False
    """It was sent from this machine. That is not stored, so after a restart it counts as a stranger's."""
    cleared: bool = False
    """It has passed moderation, so other viewers may see it."""
    expanding: bool = False
    description: str | None = None
    """The expanded idea, if there is one."""
    plan: ClipPlan | None = None
    """The operator's whole prompt, or the clip that the writer of `plan_show` has made of the idea."""
    plan_show: str | None = None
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

    @property
    def is_verbatim(self) -> bool:
        return bool(self.plan and self.plan.prompt)

    def as_ordered(self, show: str | None) -> Prompt:
        """A plan for another show's cast is left out, but a trial of a scene is for that scene's show."""
        show = self.plan_show or show if self.is_trial else show
        plan = self.plan if self.plan_show in (None, show) else None
        asked_by = not self.operator, self.sender, self.author
        return Prompt(self.text, self.id, self.description, self.votes, *asked_by, show, plan, is_trial=self.is_trial)
