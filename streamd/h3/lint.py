"""Finds what H3 would ignore or cut short in a clip, since it reports neither. Each finding names its fix."""

import difflib
import re
from collections.abc import Iterator, Sequence

from streamd.h3.plan import Character, ClipPlan, find_character
from streamd.h3.prompt_format import FIELDS, MAX_SCRIPT_CHARACTERS, REFERENCE_OPENINGS, is_script
from streamd.h3.script import REFERENCE_FIELDS, SPEAKER_MARK
from streamd.h3.speech import SHOT, most_words, shots_of, start_of, words_in

_TAG = re.compile(r"<[^<>]{0,40}>|[<>]")
_ANY_SHOT = re.compile(r"\[\s*shot[^\[\]]{0,12}\]?", re.IGNORECASE)
_LANGUAGE = re.compile(r"\s*\[[^\[\]<>]+\]")
_LONE_TAGS = ("<scenetrans>", "<cutoff>")
_LINE_FORM = "<d>[English] Hello.</d>"


def lint_clip(plan: ClipPlan, cast: Sequence[Character], seconds: float) -> Iterator[tuple[str, str]]:
    """Each key of the clip that is at fault, with the fix. `seconds` is the clip's length."""
    if plan.prompt:
        yield from (("prompt", fix) for fix in lint_prompt(plan.prompt, seconds))
        return
    for key, name in [("speaker", plan.speaker), *(("cast", name) for name in plan.cast)]:
        if name and not find_character(name, cast):
            yield key, _not_in_the_cast(name, cast)
    if plan.speaker and not plan.line:
        yield "speaker", "a speaker needs a line; add one, or name the character in the action instead"
    for key, text in (("action", plan.action), ("line", plan.line), ("sound", plan.sound)):
        yield from ((key, fix) for fix in lint_words(text, may_have_shots=key == "action"))
    if not _LANGUAGE.fullmatch(f"[{plan.language}]"):
        yield "language", 'write the language with no brackets, as in "French"'
    action = f"[Shot 1] {plan.action.lstrip().removeprefix('[Shot 1]')}"
    yield from (("action", fix) for fix in _shots(action, seconds))
    yield from (("line", fix) for fix in _length([plan.line], seconds))


def lint_words(text: str, *, may_have_shots: bool = False) -> Iterator[str]:
    """For words that streamd sets into a prompt."""
    if tag := _TAG.search(text):
        fix = "put speech in a clip's line" if "d>" in tag[0] else "remove it, or write a whole prompt"
        yield f'"{tag[0]}" would be read as one of H3\'s tags; {fix}'
    if field := next((name for name in (FIELDS[0], *REFERENCE_FIELDS) if "_" in name and name in text), None):
        yield f"{field} is one of H3's fields; remove it, or write a whole prompt"
    if mark := SPEAKER_MARK.search(text):
        yield f'"{mark[0]}" marks a speaker, which streamd does itself; remove it, and use speaker'
    if not may_have_shots and _ANY_SHOT.search(text):
        yield "a shot's mark belongs in an action; remove it"


def lint_prompt(prompt: str, seconds: float) -> Iterator[str]:
    """For a whole prompt."""
    if prompt.lstrip().startswith(REFERENCE_OPENINGS):
        yield "a whole prompt is sent without pictures; write the three-field form, or use action and the cast"
    elif not (is_script(prompt.strip()) or _has_first_field_alone(prompt.strip())):
        yield f'a whole prompt has the fields {", ".join(FIELDS)}, in that order, and starts with "{FIELDS[0]}:"'
    if len(prompt) > MAX_SCRIPT_CHARACTERS:
        yield f"H3 takes {MAX_SCRIPT_CHARACTERS} characters, not {len(prompt)}; shorten it"
    yield from _tags(prompt)
    yield from _shots(prompt, seconds)
    shots = shots_of(prompt)
    for place, shot in enumerate(shots):  # A line may run on into later shots.
        if shot.lines and shot.start < seconds:
            yield from _length([line for later in shots[place:] for line in later.lines], seconds - shot.start)


def _has_first_field_alone(prompt: str) -> bool:
    return prompt.startswith(f"{FIELDS[0]}:") and not any(name in prompt for name in FIELDS[1:])


def _not_in_the_cast(name: str, cast: Sequence[Character]) -> str:
    names = [each.name for each in cast]
    if close := difflib.get_close_matches(name, names, n=1):
        return f'"{name}" is not in the cast; did you mean "{close[0]}"?'
    return f'"{name}" is not in the cast; add a [[cast]] entry' + (f", or use {', '.join(names)}" if names else "")


def _tags(prompt: str) -> Iterator[str]:
    is_open = False
    for tag in _TAG.finditer(prompt):
        if tag[0] == "<d>" and not is_open:
            is_open = True
            if not _LANGUAGE.match(prompt, tag.end()):
                yield f"a line starts with its language; write it as in {_LINE_FORM}"
        elif tag[0] == "</d>" and is_open:
            is_open = False
        elif tag[0] not in _LONE_TAGS:
            yield f'"{tag[0]}" is a broken or unknown tag; write a line as in {_LINE_FORM}'
            return
    if is_open:
        yield "a <d> has no </d>; close the line"


def _shots(text: str, seconds: float) -> Iterator[str]:
    before = 0.0
    for number, mark in enumerate(_ANY_SHOT.finditer(text), 1):
        shot = SHOT.match(text, mark.start())
        start = start_of(shot) if shot else None
        if not shot or int(shot[1]) != number:
            yield f'"{mark[0]}" should be "[Shot {number}]"; shots count up from 1'
            return
        if number == 1:
            yield from ["the first shot takes no time; remove it"] if start else []
        elif start is None:
            yield f'shot {number} needs its time; write it as in "[Shot {number}] At 00:03.000,"'
        elif start >= seconds:
            yield f"shot {number} starts at {start:g} s, and the clip ends at {seconds:.2f} s; start it sooner"
        elif start <= before:
            yield f"shot {number} starts no later than the shot before it; start it later"
        before = start or before


def _length(lines: Sequence[str], seconds: float) -> Iterator[str]:
    if (words := sum(map(words_in, lines))) > (most := most_words(seconds)):
        yield f"{words:g} words cannot be said in {seconds:.2f} s; keep to {most}, or spread them over more clips"
