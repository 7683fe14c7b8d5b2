"""The table of all clips. `Library.change` is the one place where a clip's standing changes."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from itertools import islice
from random import Random
from typing import Literal

from streamd.core.clips import AirKind, Clip
from streamd.core.events import ClipAdvanced, ClipChanged, ClipDropped, ClipLiked, ClipRewound, ClipsEvicted, Emit
from streamd.core.library.buffer import Buffer
from streamd.core.library.shelves import Shelves
from streamd.core.policy import CurrentPolicy
from streamd.core.prompts.queue import PromptQueue
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.values.entry import TRANSITIONS, BlockReason, ClipState, DiskBudget, Entry, Hold, Standing
from streamd.core.values.requested import BLOCKED_WORD, REJECTED_BY_OPERATOR, PromptState
from streamd.core.values.shows import ShowSource
from streamd.core.values.spec import GeneratorSpec

EVICTED_AT_ONCE = 250
_TO_ITS_SENDER = {BlockReason.BAN: REJECTED_BY_OPERATOR, BlockReason.WORD: BLOCKED_WORD}
"""These blocks end a clip's prompt."""
Key = Literal["scene", "prompt_id", "sender", "content"]
_KEYS: tuple[Key, ...] = ("scene", "prompt_id", "sender", "content")


class Library:
    """The buffer and the shelves are its views."""

    def __init__(
        self,
        prompts: PromptQueue,
        shows: ShowSource,
        specs: Sequence[GeneratorSpec],
        policy: CurrentPolicy,
        random: Random,
        emit: Emit,
    ) -> None:
        self.entries: dict[str, Entry] = {}
        self.buffer = Buffer(shows.names, random)
        self.shelves = Shelves(shows, specs, policy, self.of_scene, self.buffer.reruns.likes)
        self.reported: dict[str, Entry] = {}
        self.block_counts: Counter[BlockReason] = Counter()
        self.hold_counts: Counter[Hold] = Counter(dict.fromkeys(Hold, 0))
        self.evicted: Counter[DiskBudget] = Counter(dict.fromkeys(DiskBudget, 0))
        self._indexes: dict[Key, dict[str, list[Entry]]] = {key: {} for key in _KEYS}
        self._prompts = prompts
        self._emit = emit

    def get(self, clip_id: str) -> Entry | None:
        return self.entries.get(clip_id)

    def require(self, clip_id: str) -> Entry:
        if entry := self.entries.get(clip_id):
            return entry
        raise Refused(RefusalReason.NOT_FOUND, "there is no such clip; it may have left the reruns already")

    def having(self, key: Key, value: str | None) -> list[Entry]:
        """Oldest first."""
        return list(self._indexes[key].get(value or "", ()))

    def of_scene(self, scene: str) -> Sequence[Entry]:
        return self.having("scene", scene)

    def of_prompt(self, prompt_id: str) -> Entry | None:
        return next(reversed(self.having("prompt_id", prompt_id)), None)

    def unpassed(self) -> list[Entry]:
        """The pending clips, and then the rejected ones."""
        return [*self.shelves.pending.values(), *self.shelves.rejected.values()]

    def requested_prompts(self) -> list[str]:
        """The ids of those that have a clip, oldest first."""
        return list(self._indexes["prompt_id"])

    def change(
        self,
        entry: Entry,
        standing: Standing,
        *,
        clip: Clip | None = None,
        next_gop: int | None = None,
        ready_gops: int | None = None,
        restoring: bool = False,
    ) -> None:
        """Also takes in a new entry. `clip` is the same clip with more of it made, or in another file."""
        clip, before, is_new = clip or entry.clip, entry.standing, entry.clip.id not in self.entries
        if next_gop is None:
            next_gop = len(clip.gops) if entry.finished else min(entry.next_gop, len(clip.gops) - 1)
        standing, next_gop = _settled(clip, standing, next_gop, entry.plays)
        if standing.state is not before.state and standing.state not in TRANSITIONS[before.state]:
            raise Refused(RefusalReason.CONFLICT, f"the clip is {before.state}, and cannot become {standing.state}")
        ready_gops = ready_gops or entry.ready_gops if standing.state is ClipState.MAKING else None
        self._file(entry, Entry(clip, next_gop, ready_gops, standing), is_new=is_new)
        if reason := next((words for block, words in _TO_ITS_SENDER.items() if block in standing.blocks), None):
            self._prompts.end(clip.prompt_id, PromptState.REJECTED, reason)
        if standing.state is ClipState.GONE:
            if before.state not in (ClipState.AIRED, ClipState.REJECTED):
                self._prompts.clip_lost(clip, "its clip was lost")
            self._emit(ClipDropped(clip, was_off_air=before.is_off_air or standing.is_off_air))
        elif not restoring or standing != before:
            is_arrival = (is_new or before.state is ClipState.MAKING) and standing.hold is not Hold.DUD
            if is_arrival and (standing.hold or not standing.takedown):
                self._prompts.clip_ready(clip)
            self._emit(ClipChanged(entry, None if is_new else before, standing))

    def add_show(self, show: str) -> None:
        """Clips from when it was last in the settings have been the channel's own since, and go back to it."""
        own = {entry: copy(entry) for entry in self.entries.values() if entry.clip.show == show}
        for entry in own:
            self._file(entry, replace(entry, standing=Standing(blocks=frozenset([BlockReason.SHELVED]))), is_new=False)
        for view in (self.buffer.fresh, self.buffer.reruns, self.shelves):
            view.add_show(show)
        for entry, before in own.items():
            self._file(entry, before, is_new=False)

    def drop(self, clip: Clip, *, for_good: bool = False) -> None:
        """Its record and its files are deleted. `for_good` keeps it off air even if a backup brings it back."""
        blocks = frozenset([BlockReason.OPERATOR] if for_good else [])
        self.change(self.entries.get(clip.id) or Entry(clip), Standing(ClipState.GONE, blocks))

    def move_on(self, entry: Entry, next_gop: int, airtime: float) -> None:
        """A fresh clip has aired up to that GOP. At its end it becomes a rerun."""
        entry.plays = entry.plays or 1
        self.buffer.fresh.move_on(entry, next_gop)
        self._prompts.clip_advanced(entry.clip, finished=entry.finished)
        self._emit(ClipAdvanced(entry.clip, AirKind.FRESH, next_gop, entry.plays))
        if entry.finished:
            self.change(entry, entry.standing)
            self.buffer.reruns.mark_aired(entry.clip.scene, airtime)
            self.evict()

    def rerun(self, clip: Clip, next_gop: int, airtime: float) -> None:
        """A rerun has aired up to that GOP."""
        entry = self.entries[clip.id]
        entry.plays += next_gop == 1
        self._emit(ClipAdvanced(clip, AirKind.RERUN, next_gop, entry.plays))
        self.buffer.reruns.mark_aired(clip.scene, airtime)

    def rewind(self, clip: Clip, gop: int, *, even_from_reruns: bool) -> None:
        """A fresh clip was cut within that GOP. If it was the last, the clip has become a rerun already."""
        if not (entry := self.entries.get(clip.id)):
            return
        if not entry.finished:
            self.change(entry, entry.standing, next_gop=gop, restoring=True)
        elif even_from_reruns and entry.may_air and clip.id not in self.buffer.unreadable:
            self.change(entry, replace(entry.standing, state=ClipState.FRESH), next_gop=gop)
            self.buffer.fresh.put_first(entry)
        else:
            return
        self._emit(ClipRewound(clip, gop))

    def likes_of(self, clip: Clip | None) -> int | None:
        return entry.likes if clip and (entry := self.get(clip.id)) else None

    def like(self, entry: Entry, liker: bytes) -> None:
        entry.likers += liker
        self._rank(entry.clip.scene)
        self._emit(ClipLiked(entry))

    def evict(self) -> bool:
        """Delete whole scenes until the rest fit. A deep cut takes many calls. Returns whether another is needed."""
        has_more = False
        for budget in DiskBudget:
            scenes = list(islice(self.shelves.overflow(budget), EVICTED_AT_ONCE))
            if clips := [entry.clip for scene in scenes for entry in scene]:
                for clip in clips:
                    self.drop(clip)
                self.evicted[budget] += len(clips)
                self._emit(ClipsEvicted(budget, clips))
            has_more |= len(scenes) == EVICTED_AT_ONCE
        return has_more

    def _file(self, entry: Entry, new: Entry, *, is_new: bool) -> None:
        """Give the entry the values of `new`. It keeps its place in each view that it stays in."""
        clip_id, pins = entry.clip.id, self.buffer.reruns.pinned
        old_shelf, shelf = None if is_new else self.shelves.shelf_of(entry), self.shelves.shelf_of(new)
        was = AirKind.FRESH if entry in self.buffer.fresh else AirKind.RERUN if entry.clip in self.buffer else None
        will_be = None if not new.may_air else AirKind.RERUN if new.state is ClipState.AIRED else AirKind.FRESH
        if not is_new:
            self._count(entry, -1)
        if was and was is not will_be:
            self.buffer.remove(entry, keeps_airing=bool(will_be))
        if old_shelf is not None and old_shelf is not shelf:
            del old_shelf[clip_id]
        if was is will_be is AirKind.FRESH:
            self.buffer.fresh.update(entry, new)
        entry.clip, entry.next_gop, entry.ready_gops = new.clip, new.next_gop, new.ready_gops
        entry.standing = new.standing
        if will_be and was is not will_be:
            self.buffer.add(entry, will_be)
        if shelf is not None:
            shelf[clip_id] = entry
        self._count(entry, 1)
        self._index(entry, is_new=is_new)
        if entry.standing.reports:
            self.reported[clip_id] = entry
        else:
            self.reported.pop(clip_id, None)
        if entry.standing.pinned or entry.clip.scene in pins:
            is_pinned = any(each.standing.pinned for each in self.of_scene(entry.clip.scene))
            (pins.add if is_pinned else pins.discard)(entry.clip.scene)
        if entry.likers:
            self._rank(entry.clip.scene)

    def _rank(self, scene: str) -> None:
        """A scene has the likes of its best liked clip, and they choose the shelf of all its clips."""
        before = {entry: self.shelves.shelf_of(entry) for entry in self.of_scene(scene)}
        self.buffer.reruns.set_likes(scene, max((entry.likes for entry in before), default=0))
        for entry, old in before.items():
            if old is not None and (new := self.shelves.shelf_of(entry)) is not None and new is not old:
                new[entry.clip.id] = old.pop(entry.clip.id)
                old.size_bytes -= entry.budgeted_bytes
                new.size_bytes += entry.budgeted_bytes

    def _count(self, entry: Entry, sign: int) -> None:
        if (shelf := self.shelves.shelf_of(entry)) is not None:
            shelf.size_bytes += sign * entry.budgeted_bytes
        if hold := entry.standing.hold:
            self.hold_counts[hold] += sign
        for reason in entry.standing.blocks if entry.state is not ClipState.GONE else ():
            self.block_counts[reason] += sign

    def _index(self, entry: Entry, *, is_new: bool) -> None:
        if is_new == (entry.state is ClipState.GONE):
            return
        for key, index in self._indexes.items():
            if (value := getattr(entry.clip, key)) and is_new:
                index.setdefault(value, []).append(entry)
            elif entry in index.get(value, ()):
                index[value].remove(entry)
                if not index[value]:
                    del index[value]
        if is_new:
            self.entries[entry.clip.id] = entry
        else:
            del self.entries[entry.clip.id]


def _settled(clip: Clip, standing: Standing, next_gop: int, plays: int) -> tuple[Standing, int]:
    """What follows from a standing, whatever has brought it about."""
    is_unaired = standing.state in (ClipState.PENDING, ClipState.FRESH) and not plays and next_gop < len(clip.gops)
    if is_unaired and not standing.blocks.isdisjoint({BlockReason.BAN, BlockReason.WORD}):
        standing = replace(standing, state=ClipState.REJECTED, hold=Hold.WITHDRAWN)
    # A request that was stopped must not cut in later, so it can come back only as a rerun.
    if clip.filler or (clip.prompt_id and (standing.takedown or standing.state is ClipState.REJECTED)):
        next_gop = len(clip.gops)
    if standing.state is ClipState.FRESH and next_gop >= len(clip.gops):
        standing = replace(standing, state=ClipState.AIRED)
    return standing, next_gop
