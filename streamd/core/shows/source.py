"""What core needs to know of the shows. None, as a show's name, is the channel's own programme."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from streamd.core.clips import Prompt
from streamd.h3.plan import ScenePlan


@dataclass(frozen=True)
class Period:
    """What the timetable says from now on."""

    show: str | None
    ends_in: float = math.inf
    following: str | None = None


class ShowSource(Protocol):
    @property
    def names(self) -> Sequence[str]:
        """They do not change in a run."""

    @property
    def fills_the_week(self) -> bool:
        """Whether the channel's own programme is never on."""

    def period(self, now: float) -> Period: ...

    def next_scene(self, show: str) -> ScenePlan: ...

    def has_picture(self, prompt: Prompt) -> bool:
        """Whether somebody in its clip has a picture to send as a reference."""


class NoShows:
    names: Sequence[str] = ()
    fills_the_week = False

    def period(self, now: float) -> Period:
        return Period(None)

    def next_scene(self, show: str) -> ScenePlan:
        raise LookupError(show)

    def has_picture(self, prompt: Prompt) -> bool:
        return False
