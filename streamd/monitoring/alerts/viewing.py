"""The problems that viewers have though every output works: stalls, and a push that no broadcast shows."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence

from streamd.core.channel import ChannelCore
from streamd.core.events import Event, PlayerStalled
from streamd.prompts.chat.state import ChatState, Connection
from streamd.system.clock import Clock
from streamd.system.reports import NEEDS_A_PERSON, Problem, Reporter

STALL_SPAN = 60
LEAST_STALLED, STALLED_SHARE = 3, 0.3
"""Fewer than that are on bad links of their own."""
MOST_KEPT = 2000
NO_BROADCAST_SECONDS = 300


class Viewing(Reporter):
    def __init__(
        self, core: ChannelCore, chats: Sequence[ChatState], pushes_to_youtube: Callable[[], bool], clock: Clock
    ) -> None:
        self._audience = core.audience
        self._chats = chats
        self._pushes_to_youtube = pushes_to_youtube
        self._clock = clock
        self._stalled: OrderedDict[str, float] = OrderedDict()

    def on_event(self, event: Event) -> None:
        if isinstance(event, PlayerStalled):
            self._stalled[event.client] = self._clock.now()
            self._stalled.move_to_end(event.client)
            if len(self._stalled) > MOST_KEPT:
                self._stalled.popitem(last=False)

    def problems_to_alert(self, now: float) -> Iterator[Problem]:
        stalled = sum(at > now - STALL_SPAN for at in self._stalled.values())
        if stalled >= max(LEAST_STALLED, STALLED_SHARE * (reporting := self._audience.reporting(now))):
            cause = f"{stalled} of the {max(stalled, reporting)} viewers who report have stalled in the last minute."
            action = "Check this machine's uplink and CPU, and any proxy or CDN in front of it."
            # Longer than the span, so that the one stall which everybody has at a restart is no alert.
            yield Problem(
                "viewers' stalls", "Many viewers' pictures stall.", cause, action, after_seconds=1.5 * STALL_SPAN
            )
        for chat in self._chats:
            if chat.connection is Connection.NO_BROADCAST and self._pushes_to_youtube():
                summary, cause = "YouTube shows no broadcast.", "The push is up, but its viewers have no picture."
                action = "Go live in YouTube Studio, and turn on auto-start for the stream."
                subject = f"broadcast of {chat.name}"
                yield Problem(subject, summary, cause, action, NEEDS_A_PERSON, NO_BROADCAST_SECONDS, pages=True)
