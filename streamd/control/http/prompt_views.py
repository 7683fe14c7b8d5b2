"""Prompts as JSON. Text that has not passed moderation is shown to the operator only."""

import json
from collections.abc import Mapping
from itertools import islice
from typing import Any

from streamd.core.channel import ChannelCore
from streamd.core.events import ClipChanged, DrainedChanged, Event, PromptChanged, PromptEdited, SlateChanged
from streamd.core.values.requested import PromptState, RequestedPrompt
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
        self._view = core.health.view(clock.now())
        self._whole_queue = b""
        self._good_until = float("-inf")

    def on_event(self, event: Event) -> None:
        is_held = isinstance(event, ClipChanged) and event.after.hold
        if is_held or isinstance(event, PromptChanged | PromptEdited | SlateChanged | DrainedChanged):
            self._good_until = float("-inf")

    def one(self, prompt: RequestedPrompt, *, for_operator: bool = False) -> dict[str, Any]:
        self._refresh()
        is_banned = (prompt.sender or not prompt.operator) and self._core.bans.covering(prompt.sender, prompt.author)
        visible = for_operator or (prompt.cleared and not is_banned)
        estimate = None if prompt.state is PromptState.AIRING or prompt.is_trial else self._estimates.get(prompt.id)
        return {
            "id": prompt.id,
            "state": prompt.state,
            "position": self._positions.get(prompt),
            "eta_seconds": None if estimate is None else round(estimate, 1),
            "delay": None if estimate is not None else self._core.coming.delay(prompt, self._view),
            "to_air_seconds": None if prompt.air_time is None else round(prompt.air_time - prompt.received, 1),
            "reason": prompt.reason,
            "votes": prompt.votes,
            "text": prompt.text if visible else None,
            "author": prompt.author if visible else None,
            **(self._for_operator(prompt) if for_operator else {}),
        }

    def public(self, listed: int | None = LISTED) -> dict[str, Any]:
        self._refresh()
        ahead = [
            prompt
            for state in (PromptState.AIRING, PromptState.READY, PromptState.GENERATING)
            for prompt in self._core.prompts.having(state)
        ]
        return {
            "queue": [self.one(prompt) for prompt in [*ahead, *islice(self._positions, listed)] if not prompt.is_trial],
            "waiting": len(self._positions),
        }

    def whole_queue(self) -> bytes:
        """As `public`, with every prompt, and written once for all who ask at the same moment."""
        self._refresh()
        self._whole_queue = self._whole_queue or json.dumps(self.public(None)).encode()
        return self._whole_queue

    def _for_operator(self, prompt: RequestedPrompt) -> dict[str, Any]:
        core, entry = self._core, self._core.library.of_prompt(prompt.id)
        return {
            "time": round(self._clock.date_of(prompt.received), 3),
            "trial": prompt.is_trial,
            "can_ban": prompt.sender is not None,
            "banned": bool(prompt.sender and core.bans.covering(prompt.sender, prompt.author)),
            "clip": entry and entry.clip.id,
            "held": entry and entry.standing.hold,
            "source": prompt.origin and prompt.origin.partition(" ")[0],
            "withheld": bool(entry and entry.standing.takedown),
        }

    def _refresh(self) -> None:
        if (now := self._clock.now()) >= self._good_until:
            self._positions = {prompt: position for position, prompt in enumerate(self._core.prompts.in_order(), 1)}
            self._estimates, self._good_until = self._core.dispatcher.estimates(now), now + REUSED_SECONDS
            self._view, self._whole_queue = self._core.health.view(now), b""
