"""What tells viewers that a clip is machine-made: the words, and whether they are burnt into its picture."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from streamd.core.clips import Clip, Prompt
from streamd.h3.speech import subtitles_for
from streamd.media.caption import Caption
from streamd.settings.generators.common import H3Settings
from streamd.settings.generators.fal import FalSettings
from streamd.settings.generators.local import DiffusersSettings
from streamd.settings.model import Settings
from streamd.settings.workflow import Workflow

H3 = "MiniMax H3"


class Marks:
    def __init__(self, settings: Callable[[], Settings], workflows: Mapping[str, Workflow]) -> None:
        self._settings = settings
        self._of_h3 = {name for name, workflow in workflows.items() if workflow.takes_h3_format}
        for name, each in settings().named_generators.items():
            if isinstance(each, H3Settings | DiffusersSettings) or (
                isinstance(each, FalSettings) and "h3" in each.model
            ):
                self._of_h3.add(name)

    def model(self, generator: str | None = None) -> str:
        """Of that generator's clips, or of the channel. Unless the operator names one, only H3 is known for sure."""
        if (named := self._settings().channel.model) is not None:
            return named
        return H3 if generator in self._of_h3 or (generator is None and self._of_h3) else ""

    def mark(self, generator: str, *, rehearsal: bool = False) -> str:
        parts = ["Rehearsal"] if rehearsal else [self._settings().channel.notice, self.model(generator)]
        return " \N{MIDDLE DOT} ".join(filter(None, parts))

    @property
    def burns_notice(self) -> bool:
        return bool(self._settings().caption)

    def caption(
        self, generator: str, title: str = "", prompt: Prompt | None = None, *, rehearsal: bool = False
    ) -> Caption:
        settings, plan = self._settings(), prompt.own_plan if prompt else None
        caption = Caption(self.mark(generator, rehearsal=rehearsal) if settings.caption else "", settings.ask_line)
        if settings.caption is True:
            author, is_requested = (prompt.author, bool(prompt.id)) if prompt else (None, False)
            caption = replace(caption, title=title, author=author, is_requested=is_requested)
        if settings.channel.burn_subtitles and plan:
            caption = replace(caption, subtitles=partial(subtitles_for, plan))
        return caption

    def is_missing_from(self, clip: Clip) -> bool:
        """Before format 4, filler had no caption, and other clips had one only where the settings asked for it."""
        is_marked = not clip.filler and self._settings().channel.caption if clip.marked is None else clip.marked
        return self.burns_notice and not is_marked
