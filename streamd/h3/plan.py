"""What a show asks of a clip, before it is set into H3's format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

MOST_SCENE_CLIPS = 8


@dataclass(frozen=True)
class ClipPlan:
    """Part of the state format."""

    action: str = ""
    speaker: str | None = None
    line: str = ""
    """Without a speaker, it is a voiceover."""
    language: str = "English"
    sound: str = ""
    cast: tuple[str, ...] = ()
    """Those who are in the clip though the action does not name them."""
    prompt: str = ""
    """A whole prompt, in place of all the above."""
    by_operator: bool = False
    """Only then may it hold H3's own marks."""


@dataclass(frozen=True)
class ScenePlan:
    title: str
    clips: tuple[ClipPlan, ...]


@dataclass(frozen=True)
class Reference:
    """A picture is a PNG, and a voice is a WAV."""

    kind: Literal["image", "audio"]
    data: bytes = field(repr=False)

    @property
    def suffix(self) -> str:
        return "png" if self.kind == "image" else "wav"

    @property
    def media_type(self) -> str:
        return f"{self.kind}/{self.suffix}"


@dataclass(frozen=True)
class Character:
    name: str
    look: str
    voice: str = ""
    picture: Reference | None = None
    voice_sample: Reference | None = None


def find_character(name: str | None, cast: Sequence[Character]) -> Character | None:
    return next((each for each in cast if name and each.name.casefold() == name.strip().casefold()), None)


def characters_in(plan: ClipPlan, cast: Sequence[Character]) -> list[Character]:
    """The speaker first. The operator is held to a name's capitals, so that "rose" does not bring Rose on."""
    if plan.prompt:
        return []
    listed = (find_character(name, cast) for name in (plan.speaker, *plan.cast))
    named = (each for each in cast if _names(plan.action, each.name, any_case=not plan.by_operator))
    return list({each.name: each for each in (*listed, *named) if each}.values())


def _names(text: str, name: str, *, any_case: bool) -> bool:
    # Scripts without spaces have no word boundaries, so only cased letters and digits count as the rest of a word.
    letter = "[0-9A-Za-z\u00c0-\u052f]"
    return bool(re.search(f"(?<!{letter}){re.escape(name)}(?!{letter})", text, re.IGNORECASE if any_case else 0))
