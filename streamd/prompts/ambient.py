"""The channel's own prompts, for when nobody asks for anything."""

from collections.abc import Sequence
from random import Random

from streamd.core.clips import Prompt


class AmbientPrompts:
    """Goes through the list in shuffled rounds, so that each prompt comes once before any comes again."""

    def __init__(self, texts: Sequence[str], random: Random) -> None:
        self._random = random
        self._last: str | None = None
        self.replace(texts)

    def replace(self, texts: Sequence[str]) -> None:
        self._texts = texts
        self._round: list[str] = []

    def next(self) -> Prompt:
        if not self._round:
            self._round = self._random.sample(self._texts, len(self._texts))
            if self._round[-1] == self._last:
                self._round.reverse()
        self._last = self._round.pop()
        return Prompt(self._last)
