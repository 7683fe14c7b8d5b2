"""The clips that are ready to air: fresh ones in order, and the pool of reruns."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from streamd.core.air.reruns import Reruns
from streamd.core.clips import AirKind, Clip, SavedClip
from streamd.core.events import ClipAdded, ClipAdvanced, ClipDropped, ClipGrew, Emit, PinChanged
from streamd.core.policy import CurrentPolicy
from streamd.core.prompts.queue import PromptQueue
from streamd.core.refusals import RefusalReason, Refused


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
    def __init__(self, prompts: PromptQueue, policy: CurrentPolicy, random: Random, emit: Emit) -> None:
        self.fresh: list[Cursor] = []
        self.reruns = Reruns(random)
        self.unreadable: dict[str, str] = {}
        """The cause, for each clip whose file cannot be read for now. It keeps its place, and others pass it."""
        self._clips: dict[str, Clip] = {}
        self._lead_seconds: float | None = None
        self._withdrawn: deque[str] = deque(maxlen=64)
        """Clips that were dropped while they were still being encoded, and so will be offered again."""
        self._prompts = prompts
        self._policy = policy
        self._emit = emit

    def __contains__(self, clip: Clip) -> bool:
        return clip.id in self._clips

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

    def has_fresh_part(self, scene: str) -> bool:
        return any(cursor.clip.scene == scene for cursor in self.fresh)

    def mark_unreadable(self, clip_id: str, cause: str) -> None:
        if clip := self._clips.get(clip_id):
            self.unreadable[clip_id], self._lead_seconds = cause, None
            self.reruns.suspend(clip.scene)

    def mark_all_readable(self) -> None:
        self.unreadable, self._lead_seconds = {}, None
        self.reruns.resume(self.reruns.suspended)

    def get(self, clip_id: str) -> Clip | None:
        return self._clips.get(clip_id)

    def require(self, clip_id: str) -> Clip:
        if clip := self._clips.get(clip_id):
            return clip
        raise Refused(RefusalReason.NOT_FOUND, "there is no such clip; it may have left the reruns already")

    def add(self, clip: Clip, next_gop: int = 0, ready_gops: int | None = None) -> None:
        """Take in a clip, oldest first. Filler, and a clip that has aired to its end, go straight to the reruns.

        A clip that is not yet whole comes with `ready_gops`, and is added again whenever there is more of it.
        """
        if clip.id in self._withdrawn:
            if ready_gops is None:
                self._emit(ClipDropped(clip))
            return
        known, self._lead_seconds = clip in self, None
        self._clips[clip.id] = clip
        cursor = Cursor(clip, next_gop, ready_gops)
        if known:
            cursor = next(cursor for cursor in self.fresh if cursor.clip.id == clip.id)
            cursor.clip, cursor.ready_gops = clip, ready_gops
        elif clip.filler or cursor.finished:
            self.reruns.add(clip)
        else:
            self.fresh.insert(self._place_for(clip), cursor)
        if not known:
            self._prompts.clip_ready(clip)
        self._emit(ClipGrew(clip) if known else ClipAdded(clip))

    def restore(self, clips: Sequence[SavedClip], pinned: Iterable[str]) -> None:
        """`clips` are oldest first."""
        for scene in pinned:
            self.reruns.set_pinned(scene, True)
        for saved in clips:
            self.add(saved.clip, saved.next_gop)
        for saved in sorted(clips, key=lambda saved: saved.aired_order):
            if saved.aired_order:
                self.reruns.mark_aired(saved.clip.scene)
        self.trim_reruns()

    def _place_for(self, clip: Clip) -> int:
        """Requested clips pass the ambient ones. A chained one follows the clip it continues, if that is still here."""
        if clip.prompt_id:
            return sum(bool(cursor.clip.prompt_id) for cursor in self.fresh)
        if not clip.follows:
            return len(self.fresh)
        return next((at for at, ahead in enumerate(self.fresh, 1) if ahead.clip.id == clip.follows), len(self.fresh))

    def bring_forward(self, scene: str) -> None:
        """Put an ambient scene that has begun ahead of the others, so that none can come between its clips."""
        self.fresh.sort(
            key=lambda cursor: (not cursor.clip.prompt_id, not cursor.clip.prompt_id and cursor.clip.scene != scene)
        )

    def pin(self, clip: Clip, pinned: bool) -> None:
        """Pinned scenes count toward the rerun budget, so they may not add up to more than it."""
        scenes = self.reruns.pinned | {clip.scene}
        in_reruns = (self.reruns.scenes[scene].clips for scene in scenes if scene in self.reruns.scenes)
        clips = [*itertools.chain(*in_reruns), *(cursor.clip for cursor in self.fresh if cursor.clip.scene in scenes)]
        if pinned and sum(clip.size_bytes for clip in clips if not clip.filler) > self._policy().rerun_bytes:
            fix = "unpin some, or raise rerun_megabytes"
            raise Refused(RefusalReason.CONFLICT, f"the pinned scenes would not fit in the rerun budget; {fix}")
        self.reruns.set_pinned(clip.scene, pinned)
        self._emit(PinChanged(clip.scene, pinned))
        self.trim_reruns()

    def move_on(self, cursor: Cursor, next_gop: int, airtime: float) -> None:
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
            self.reruns.add(cursor.clip)
            self.reruns.mark_aired(cursor.clip.scene, airtime)
            if cursor.clip.id in self.unreadable:
                self.reruns.suspend(cursor.clip.scene)
            self.trim_reruns()

    def drop(self, clip: Clip) -> None:
        if self._clips.pop(clip.id, None):
            if any(cursor.clip.id == clip.id and cursor.ready_gops is not None for cursor in self.fresh):
                self._withdrawn.append(clip.id)
            self.fresh, self._lead_seconds = [cursor for cursor in self.fresh if cursor.clip.id != clip.id], None
            self.reruns.remove(clip)
            scene, was_unreadable = self.reruns.scenes.get(clip.scene), self.unreadable.pop(clip.id, None)
            if was_unreadable and scene and not any(other.id in self.unreadable for other in scene.clips):
                self.reruns.resume([scene])
            if clip.scene not in self.reruns.scenes and not self.has_fresh_part(clip.scene):
                self.reruns.set_pinned(clip.scene, False)
        self._prompts.clip_lost(clip, "its clip was lost")
        self._emit(ClipDropped(clip))

    def trim_reruns(self) -> None:
        """Evict whole scenes until the rest fit. A scene that has not aired to its end is left alone."""
        excess, evicted = self.reruns.budgeted_bytes - self._policy().rerun_bytes, list[Clip]()
        if excess <= 0:
            return
        unfinished = {cursor.clip.scene for cursor in self.fresh}
        for scene in self.reruns.eviction_order():
            if excess <= 0:
                break
            if scene.id not in unfinished:
                excess -= scene.size_bytes
                evicted += scene.clips
        for clip in evicted:
            self.drop(clip)
