"""The channel's own prompts, for when nobody asks for anything."""

from collections import deque
from collections.abc import Sequence
from random import Random

from streamd.core.clips import Prompt
from streamd.h3.prompt_format import has_markup, is_script, title_of

_BATCH = 256
"""Prompts that are drawn at once. Shuffling all of a long list would hold up the event loop."""


def ambient_prompt(text: str) -> Prompt:
    """An entry of the operator's own list, which may be a whole script, or hold H3's markup."""
    return Prompt(title_of(text), description=text) if is_script(text) or has_markup(text) else Prompt(text)


class AmbientPrompts:
    """Goes through the list in shuffled rounds, so that each prompt comes once before any comes again."""

    def __init__(self, texts: Sequence[str], random: Random) -> None:
        self._random = random
        self._last: str | None = None
        self.replace(texts)

    def replace(self, texts: Sequence[str]) -> None:
        self._texts = texts
        self._undrawn: list[str] = []
        self._drawn: list[str] = []
        self.ready: deque[Prompt] = deque()
        """Drawn ahead, and expanded."""

    def add_ready(self, prompt: Prompt) -> None:
        self.ready.append(prompt)

    def next(self) -> Prompt:
        return self.ready.popleft() if self.ready else self.draw()

    def draw(self) -> Prompt:
        if not self._drawn:
            self._drawn = self._batch()
            if self._drawn[-1] == self._last:
                self._drawn.reverse()
        self._last = self._drawn.pop()
        return ambient_prompt(self._last)

    def _batch(self) -> list[str]:
        undrawn = self._undrawn = self._undrawn or list(self._texts)
        places = self._random.sample(range(len(undrawn)), min(len(undrawn), _BATCH))
        drawn = [undrawn[place] for place in places]
        for place in sorted(places, reverse=True):
            undrawn[place] = undrawn[-1]
            undrawn.pop()
        return drawn
