"""The shows as core knows them: their hours, their scenes and their place in them.

None, as a show's name, is the channel's own programme.
"""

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
        """A reload may add to them, after `Library.add_show`."""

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


@dataclass(frozen=True)
class OpenScene:
    """A show's scene that is being made. It is part of the state format."""

    id: str
    show: str
    plan: ScenePlan
    first: int
    """The running order of its first clip."""
    lost: tuple[int, ...] = ()
    """The running order of each clip that has failed for good."""

    @property
    def prompts(self) -> list[Prompt]:
        return [
            Prompt(self.plan.title, show=self.show, plan=clip, scene_id=self.id, running_order=number)
            for number, clip in enumerate(self.plan.clips, self.first)
        ]


@dataclass(frozen=True)
class ShowMemory:
    """Where a show has got to. It is part of the state format."""

    next_in_file: int = 0
    summary: str = ""
    recent: tuple[ScenePlan, ...] = ()
    """The last scenes that were given to the generators, oldest first."""
    written: tuple[ScenePlan, ...] = ()
    """The writer's scenes that have not been given to them yet."""
