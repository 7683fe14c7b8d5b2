"""Writes H3's prompt for a clip of a show. A clip knows only its own text, so style and looks are always restated."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from streamd.h3.plan import Character, ClipPlan, Reference, characters_in, find_character
from streamd.h3.prompt_format import FIELDS, Style, as_plain_text

REFERENCE_FIELDS = ("subject_definitions", "summary", "retention_analysis", "detailed_description", *FIELDS[1:])
MOST_PICTURES = 9

_UNDERSCORED_FIELD = re.compile(r"subject_+definitions|retention_+analysis|detailed_+description", re.IGNORECASE)
_SUMMARY_FIELD = re.compile(r"(summary)\s*:", re.IGNORECASE)
SPEAKER_MARK = re.compile(r"\(\s*S\d+(?:\s*,\s*S\d+)*\s*\)", re.IGNORECASE)
# fal reads these labels even without their brackets.
_LABEL = re.compile(r"(picture|image|audio|video|subject)(?:[\s_]*\d)+", re.IGNORECASE)


@dataclass(frozen=True)
class Script:
    text: str
    references: tuple[Reference, ...] = ()
    """In the order of their labels, the pictures first."""


def as_untrusted_text(text: str) -> str:
    """One line that can hold no field, tag, speaker's mark or reference, in either of H3's formats."""
    line, before = as_plain_text(text), None
    while line != before:  # Taking one mark out could join the halves of another.
        before, line = line, _LABEL.sub(r"\1", SPEAKER_MARK.sub(" ", line))
        line = _SUMMARY_FIELD.sub(r"\1,", _UNDERSCORED_FIELD.sub(lambda name: name[0].replace("_", " "), line))
    return " ".join(line.split())


def write_script(plan: ClipPlan, style: Style, cast: Sequence[Character], *, references: bool = False) -> Script:
    """With `references`, those in the clip who have a picture are sent along, in ref2va's format."""
    if plan.prompt and plan.by_operator:
        return Script(plan.prompt)
    present, speaker = characters_in(plan, cast), find_character(plan.speaker, cast)
    plan = _cleaned(plan)
    pictured = [each for each in present if each.picture][: MOST_PICTURES if references else 0]
    labels = {each.name: f"<Subject {number}>" for number, each in enumerate(pictured, 1)}
    voice = speaker.voice_sample if speaker and plan.line and speaker.name in labels else None
    looks = [_sentence(f"{_called(each, labels)} is {each.look}") for each in present]
    # A later shot in the action would take the line away from the start of the clip, which it needs all of.
    first_shot, mark, later_shots = plan.action.removeprefix("[Shot 1]").partition("[Shot 2]")
    speech = _speech(plan, speaker, labels, has_sample=voice is not None)
    shots = " ".join([*looks, _sentence(first_shot), speech, _sentence(mark + later_shots)])
    sound = " ".join(filter(None, map(_sentence, (style.soundscape, plan.sound)))) or "N/A"
    if not pictured:
        return Script(_in_fields(FIELDS, [f"[Shot 1] {_sentence(style.picture)} {shots}", sound, style.music or "N/A"]))
    opening = _reference_fields(pictured, labels, _sentence(first_shot), has_sample=voice is not None)
    values = [*opening, f"{_sentence(style.picture)}\n[Shot 1] {shots}", sound, style.music or "N/A"]
    files = (*(each.picture for each in pictured), voice)
    return Script(_in_fields(REFERENCE_FIELDS, values, "\n"), tuple(filter(None, files)))


def _cleaned(plan: ClipPlan) -> ClipPlan:
    clean = (lambda text: " ".join(text.split())) if plan.by_operator else as_untrusted_text
    action, line, sound, language = map(clean, (plan.action, plan.line, plan.sound, plan.language))
    return replace(plan, action=action, line=line, sound=sound, language=language)


def _speech(plan: ClipPlan, speaker: Character | None, labels: dict[str, str], *, has_sample: bool) -> str:
    """Saying that the line ends keeps a voice from babbling on until the clip does."""
    if not plan.line:
        return ""
    line = f"<d>[{plan.language}] {plan.line}</d>"
    if not speaker:
        return f"A narrator (S1) says in an off-screen voiceover: {line} Everyone's lips remain closed."
    voice = "in the voice of <Audio 1>" if has_sample else speaker.voice and f"whose voice is {speaker.voice}"
    who = f"{labels.get(speaker.name, speaker.name)} (S1)" + (f", {voice.rstrip('.')}," if voice else "")
    return f"{who} says: {line} Then {speaker.name}'s mouth closes, and nobody else speaks."


def _reference_fields(
    pictured: Sequence[Character], labels: dict[str, str], action: str, *, has_sample: bool
) -> list[str]:
    subjects = [
        _sentence(f"{labels[each.name]} is {each.name} in <Picture {number}>, {each.look}")
        for number, each in enumerate(pictured, 1)
    ]
    kept = [
        f"{label} (appears in [Shot 1]): fully_preserved - the face, build and clothes stay the same."
        for label in labels.values()
    ]
    summary = f"The video shows {' and '.join(labels.values())}. {action}"
    if not has_sample:
        return ["\n".join(subjects), f"[reference generation] {summary}", "\n".join(kept)]
    return [
        "\n".join([*subjects, "<Audio 1> is the voice-timbre reference for <Subject 1> (S1)."]),
        f"[reference generation + audio reference] {summary} <Subject 1> speaks in the voice of <Audio 1>.",
        "\n".join([*kept, "<Audio 1>: reference - only its timbre is used."]),
    ]


def _called(character: Character, labels: dict[str, str]) -> str:
    return f"{labels[character.name]}, {character.name}," if character.name in labels else character.name


def _sentence(text: str) -> str:
    text = " ".join(text.split())
    return f"{text}." if text[-1:].isalnum() and text != "N/A" else text


def _in_fields(names: Sequence[str], values: Sequence[str], after_colon: str = " ") -> str:
    tidy = (re.sub(" +", " ", value).strip() for value in values)
    return "\n\n".join(f"{name}:{after_colon}{value}" for name, value in zip(names, tidy, strict=True))
