"""The clips that are ready to air: fresh ones in order, and the pool of reruns."""

from collections import OrderedDict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from streamd.core.clips import AirKind, Clip, SavedClip
from streamd.core.events import ClipAdded, ClipAdvanced, ClipDropped, ClipGrew, Emit
from streamd.core.policy import CurrentPolicy
from streamd.core.prompts.queue import PromptQueue


@dataclass(eq=False)
class Cursor:
    """A place in a clip."""

    clip: Clip
    next_gop: int = 0
    ready_gops: int | None = None
    """How many GOPs exist so far, of a clip that is still being encoded."""

    @property
    def finished(self) -> bool:
        return self.next_gop >= len(self.clip.gops)

    @property
    def seconds_left(self) -> float:
        return 0 if self.finished else (self.clip.frames - self.clip.gops[self.next_gop].start) / self.clip.fps

    @property
    def seconds_ready(self) -> float:
        unready = 0 if self.ready_gops is None else Cursor(self.clip, self.ready_gops).seconds_left
        return self.seconds_left - unready


class Buffer:
    def __init__(self, prompts: PromptQueue, policy: CurrentPolicy, emit: Emit) -> None:
        self.fresh: list[Cursor] = []
        self.reruns: OrderedDict[str, Clip] = OrderedDict()
        """Least recently aired first."""
        self.unreadable: dict[str, str] = {}
        """The cause, for each clip whose file cannot be read for now. It keeps its place, and others pass it."""
        self._oldest_first: dict[str, Clip] = {}
        self._lead_seconds: float | None = None
        self._withdrawn: deque[str] = deque(maxlen=64)
        """Clips that were dropped while they were still being encoded, and so will be offered again."""
        self._prompts = prompts
        self._policy = policy
        self._emit = emit

    def __contains__(self, clip: Clip) -> bool:
        return clip.id in self._oldest_first

    @property
    def lead_seconds(self) -> float:
        if self._lead_seconds is None:
            self._lead_seconds = sum(cursor.seconds_ready for cursor in self.readable_fresh())
        return self._lead_seconds

    @property
    def unreadable_seconds(self) -> float:
        """The fresh footage that is no lead, because it cannot be read."""
        return sum(c.seconds_ready for c in self.fresh if c.clip.id in self.unreadable) if self.unreadable else 0

    @property
    def problem(self) -> str | None:
        if not self.unreadable:
            return None
        clip_id, cause = next(iter(self.unreadable.items()))
        others = f" and {len(self.unreadable) - 1} more" if len(self.unreadable) > 1 else ""
        return f"cannot read clip {clip_id}{others}: {cause}"

    def readable_fresh(self) -> Iterator[Cursor]:
        return (cursor for cursor in self.fresh if cursor.clip.id not in self.unreadable)

    def readable_gops(self, cursor: Cursor) -> int:
        return 0 if cursor.clip.id in self.unreadable else cursor.ready_gops or len(cursor.clip.gops)

    def next_rerun(self) -> Clip | None:
        return next((clip for clip in self.reruns.values() if clip.id not in self.unreadable), None)

    def mark_unreadable(self, clip_id: str, cause: str) -> None:
        if clip_id in self._oldest_first:
            self.unreadable[clip_id], self._lead_seconds = cause, None

    def mark_all_readable(self) -> None:
        self.unreadable, self._lead_seconds = {}, None

    def get(self, clip_id: str) -> Clip | None:
        return self._oldest_first.get(clip_id)

    def add(self, clip: Clip, next_gop: int = 0, ready_gops: int | None = None) -> None:
        """Take in a clip, oldest first. Filler, and a clip that has aired to its end, go straight to the reruns.

        A clip that is not yet whole comes with `ready_gops`, and is added again whenever there is more of it.
        """
        if clip.id in self._withdrawn:
            if ready_gops is None:
                self._emit(ClipDropped(clip))
            return
        known, self._lead_seconds = clip in self, None
        self._oldest_first[clip.id] = clip
        cursor = Cursor(clip, next_gop, ready_gops)
        if known:
            cursor = next(cursor for cursor in self.fresh if cursor.clip.id == clip.id)
            cursor.clip, cursor.ready_gops = clip, ready_gops
        elif clip.filler or cursor.finished:
            self.reruns[clip.id] = clip
            self.reruns.move_to_end(clip.id, last=False)
        else:
            self.fresh.insert(self._place_for(clip), cursor)
        if not known:
            self._prompts.clip_ready(clip)
        self._emit(ClipGrew(clip) if known else ClipAdded(clip))

    def restore(self, clips: Sequence[SavedClip]) -> None:
        """`clips` are oldest first."""
        for saved in clips:
            self.add(saved.clip, saved.next_gop)
        for saved in sorted(clips, key=lambda saved: saved.aired_order):
            if saved.clip.id in self.reruns:
                self.mark_aired(saved.clip)
        self.trim_reruns()

    def _place_for(self, clip: Clip) -> int:
        """Requested clips pass the ambient ones. A chained one follows the clip it continues, if that is still here."""
        if clip.prompt_id:
            return sum(bool(cursor.clip.prompt_id) for cursor in self.fresh)
        return next((at for at, ahead in enumerate(self.fresh, 1) if ahead.clip.id == clip.follows), len(self.fresh))

    def mark_aired(self, clip: Clip) -> None:
        self.reruns.move_to_end(clip.id)

    def move_on(self, cursor: Cursor, next_gop: int) -> None:
        """A fresh clip has aired up to that GOP. At its end it becomes a rerun."""
        aired = sum(map(len, cursor.clip.gops[cursor.next_gop : next_gop])) / cursor.clip.fps
        cursor.next_gop, lead = next_gop, self._lead_seconds
        # Summed afresh after each clip, so that rounding cannot add up.
        counted = cursor.ready_gops is None and not cursor.finished and cursor.clip.id not in self.unreadable
        self._lead_seconds = lead - aired if lead and counted else None
        self._prompts.clip_advanced(cursor.clip, finished=cursor.finished)
        self._emit(ClipAdvanced(cursor.clip, AirKind.FRESH, next_gop))
        if cursor.finished:
            self.fresh.remove(cursor)
            self.reruns[cursor.clip.id] = cursor.clip
            self.trim_reruns()

    def drop(self, clip: Clip) -> None:
        if self._oldest_first.pop(clip.id, None):
            if any(cursor.clip.id == clip.id and cursor.ready_gops is not None for cursor in self.fresh):
                self._withdrawn.append(clip.id)
            self.fresh, self._lead_seconds = [cursor for cursor in self.fresh if cursor.clip.id != clip.id], None
            self.reruns.pop(clip.id, None)
            self.unreadable.pop(clip.id, None)
        self._prompts.clip_lost(clip, "its clip was lost")
        self._emit(ClipDropped(clip))

    def trim_reruns(self) -> None:
        """Keep the newest clips that fit. Filler has its own budget, and a rehearsal never displaces real footage."""
        kept = [clip for clip in self._oldest_first.values() if clip.id in self.reruns and not clip.filler]
        excess = sum(clip.size_bytes for clip in kept) - self._policy().rerun_bytes
        for clip in sorted(kept, key=lambda clip: not clip.rehearsal):
            if excess <= 0:
                break
            excess -= clip.size_bytes
            self.drop(clip)
