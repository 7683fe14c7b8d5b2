"""The shots and spoken lines of a prompt, and how long a line takes to say."""

import re
from itertools import pairwise
from typing import NamedTuple

from streamd.h3.plan import ClipPlan
from streamd.media.subtitles import Cue
from streamd.system.plain_text import one_line

WORDS_A_SECOND = 3
"""Brisk speech. H3 cuts off a line that does not fit."""
BREATH_SECONDS = 0.5
SHOT = re.compile(r"\[Shot (\d{1,4})\](?:\s*At (\d\d):(\d\d(?:\.\d{1,3})?)(?!\.?\d))?")
_LINE = re.compile(r"<d>\s*(?:\[[^\[\]]*\])?((?:[^<]|<(?:scenetrans|cutoff)>)*)</d>")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_UNSPACED_A_WORD = 2


class Shot(NamedTuple):
    start: float
    lines: list[str]


def words_in(line: str) -> float:
    """Chinese, Japanese and Thai have no spaces to count by."""
    spaced = sum(any(map(str.isalnum, word)) for word in _UNSPACED.sub(" ", line).split())
    return spaced + len(_UNSPACED.findall(line)) / _UNSPACED_A_WORD


def most_words(seconds: float) -> int:
    return max(1, int(WORDS_A_SECOND * (seconds - BREATH_SECONDS)))


def start_of(shot: re.Match[str]) -> float | None:
    return 60 * int(shot[2]) + float(shot[3]) if shot[2] else None


def shots_of(prompt: str) -> list[Shot]:
    timed = [(shot.start(), start) for shot in SHOT.finditer(prompt) if (start := start_of(shot))]
    return [
        Shot(start, [one_line(re.sub(r"<\w+>", " ", line)) for line in _LINE.findall(prompt, place, end)])
        for (place, start), (end, _) in pairwise([(0, 0.0), *timed, (len(prompt), 0.0)])
    ]


def subtitles_for(plan: ClipPlan, seconds: float) -> tuple[Cue, ...]:
    """H3 does not say when a line is spoken. So it shows for its whole shot, or its share of that by its words."""
    if not plan.prompt:
        return (Cue(0, round(seconds, 3), one_line(plan.line), plan.speaker),) if plan.line else ()
    cues, shots = [], [shot for shot in shots_of(plan.prompt) if shot.start < seconds]
    for (start, lines), (end, _) in pairwise([*sorted(shots), Shot(seconds, [])]):
        weights = [(line, words_in(line) or 1) for line in lines if line]
        pace = (end - start) / (sum(weight for _, weight in weights) or 1)
        for line, weight in weights:
            cues.append(Cue(round(start, 3), round(start := start + weight * pace, 3), line))
    return tuple(cues)
