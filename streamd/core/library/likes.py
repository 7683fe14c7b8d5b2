"""Viewers' likes for what is on their screens."""

from collections import deque
from collections.abc import Iterator

from streamd.core.library.table import Library
from streamd.core.prompts.ban_list import BanList
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.values.entry import LIKER_BYTES, MOST_LIKES, Entry
from streamd.system.reports import Metric, Reporter, counter

AIRINGS_KEPT = 60
"""A viewer's picture is behind air, and YouTube's chat is read a minute late."""


class Likes(Reporter):
    def __init__(self, library: Library, bans: BanList) -> None:
        self._library = library
        self._bans = bans
        self._aired: deque[tuple[float, str | None]] = deque(maxlen=AIRINGS_KEPT)
        self._count = 0

    def note_on_air(self, clip_id: str | None, date: float) -> None:
        if not self._aired or self._aired[-1][1] != clip_id:
            self._aired.append((date, clip_id))

    def on_air_at(self, date: float) -> str | None:
        return next((clip_id for began, clip_id in reversed(self._aired) if began <= date), None)

    def add(self, clip_id: str | None, voter: str, author: str | None = None) -> Entry:
        """`voter` is a hash, which ends in hexadecimal digits."""
        if self._bans.covering(voter, author):
            raise Refused(RefusalReason.FORBIDDEN, "this channel no longer takes likes from you")
        entry = self._library.get(clip_id or "")
        if not entry or entry.standing.is_off_air or all(aired != clip_id for _, aired in self._aired):
            raise Refused(RefusalReason.NOT_FOUND, "only a clip that is on air, or just was, can be liked")
        liker = bytes.fromhex(voter[-2 * LIKER_BYTES :])
        if entry.likers.find(liker) % LIKER_BYTES == 0:
            raise Refused(RefusalReason.CONFLICT, "this clip has a like from you, or from somebody at your address")
        if entry.likes < MOST_LIKES:
            self._library.like(entry, liker)
            self._count += 1
        return entry

    def metrics(self, now: float) -> Iterator[Metric]:
        yield counter("likes", "Likes that viewers have given clips.", self._count)
