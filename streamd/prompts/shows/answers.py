"""The shape of the writer's answers, and their checks. Nothing in one is trusted."""

import json
import re
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from streamd.h3.plan import ClipPlan, ScenePlan, find_character
from streamd.h3.script import as_untrusted_text
from streamd.h3.speech import most_words, words_in
from streamd.prompts.endpoint import EndpointFailed
from streamd.settings.loading import key_name
from streamd.settings.show_file import Show

MOST_CHARACTERS = {"title": 80, "action": 500, "line": 300, "summary": 1200}
LEAST_ACTION_WORDS = 3
_MARKUP = re.compile(r"[<>\[\]{}]")
Answer = TypeVar("Answer", bound=BaseModel)


class BadAnswer(EndpointFailed):
    """The message repeats nothing of the answer, which has not been moderated."""


class _Clip(BaseModel, strict=True):
    action: Annotated[str, Field(max_length=MOST_CHARACTERS["action"])]
    speaker: str | None = None
    line: Annotated[str, Field(max_length=MOST_CHARACTERS["line"])] | None = None


class _Scene(BaseModel, strict=True):
    title: Annotated[str, Field(max_length=MOST_CHARACTERS["title"])]
    clips: Annotated[list[_Clip], Field(min_length=1)]
    summary: Annotated[str, Field(max_length=MOST_CHARACTERS["summary"])] = ""


def clip_schema(show: Show) -> dict[str, Any]:
    speaker = {"type": "string", "enum": [*(each.name for each in show.cast), ""]}
    return _object(action=_text("action"), speaker=speaker, line=_text("line"))


def scene_schema(show: Show, most_clips: int) -> dict[str, Any]:
    clips = {"type": "array", "items": clip_schema(show), "minItems": 1, "maxItems": most_clips}
    return _object(title=_text("title"), clips=clips, summary=_text("summary"))


def read_clip(answer: str, show: Show) -> ClipPlan:
    """Raises BadAnswer."""
    return _plan(_parsed(answer, _Clip), show)


def read_scene(answer: str, show: Show, most_clips: int) -> tuple[ScenePlan, str]:
    """With the new summary. Raises BadAnswer."""
    scene = _parsed(answer, _Scene)
    if len(scene.clips) > most_clips:
        raise BadAnswer(f"its scene has more than {most_clips} clips")
    if not words_in(title := _plain(scene.title)):
        raise BadAnswer("its scene has no title")
    clips = tuple(_plan(clip, show) for clip in scene.clips)
    if len(set(clips)) < len(clips):
        raise BadAnswer("its scene has the same clip twice")
    return ScenePlan(title, clips), as_untrusted_text(scene.summary)


def _plan(clip: _Clip, show: Show) -> ClipPlan:
    action, line, speaker = _plain(clip.action), _plain(clip.line or ""), find_character(clip.speaker, show.cast)
    if words_in(action) < LEAST_ACTION_WORDS:
        raise BadAnswer("an action does not say what happens")
    if not words_in(line):
        return ClipPlan(action, cast=(speaker.name,) if speaker else ())
    if not speaker and (show.cast or clip.speaker):
        raise BadAnswer("a line's speaker is not in the cast")
    if words_in(line) > (most := most_words(show.clip_seconds)):
        raise BadAnswer(f"a line has more than {most} words")
    return ClipPlan(action, speaker.name if speaker else None, line, show.language)


def _plain(text: str) -> str:
    if _MARKUP.search(text):
        raise BadAnswer("it holds tags or brackets")
    return as_untrusted_text(text)


def _parsed(answer: str, shape: type[Answer]) -> Answer:
    """Models often put words, or a code fence, around the object."""
    try:
        return shape.model_validate(json.JSONDecoder().raw_decode(answer, answer.index("{"))[0])
    except ValidationError as error:
        raise BadAnswer(f"its {key_name(error.errors()[0]['loc'])} is missing, too long or of the wrong type") from None
    except (ValueError, RecursionError):
        raise BadAnswer("its answer is not a JSON object") from None


def _text(key: str) -> dict[str, Any]:
    return {"type": "string", "maxLength": MOST_CHARACTERS[key]}


def _object(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
