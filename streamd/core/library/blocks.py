"""Which blocks a clip is under, by the bans, the block list, its scene and the content of its source file."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from weakref import WeakKeyDictionary

from streamd.core.events import BlockListApplied, ContentBarred, Emit
from streamd.core.library.table import Library
from streamd.core.prompts.ban_list import BanList
from streamd.core.values.entry import BlockReason, Entry, Standing

MOST_BARRED = 10_000
_OF_THE_SCENE = {BlockReason.OPERATOR, BlockReason.REPORTS}


class Blocks:
    def __init__(self, library: Library, bans: BanList, emit: Emit) -> None:
        self._library = library
        self.bans = bans
        self._emit = emit
        self._is_blocked: Callable[[str], bool] = lambda text: False
        self._list = ""
        self._has_word = WeakKeyDictionary[Entry, bool]()
        """The block list takes about a millisecond over each clip."""
        self._barred: dict[str, None] = {}
        """The contents of folders' files that were taken off air, oldest first."""

    def restore(self, barred: Iterable[str], applied_list: str | None, entries: Iterable[Entry]) -> None:
        """Stored clips need no new look at a block list that has been applied to all of them."""
        self._barred = dict.fromkeys(barred)
        for entry in (entry for entry in entries if entry.clip.from_viewer) if applied_list == self._list else ():
            self._has_word[entry] = BlockReason.WORD in entry.standing.blocks

    def set_block_list(self, is_blocked: Callable[[str], bool], digest: str) -> None:
        self._is_blocked, self._list = is_blocked, digest
        self._has_word.clear()

    def announce_list(self, *, is_applied: bool) -> None:
        self._emit(BlockListApplied(self._list if is_applied else None))

    def unchecked_texts(self, entry: Entry) -> list[str]:
        clip = entry.clip
        texts = clip.title, clip.author, *(cue.text for cue in clip.subtitles)
        return list(filter(None, texts)) if clip.from_viewer and entry not in self._has_word else []

    def bar(self, content: str | None, barred: bool) -> None:
        if content and barred and content not in self._barred:
            self._barred[content] = None
            self._emit(ContentBarred(content, True))
            if len(self._barred) > MOST_BARRED:
                del self._barred[next(iter(self._barred))]
        for each in self._bars_on(content) if not barred else ():
            del self._barred[each]
            self._emit(ContentBarred(each, False))

    def against_viewer(self, sender: str | None, author: str | None, text: str) -> BlockReason | None:
        if self.bans.covering(sender, author):
            return BlockReason.BAN
        return BlockReason.WORD if self._is_blocked(text) or (author and self._is_blocked(author)) else None

    def checked(self, entry: Entry, standing: Standing, *, quickly: bool = False) -> Standing:
        """With the blocks that the bans and the block list now call for. `quickly` leaves the block list out."""
        clip, blocks = entry.clip, set(standing.blocks) - {BlockReason.BAN}
        # A viewer's prompt that the operator has typed too keeps its sender.
        if (clip.from_viewer or clip.sender) and self.bans.covering(clip.sender, clip.author):
            blocks.add(BlockReason.BAN)
        if clip.from_viewer and not quickly:
            if entry not in self._has_word:
                self._has_word[entry] = any(map(self._is_blocked, self.unchecked_texts(entry)))
            (blocks.add if self._has_word[entry] else blocks.discard)(BlockReason.WORD)
        return standing if blocks == standing.blocks else replace(standing, blocks=frozenset(blocks))

    def on_arrival(self, entry: Entry, standing: Standing, *, quickly: bool = False) -> Standing:
        """As `checked`, and with the takedowns and the pin of its scene, and any takedown of its content."""
        for other in () if standing.hold else self._library.of_scene(entry.clip.scene):
            blocks, pinned = other.standing.blocks & _OF_THE_SCENE, other.standing.pinned
            if (blocks or pinned) and other is not entry:
                standing = replace(standing, blocks=standing.blocks | blocks, pinned=standing.pinned or pinned)
        if self._bars_on(entry.clip.content) and not standing.takedown:
            standing = replace(standing, blocks=standing.blocks | {BlockReason.OPERATOR})
        return self.checked(entry, standing, quickly=quickly)

    def _bars_on(self, content: str | None) -> set[str]:
        """Of a file that was taken before format 4, only the size is known, with which a fingerprint begins."""
        return self._barred.keys() & {content, content.partition("-")[0]} if content else set()
