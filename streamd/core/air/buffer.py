"""The clips that are ready to air: fresh ones in order, and the pool of reruns."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import chain
from random import Random

from streamd.core.air.fresh import Cursor, FreshClips
from streamd.core.air.reruns import Reruns
from streamd.core.clips import AirKind, Clip, SavedClip
from streamd.core.events import ClipAdded, ClipAdvanced, ClipDropped, ClipGrew, Emit, PinChanged
from streamd.core.policy import CurrentPolicy
from streamd.core.prompts.queue import PromptQueue
from streamd.core.refusals import RefusalReason, Refused

EVICTED_AT_ONCE = 250


class Buffer:
    def __init__(self, prompts: PromptQueue, policy: CurrentPolicy, random: Random, emit: Emit) -> None:
        self.fresh = FreshClips()
        self.reruns = Reruns(random)
        self.unreadable: dict[str, str] = {}
        """The cause, for each clip whose file cannot be read for now. It keeps its place, and others pass it."""
        self._clips: dict[str, Clip] = {}
        self._withdrawn: deque[str] = deque(maxlen=64)
        """Clips that were dropped while they were still being encoded, and so will be offered again."""
        self._prompts = prompts
        self._policy = policy
        self._emit = emit

    def __contains__(self, clip: Clip) -> bool:
        return clip.id in self._clips

    @property
    def lead_seconds(self) -> float:
        """Fresh footage that cannot be read is no lead."""
        return self.fresh.readable_seconds

    @property
    def problem(self) -> str | None:
        if not self.unreadable:
            return None
        clip_id, cause = next(iter(self.unreadable.items()))
        others = f" and {len(self.unreadable) - 1} more" if len(self.unreadable) > 1 else ""
        return f"cannot read clip {clip_id}{others}: {cause}"

    def readable_gops(self, cursor: Cursor) -> int:
        return 0 if cursor.clip.id in self.unreadable else cursor.ready_gops or len(cursor.clip.gops)

    def mark_unreadable(self, clip_id: str, cause: str) -> None:
        if clip := self._clips.get(clip_id):
            self.unreadable[clip_id] = cause
            self.fresh.mark_unreadable(clip_id)
            self.reruns.suspend(clip.scene)

    def mark_all_readable(self) -> None:
        self.unreadable = {}
        self.fresh.mark_all_readable()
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
        elif growing := self.fresh.get(clip.id):
            self._clips[clip.id] = clip
            self.fresh.grow(growing, clip, ready_gops)
            self._emit(ClipGrew(clip))
        else:
            self._place(clip, next_gop, ready_gops)
            self._prompts.clip_ready(clip)
            self._emit(ClipAdded(clip))

    def restore(self, clips: Sequence[SavedClip], pinned: Iterable[str]) -> None:
        """`clips` are oldest first."""
        for scene in pinned:
            self.reruns.set_pinned(scene, True)
        for saved in clips:
            self._place(saved.clip, saved.next_gop, None)
        for saved in sorted(clips, key=lambda saved: saved.aired_order):
            if saved.aired_order:
                self.reruns.mark_aired(saved.clip.scene)

    def pin(self, clip: Clip, pinned: bool) -> None:
        """Pinned scenes count toward the rerun budget, so they may not add up to more than it."""
        scenes = self.reruns.pinned | {clip.scene}
        in_reruns = (self.reruns.scenes[scene].clips for scene in scenes if scene in self.reruns.scenes)
        clips = [*chain(*in_reruns), *(cursor.clip for scene in scenes for cursor in self.fresh.of_scene(scene))]
        if pinned and sum(clip.size_bytes for clip in clips if not clip.filler) > self._policy().rerun_bytes:
            fix = "unpin some, or raise rerun_megabytes"
            raise Refused(RefusalReason.CONFLICT, f"the pinned scenes would not fit in the rerun budget; {fix}")
        self.reruns.set_pinned(clip.scene, pinned)
        self._emit(PinChanged(clip.scene, pinned))
        self.trim_reruns()

    def move_on(self, cursor: Cursor, next_gop: int, airtime: float) -> None:
        """A fresh clip has aired up to that GOP. At its end it becomes a rerun."""
        self.fresh.move_on(cursor, next_gop)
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
            if cursor := self.fresh.get(clip.id):
                if cursor.ready_gops is not None:
                    self._withdrawn.append(clip.id)
                self.fresh.remove(cursor)
            self.reruns.remove(clip)
            scene, was_unreadable = self.reruns.scenes.get(clip.scene), self.unreadable.pop(clip.id, None)
            if was_unreadable and scene and not any(other.id in self.unreadable for other in scene.clips):
                self.reruns.resume([scene])
            if clip.scene not in self.reruns.scenes and not self.fresh.of_scene(clip.scene):
                self.reruns.set_pinned(clip.scene, False)
        else:
            self.reruns.unshelve(clip)
        self._prompts.clip_lost(clip, "its clip was lost")
        self._emit(ClipDropped(clip))

    def trim_reruns(self) -> bool:
        """Evict whole scenes until the rest fit. A scene that has not aired to its end is left alone.

        A deep cut of the budget takes many calls. Returns whether another is needed.
        """
        excess, evicted = self.reruns.budgeted_bytes - self._policy().rerun_bytes, list[Clip]()
        for clips in self.reruns.eviction_order() if excess > 0 else ():
            if not self.fresh.of_scene(clips[0].scene):
                excess -= sum(clip.size_bytes for clip in clips)
                evicted += clips
            if excess <= 0 or len(evicted) >= EVICTED_AT_ONCE:
                break
        for clip in evicted:
            self.drop(clip)
        return excess > 0 and bool(evicted)

    def _place(self, clip: Clip, next_gop: int, ready_gops: int | None) -> None:
        self._clips[clip.id] = clip
        if clip.filler or next_gop >= len(clip.gops):
            self.reruns.add(clip)
        else:
            self.fresh.add(Cursor(clip, next_gop, ready_gops))
