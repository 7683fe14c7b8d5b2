"""The columns that hold JSON. Reading raises ValueError for a value of another shape."""

from pydantic import TypeAdapter

from streamd.h3.plan import ClipPlan
from streamd.media.subtitles import Cue

_PLAN, _CUES = TypeAdapter(ClipPlan), TypeAdapter(tuple[Cue, ...])


def plan_as_json(plan: ClipPlan | None) -> str | None:
    return _PLAN.dump_json(plan, exclude_defaults=True).decode() if plan else None


def plan_from_json(text: str | None) -> ClipPlan | None:
    return _PLAN.validate_json(text) if text else None


def cues_as_json(cues: tuple[Cue, ...]) -> str | None:
    return _CUES.dump_json(cues).decode() if cues else None


def cues_from_json(text: str | None) -> tuple[Cue, ...]:
    return _CUES.validate_json(text) if text else ()
