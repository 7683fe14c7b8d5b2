"""Prompts as JSON. Text that has not passed moderation is shown to the operator only."""

from typing import Any

from streamd.core.channel import ChannelCore
from streamd.core.prompts.requested import PromptState, RequestedPrompt

LISTED = 20


class PromptViews:
    """Positions and estimates at one moment."""

    def __init__(self, core: ChannelCore, now: float) -> None:
        self._core = core
        self._queued = core.queued_prompts()
        self._estimates = core.estimates(now)

    def one(self, prompt: RequestedPrompt, *, for_operator: bool = False) -> dict[str, Any]:
        visible = prompt.cleared or for_operator
        estimate = None if prompt.state is PromptState.AIRING else self._estimates.get(prompt.id)
        return {
            "id": prompt.id,
            "state": prompt.state,
            "position": self._queued.index(prompt) + 1 if prompt.state is PromptState.QUEUED else None,
            "eta_seconds": None if estimate is None else round(estimate, 1),
            "reason": prompt.reason,
            "votes": prompt.votes,
            "text": prompt.text if visible else None,
            "author": prompt.author if visible else None,
        }

    def public(self) -> dict[str, Any]:
        ahead = [
            prompt
            for state in (PromptState.AIRING, PromptState.READY, PromptState.GENERATING)
            for prompt in self._core.prompts_in(state)
        ]
        return {
            "queue": [self.one(prompt) for prompt in [*ahead, *self._queued[:LISTED]]],
            "waiting": len(self._queued),
        }
