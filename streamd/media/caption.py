"""The words that are burnt into a clip's picture, for viewers who have no page around it."""

from collections.abc import Callable
from dataclasses import dataclass

from streamd.media.subtitles import Cue


@dataclass(frozen=True)
class Caption:
    notice: str = ""
    ask_line: str = ""
    title: str = ""
    author: str | None = None
    is_requested: bool = False
    subtitles: Callable[[float], tuple[Cue, ...]] | None = None
    """Gives them for the clip's length, which is known only once it is being prepared."""
