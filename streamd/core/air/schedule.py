"""Which show is on air. The one that is due takes over at a scene's end, once it has footage of its own."""

import math

from streamd.core.events import Emit, ShowChanged, ShowChosen
from streamd.core.library.buffer import Buffer
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.values.entry import Cursor
from streamd.core.values.shows import Period, ShowSource
from streamd.core.values.slot import IsLoaded

READ_AHEAD_SECONDS = 10.0
SETTLING_SECONDS = 300.0
"""For so long a show may run short and page nobody, if it began with no reserve or has made way for the next one."""


class Schedule:
    def __init__(self, shows: ShowSource, buffer: Buffer, emit: Emit) -> None:
        self.chosen: str | None = None
        """By the operator, in place of the timetable."""
        self.period = Period(None)
        self.late_since: float | None = None
        """While the show that is due is not on air."""
        self._shows = shows
        self._buffer = buffer
        self._emit = emit
        self._unsettled_until = float("-inf")
        self._was_due: str | None = ""
        """At first it is no show's name."""

    @property
    def has_shows(self) -> bool:
        return bool(self._shows.names)

    @property
    def on_air(self) -> str | None:
        return self._buffer.show

    @property
    def due(self) -> str | None:
        return self.chosen or self.period.show

    @property
    def coming(self) -> tuple[str | None, float] | None:
        """The show after the one that is due, and the seconds until then."""
        period = self.period
        return None if self.chosen or period.ends_in == math.inf else (period.following, period.ends_in)

    @property
    def next_show(self) -> tuple[str | None, float] | None:
        """As `coming`, but first a show that is waiting to take over, which is due in 0 s."""
        return (self.due, 0) if self.due != self.on_air else self.coming

    def due_in(self, seconds: float) -> str | None:
        return coming[0] if (coming := self.coming) and coming[1] <= seconds else self.due

    def is_settling(self, now: float) -> bool:
        return now < self._unsettled_until

    def expect_shortfall(self, now: float) -> None:
        self._unsettled_until = now + SETTLING_SECONDS

    def has_footage(self, show: str | None) -> bool:
        return bool(self._openers(show))

    def restore(self, chosen: str | None, on_air: str | None) -> None:
        """The last run's show goes on first, because it may be in the middle of a scene."""
        self.chosen = chosen if chosen in self._shows.names else None
        self._buffer.select(on_air if on_air in self._shows.names else None)

    def choose(self, show: str | None) -> None:
        """None hands back to the timetable."""
        if not self.has_shows:
            raise Refused(RefusalReason.CONFLICT, "this channel has no shows; add [[shows]] to its settings")
        if show is not None and show not in self._shows.names:
            raise Refused(RefusalReason.NOT_FOUND, f"there is no such show; use one of {', '.join(self._shows.names)}")
        self.chosen = show
        self._emit(ShowChosen(show))

    def follow(self, now: float, target_seconds: float) -> None:
        """Read the timetable."""
        if not self.has_shows:
            return
        self.period = self._shows.period(now)
        if self.due != self._was_due and self._buffer.fresh.seconds_of(self.due) < target_seconds:
            self.expect_shortfall(now)
        self._was_due = self.due
        self.late_since = None if self.due == self.on_air else now if self.late_since is None else self.late_since

    def change(self, is_loaded: IsLoaded) -> bool:
        """Call it between scenes. Returns whether another show is now on air."""
        show = self._replacement()
        if show == self.on_air or not all(is_loaded(each.clip, each.next_gop) for each in self._openers(show)[:1]):
            return False
        self._buffer.select(show)
        self.late_since = None if show == self.due else self.late_since
        self._emit(ShowChanged(show))
        return True

    def upcoming(self) -> list[Cursor]:
        """The places that another show may soon start from."""
        shows = {self._replacement(), self.due_in(READ_AHEAD_SECONDS)} - {self.on_air} if self.has_shows else ()
        return [cursor for show in shows for cursor in self._openers(show)]

    def _replacement(self) -> str | None:
        """Until the due show has footage, the last one goes on. Failing that, filler is better than the slate."""
        return next((show for show in (self.due, self.on_air, None) if self.has_footage(show)), self.due)

    def _openers(self, show: str | None) -> list[Cursor]:
        fresh, rerun = self._buffer.fresh.first_of(show), self._buffer.reruns.rotation(show).next()
        return [*([fresh] if fresh else []), *([Cursor(rerun.clips[0])] if rerun else [])]
