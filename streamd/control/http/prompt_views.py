"""Prompts as JSON. Text that has not passed moderation is shown to the operator only."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from streamd.core.channel import ChannelCore
from streamd.core.events import Event, PromptChanged, PromptEdited, SlateChanged
from streamd.core.prompts.requested import PromptState, RequestedPrompt
from streamd.system.clock import Clock

LISTED = 20
REUSED_SECONDS = 0.25


class PromptViews:
    """Positions and estimates take the whole queue to work out, so all the requests of a moment share them."""

    def __init__(self, core: ChannelCore, clock: Clock) -> None:
        self._core = core
        self._clock = clock
        self._positions: dict[RequestedPrompt, int] = {}
        self._estimates: Mapping[str, float] = {}
        self._good_until = float("-inf")

    def on_event(self, event: Event) -> None:
        if isinstance(event, PromptChanged | PromptEdited | SlateChanged):
            self._good_until = float("-inf")

    def one(self, prompt: RequestedPrompt, *, for_operator: bool = False) -> dict[str, Any]:
        self._refresh()
        visible = prompt.cleared or for_operator
        estimate = None if prompt.state is PromptState.AIRING else self._estimates.get(prompt.id)
        return {
            "id": prompt.id,
            "state": prompt.state,
            "position": self._positions.get(prompt),
            "eta_seconds": None if estimate is None else round(estimate, 1),
            "reason": prompt.reason,
            "votes": prompt.votes,
            "text": prompt.text if visible else None,
            "author": prompt.author if visible else None,
        }

    def public(self) -> dict[str, Any]:
        self._refresh()
        ahead = [
            prompt
            for state in (PromptState.AIRING, PromptState.READY, PromptState.GENERATING)
            for prompt in self._core.prompts_in(state)
        ]
        return {
            "queue": [self.one(prompt) for prompt in [*ahead, *islice(self._positions, LISTED)]],
            "waiting": len(self._positions),
        }

    def _refresh(self) -> None:
        if (now := self._clock.now()) >= self._good_until:
            self._positions = {prompt: position for position, prompt in enumerate(self._core.queued_prompts(), 1)}
            self._estimates, self._good_until = self._core.estimates(now), now + REUSED_SECONDS
