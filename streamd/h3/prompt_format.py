"""Sets an idea into H3's prompt format. H3 silently ignores what is malformed, and obeys what looks like a field."""

import re
import unicodedata
from dataclasses import dataclass

from streamd.system.plain_text import JOINERS, one_line

FIELDS = ("integrated_multimodal_description", "overall_soundscape", "non_diegetic_music")
"""A script is a prompt that has all three, in this order."""
MAX_SCRIPT_CHARACTERS = 7000
"""The limit that H3's authors give."""
MAX_TITLE_CHARACTERS = 300
REFERENCE_OPENINGS = ("For the target video, at ", "How the reference pictures align ", "subject_definitions:")
"""How a prompt begins if it is sent along with pictures."""

_FIELD_NAME = re.compile(r"integrated_+multimodal_+description|overall_+soundscape|non_+diegetic_+music", re.IGNORECASE)
_FIELD_LABEL = re.compile(f"({'|'.join(FIELDS)}):")
_FIRST_FRAME_LINE = (  # H3's fixed control line, word for word.
    "For the target video, at 0.00 seconds into the target video, <Picture 1> (from [Shot 1]) is fully referenced."
)
_BRACKETS = str.maketrans("<>[]", "()()")
# They spell nothing there, and could hide a field's name.
_JOINERS_IN_ASCII = re.compile(f"(?<=[ -~])[{JOINERS}]+(?=[ -~])")
_SPEECH = re.compile(r"<d>\s*(?:\[[^\[\]]*\])?\s*([^<]*?)</d>")
_LINE_OR_SHOT = re.compile(r"</?d>|\[Shot \d+\]")
_MARKUP = re.compile(r"\[Shot \d+\](?:\s*At [\d:.]+,?)?|\(S\d+(?:, ?S\d+)*\)|<[^<>]*>", re.IGNORECASE)


def as_plain_text(text: str) -> str:
    """One line that can hold no field, shot mark or control tag."""
    line = _JOINERS_IN_ASCII.sub("", one_line(unicodedata.normalize("NFKC", text)).translate(_BRACKETS))
    return _FIELD_NAME.sub(lambda name: name[0].replace("_", " "), line)


def has_speech(*texts: str) -> bool:
    """Whether any holds H3's tag for a spoken line."""
    return any("<d>" in text for text in texts)


def has_markup(text: str) -> bool:
    """Whether it holds a spoken line or a shot's mark."""
    return bool(_LINE_OR_SHOT.search(text))


def is_script(text: str) -> bool:
    """Whether it is a whole prompt in H3's format."""
    if not text.startswith(FIELDS[0]):
        return False
    parts = _FIELD_LABEL.split(text)
    return not parts[0] and tuple(parts[1::2]) == FIELDS and bool(parts[2].strip())


def description_of(script: str) -> str:
    """Without H3's fields and marks, as people and other models read it."""
    description = parts[2] if len(parts := _FIELD_LABEL.split(script)) > 2 else script
    return one_line(_MARKUP.sub(" ", _SPEECH.sub("\u201c\\1\u201d", description)))


def title_of(script: str) -> str:
    """What viewers are shown of a script: the start of its description."""
    title = description_of(script)
    if len(title) <= MAX_TITLE_CHARACTERS:
        return title
    start = title[:MAX_TITLE_CHARACTERS]
    sentences = start[: max(start.rfind(". "), start.rfind("\N{IDEOGRAPHIC FULL STOP}")) + 1]
    if len(sentences) > MAX_TITLE_CHARACTERS // 2:
        return sentences
    return start[:-1].rsplit(" ", 1)[0] + "\N{HORIZONTAL ELLIPSIS}"


@dataclass(frozen=True)
class Style:
    """The operator's part of every prompt. A clip knows only its own text, so it is restated each time."""

    picture: str
    soundscape: str
    music: str

    def script(self, idea: str, *, from_first_frame: bool = False, as_written: bool = False) -> str:
        """`as_written` is for a script of the operator's own. Nobody else's text may be passed with it."""
        script = idea if as_written else self._set_into_fields(as_plain_text(idea))
        return f"{_FIRST_FRAME_LINE}\n\n{script}" if from_first_frame else script

    def around(self, entry: str) -> str:
        """An entry of the operator's ambient list as a whole script, with its markup."""
        return entry if is_script(entry) else self._set_into_fields(entry.removeprefix("[Shot 1]").strip())

    def _set_into_fields(self, description: str) -> str:
        if description[-1:].isalnum():
            description += "."
        values = (f"[Shot 1] {self.picture} {description}", self.soundscape or "N/A", self.music or "N/A")
        return "\n\n".join(f"{name}: {' '.join(value.split())}" for name, value in zip(FIELDS, values, strict=True))
