"""The bans and deletions that have been carried out.

YouTube lists them again in a chat's history, and a second time would take off air what an operator has put back.
"""

from collections.abc import Iterable

from streamd.core.events import ChatRemovalsChanged, Emit
from streamd.prompts.chat.events import ChatEvent, MessageDeleted, UserBanned

KEPT = 500
ID_CHARACTERS = 200


class Removals:
    def __init__(self, emit: Emit, stored: Iterable[str]) -> None:
        self._emit = emit
        self._ids = dict.fromkeys(stored)

    def is_due(self, event: ChatEvent) -> bool:
        """Of an event in a page of history: whether a moderator did it for good, while streamd was away."""
        is_lasting = isinstance(event, MessageDeleted) or (isinstance(event, UserBanned) and event.for_good)
        return is_lasting and _id_of(event) not in self._ids

    def note(self, events: Iterable[ChatEvent]) -> None:
        if new := [key for event in events if self.is_due(event) and (key := _id_of(event))]:
            self._ids = dict.fromkeys([*self._ids, *new][-KEPT:])
            self._emit(ChatRemovalsChanged(list(self._ids)))


def _id_of(event: ChatEvent) -> str | None:
    return event.id[:ID_CHARACTERS] if isinstance(event, MessageDeleted | UserBanned) and event.id else None
