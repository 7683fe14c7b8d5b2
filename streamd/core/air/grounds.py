"""Which clips may not air: those that an operator has withheld, and viewers' that a ban or a blocked word covers."""

from collections.abc import Callable

from streamd.core.clips import Clip, Ground
from streamd.core.prompts.ban_list import BanList


class Grounds:
    def __init__(self, bans: BanList) -> None:
        self._bans = bans
        self._is_blocked: Callable[[str], bool] = lambda text: False
        self._scenes: set[str] = set()

    def against(self, clip: Clip) -> Ground | None:
        if clip.scene in self._scenes:
            return Ground.OPERATOR
        return self.against_viewer(clip.sender, clip.author, clip.title) if clip.from_viewer else None

    def against_viewer(self, sender: str | None, author: str | None, text: str) -> Ground | None:
        if self._bans.covering(sender, author):
            return Ground.BAN
        return Ground.WORD if self._is_blocked(text) or (author and self._is_blocked(author)) else None

    def set_withheld(self, scene: str, withheld: bool) -> None:
        """The operator's own choice. The scene need not have a clip yet."""
        (self._scenes.add if withheld else self._scenes.discard)(scene)

    def set_block_list(self, is_blocked: Callable[[str], bool]) -> None:
        self._is_blocked = is_blocked
