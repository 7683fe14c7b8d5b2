"""Sets an idea into H3's prompt format. H3 silently ignores what is malformed, and obeys what looks like a field."""

import re
import unicodedata
from dataclasses import dataclass

from streamd.system.plain_text import one_line

_FIELD_NAME = re.compile(r"integrated_+multimodal_+description|overall_+soundscape|non_+diegetic_+music", re.IGNORECASE)
_FIRST_FRAME_LINE = (  # H3's fixed control line, word for word.
    "For the target video, at 0.00 seconds into the target video, <Picture 1> (from [Shot 1]) is fully referenced."
)
_BRACKETS = str.maketrans("<>[]", "()()")


def as_plain_text(text: str) -> str:
    """One line that can hold no field, shot mark or control tag."""
    line = one_line(unicodedata.normalize("NFKC", text), keep="").translate(_BRACKETS)
    return _FIELD_NAME.sub(lambda name: name[0].replace("_", " "), line)


def has_speech(*texts: str) -> bool:
    """Whether any holds H3's tag for a spoken line."""
    return any("<d>" in text for text in texts)


@dataclass(frozen=True)
class Style:
    """The operator's part of every prompt. A clip knows only its own text, so it is restated each time."""

    picture: str
    soundscape: str
    music: str

    def script(self, idea: str, *, from_first_frame: bool = False) -> str:
        description = as_plain_text(idea)
        if description[-1:].isalnum():
            description += "."
        fields = {
            "integrated_multimodal_description": f"[Shot 1] {self.picture} {description}",
            "overall_soundscape": self.soundscape or "N/A",
            "non_diegetic_music": self.music or "N/A",
        }
        lines = [f"{name}: {' '.join(value.split())}" for name, value in fields.items()]
        return "\n\n".join([_FIRST_FRAME_LINE, *lines] if from_first_frame else lines)
