"""Shows' hours, and which show is due at any moment."""

import math
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAY, WEEK = 24 * 60, 7 * 24 * 60
"""In minutes."""
_TIMES = re.compile(r"(?P<days>[^\d]*?)\s*(?:(\d\d?):([0-5]\d)\s*-\s*(\d\d?):([0-5]\d))?", re.ASCII)
_DASHES = str.maketrans("\N{EN DASH}\N{EM DASH}\N{NO-BREAK SPACE}", "-- ")
_FORM = 'write hours as in "08:00-20:00", "Mon-Fri 22:00-06:00" or "Sat,Sun"'


class Span(NamedTuple):
    """In minutes from Monday 00:00, within one week."""

    start: int
    end: int


class Turn(NamedTuple):
    """One show's unbroken time, in Unix time. None is the channel's own programme."""

    show: str | None
    start: float
    end: float


def parse_hours(text: str) -> list[Span]:
    """Hours that pass midnight belong to the day on which they start. Raises ValueError."""
    found = _TIMES.fullmatch(text.translate(_DASHES).strip())
    if not (found and found[0]):
        raise ValueError(f'"{text}" is not understood; {_FORM}')
    start, end = (60 * int(found[n]) + int(found[n + 1]) for n in (2, 4)) if found[2] else (0, DAY)
    if start >= DAY or end > DAY:
        raise ValueError(f'"{text}" has no such time of day; for hours past midnight, write as in "22:00-02:00"')
    if start == end:
        raise ValueError(f'"{text}" starts as it ends; for a whole day, write "00:00-24:00"')
    end += end % 60 == 59  # People write 23:59 for the end of the day.
    spans = []
    for day in _days(found["days"]):
        first, last = day * DAY + start, day * DAY + end + (DAY if end <= start else 0)
        spans += [Span(first, min(last, WEEK)), *([Span(0, last - WEEK)] if last > WEEK else [])]
    return spans


def _days(text: str) -> set[int]:
    days = set[int]()
    for part in re.sub(r"\s*-\s*", "-", text).replace(",", " ").split():
        first, *others = map(_day, part.split("-", 1))
        days.update((first + step) % 7 for step in range((others[0] - first) % 7 + 1 if others else 1))
    return days or set(range(7))


def _day(name: str) -> int:
    for number, day in enumerate(DAYS):
        if len(name) >= 3 and day.startswith(name.lower()):
            return number
    raise ValueError(f'"{name}" is not a weekday; {_FORM}')


def week_of(hours: Mapping[str, Sequence[str]]) -> list[tuple[int, str | None]]:
    """Each minute of the week at which another show is due, from each show's hours. Raises ValueError."""
    if len(without := [show for show, own in hours.items() if not own]) > 1:
        raise ValueError(f"{without[0]} and {without[1]} both have no hours; only one show can fill the other hours")
    otherwise = without[0] if without else None
    spans = sorted((span, show) for show, own in hours.items() for text in own for span in parse_hours(text))
    for (earlier, first), (later, second) in pairwise(spans):
        if later.start < earlier.end:
            when = f"{DAYS[later.start // DAY].title()} at {later.start % DAY // 60:02}:{later.start % 60:02}"
            whose = f"two of the hours of {first}" if first == second else f"the hours of {first} and {second}"
            raise ValueError(f"{whose} overlap on {when}; end one where the other starts")
    ends = {0: otherwise} | {span.end % WEEK: otherwise for span, _ in spans}
    edges = sorted((ends | {span.start: show for span, show in spans}).items())
    return [edge for before, edge in pairwise([edges[-1], *edges]) if before[1] != edge[1]] or edges[:1]


def check_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ValueError, LookupError, OSError):
        raise ValueError(f'"{name}" is not a time zone; use a name such as "Europe/Berlin" or "UTC"') from None
    return name


class Timetable:
    def __init__(self, hours: Mapping[str, Sequence[str]], timezone: str | None) -> None:
        """Without a time zone, the machine's is used."""
        self._edges = week_of(hours)
        self.zone = ZoneInfo(timezone) if timezone else None
        self.fills_the_week = all(show for _, show in self._edges)

    def turn_at(self, date: float) -> Turn:
        edges, count = self._edges, len(self._edges)
        if count == 1:
            return Turn(edges[0][1], -math.inf, math.inf)
        today = self._wall(date).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
        last_monday = today - timedelta(days=today.weekday() + 7)

        def date_of(number: int) -> float:
            weeks, place = divmod(number, count)
            return self._first_date_from(last_monday + timedelta(weeks=weeks, minutes=edges[place][0]))

        following = bisect_right(range(3 * count), date, key=date_of)
        return Turn(edges[(following - 1) % count][1], date_of(following - 1), date_of(following))

    def _wall(self, date: float) -> datetime:
        return datetime.fromtimestamp(date, self.zone).replace(tzinfo=None)

    def _first_date_from(self, wall: datetime) -> float:
        """When clocks first show that time or a later one. In spring it may be skipped, and in autumn come twice."""
        while self._wall(date := wall.replace(tzinfo=self.zone).timestamp()) != wall:
            wall += timedelta(minutes=1)
        return date
