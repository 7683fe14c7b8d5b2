"""The list of ambient prompts: the operator's file, or the built-in one."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from streamd.h3.lint import lint_prompt
from streamd.h3.prompt_format import FIELDS, MAX_SCRIPT_CHARACTERS, REFERENCE_OPENINGS, Style, has_markup, is_script
from streamd.h3.rules import FPS, MOST_FRAMES_ASKED
from streamd.settings.list_file import Record, not_text, read_list
from streamd.system.files import UnreadableText
from streamd.system.plain_text import one_line

MAX_CHARACTERS = 4000
"""With the channel's style, this stays under the 7,000 that H3's authors give as its limit."""
_COLUMNS = ("prompt", "prompts", "text")
_FIELD = re.compile("|".join(FIELDS))
_BULLET = re.compile(r"(?:[-*\u2022]|\d{1,6}[.)])\s+")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)",?')
_RULE = re.compile(r"[-=*_~]{3,}")
"""A line that parts two prompts."""
_STRUCTURE = re.compile(r"[-\[\]{}|:,; ]+|prompts?:|(?:\w+[,;])*prompts?(?:[,;]\w+)*", re.IGNORECASE)
"""A bracket of JSON, the rule of a Markdown table, a key of YAML or the header of a table."""
_MISSPELT_FIELD = re.compile(rf"\W*(?:{'|'.join(FIELDS).replace('_', '[- ]')})\W*:", re.IGNORECASE)
_HEADING = re.compile(
    r"\W*(?:camera|audio|sound|music|lighting|style|dialogue|negative prompt)\W*(?::|$)", re.IGNORECASE
)
_BROKEN_OFF = re.compile(r"\b(?:a|an|the|of|and|with|in|to|as|its|from|that)$")
"""Both show that a prompt has several lines."""
_ALL_FIELDS = f"an H3 prompt has {FIELDS[0]}:, {FIELDS[1]}: and {FIELDS[2]}:, once each and in that order"

BUILT_IN_PROMPTS = (
    "Morning mist lifts off a mountain lake while a heron stands in the shallows",
    "A night train crosses a stone viaduct, its windows glowing above a snowy valley",
    "Waves roll onto a black sand beach under the green light of an aurora",
    "A hot-air balloon drifts over terraced rice fields at sunrise",
    "Rain falls on a narrow street of paper lanterns and noodle stalls",
    "A red fox trots through a birch wood as the first snow comes down",
    "Wind combs the dunes of a desert while the sun sinks behind them",
    "Fireflies rise from a summer meadow beside an old wooden barn",
    "A lighthouse sweeps its beam across a stormy sea at dusk",
    "Sunbeams slant through a kelp forest as a school of silver fish turns",
    "Clouds pour over a high pass like a slow waterfall",
    "A potter's hands shape a bowl on the wheel in a sunlit workshop",
    "A small sailing boat glides between limestone islands at golden hour",
    "Steam curls from a hot spring in a canyon of red rock",
    "Cherry petals drift along a canal under a row of stone bridges",
    "The Milky Way turns above an observatory on a bare summit",
)


def read_ambient(path: Path | None) -> Sequence[str]:
    """Blocks. The prompts in a file, or the built-in ones. Each is an idea on one line, or a whole H3 script."""
    if path is None:
        return BUILT_IN_PROMPTS
    content = read_list(path, _COLUMNS)
    if isinstance(content, str):
        unit, numbered = "line", _from_lines(path, content)
    else:
        unit, numbered = "item", _from_items(path, content)
    prompts = []
    for number, prompt in numbered:
        if mistake := _mistake_in(prompt):
            raise UnreadableText(f"{path}, {unit} {number}, {mistake}")
        prompts.append(prompt)
    if not prompts:
        raise UnreadableText(f"{path} holds no prompts; write one on each line")
    return prompts


def _mistake_in(prompt: str) -> str | None:
    if prompt.startswith(REFERENCE_OPENINGS):
        return f"refers to pictures, and an ambient prompt has none; begin it at {FIELDS[0]}:"
    if _STRUCTURE.fullmatch(prompt):
        return f'is "{prompt[:40]}", which is no prompt; leave only plain lines or only JSON, or name a table .csv'
    if _MISSPELT_FIELD.match(prompt):
        return f"begins like a field of an H3 prompt; {_ALL_FIELDS}"
    limit = MAX_CHARACTERS
    if "_" in prompt and _FIELD.search(prompt.lower()):
        if not is_script(prompt):
            return f"is not a whole H3 prompt; {_ALL_FIELDS}, with a description in the first"
        limit = MAX_SCRIPT_CHARACTERS
    elif has_markup(prompt) and len(prompt) <= limit:
        findings = lint_prompt(Style("", "", "").around(prompt), MOST_FRAMES_ASKED / FPS)
        return next((f"has markup that H3 would ignore: {finding}" for finding in findings), None)
    return f"is longer than {limit} characters; shorten it" if len(prompt) > limit else None


def _from_items(path: Path, items: Sequence[str | Record]) -> Iterator[tuple[int, str]]:
    for number, item in enumerate(items, 1):
        if not isinstance(item, str):
            if not all(isinstance(item.get(name), str) for name in FIELDS):
                raise not_text(path, number, _COLUMNS)
            item = "\n\n".join(f"{name}: {item[name]}" for name in FIELDS)
        # JSON can spell a NUL or half a character, which can be neither stored nor sent.
        text = item.encode(errors="ignore").decode().replace("\0", "").strip()
        if text := text if "_" in text and _FIELD.search(text) else _tidy(text):
            yield number, text


def _from_lines(path: Path, text: str) -> Iterator[tuple[int, str]]:
    """Each prompt, with the number of its first line."""
    script: list[str] = []
    first, music, above = 0, None, ""
    for number, written in enumerate(text.splitlines(), 1):
        line = written.strip()
        if line.startswith(("#", "//")):
            continue
        if line[:1] in "-=*_~" and _RULE.fullmatch(line):
            line = ""
        opens = line.startswith(FIELDS[0])
        if script and (opens or (music and not _goes_on(path, number, music, line))):
            yield first, "\n".join(script).strip()
            script, music = [], None
        if script or opens:
            first = first if script else number
            script.append(line)
            if music is not None or FIELDS[2] in line:
                music = line.rpartition(f"{FIELDS[2]}:")[2].strip()
        elif line := _tidy(line):
            if above and (_HEADING.match(line) or (line[0].islower() and _BROKEN_OFF.search(above[-12:]))):
                raise UnreadableText(
                    f"{path}, line {number}, may be more of the prompt above it; put each prompt on one line, or give "
                    "them as a JSON list"
                )
            yield number, line if line[0].isalpha() else _bare(line)
        above = "" if script else line
    if script:
        yield first, "\n".join(script).strip()


def _goes_on(path: Path, number: int, music: str, line: str) -> bool:
    """Whether a line continues a script's last field, whose latest line is `music`."""
    if not line or music.rstrip(".").upper() == "N/A":
        return False
    if line[0].islower() and music[-1] not in ".!?":
        return True
    raise UnreadableText(
        f"{path}, line {number}, may be more of {FIELDS[2]} or a new prompt; "
        "join it to the line above, or put a blank line before it"
    )


def _tidy(text: str) -> str:
    return text if text.isprintable() else one_line(text)


def _bare(line: str) -> str:
    """Without a list's bullet or number, or the quotes that a spreadsheet puts around a cell."""
    if bullet := _BULLET.match(line):
        line = line[bullet.end() :]
    return (quoted[1].replace('""', '"').strip() or line) if (quoted := _QUOTED.fullmatch(line)) else line
