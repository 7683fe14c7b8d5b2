"""Where a show has got to."""

from dataclasses import dataclass

from streamd.h3.plan import ScenePlan


@dataclass(frozen=True)
class ShowMemory:
    """Part of the state format."""

    next_in_file: int = 0
    summary: str = ""
    recent: tuple[ScenePlan, ...] = ()
    """The last scenes that were given to the generators, oldest first."""
    written: tuple[ScenePlan, ...] = ()
    """The writer's scenes that have not been given to them yet."""
