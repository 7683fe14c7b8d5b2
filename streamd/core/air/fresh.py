"""The clips that have not aired to their end, in the order in which they would.

Requested clips pass the ambient ones, and the clips of a scene stay together. Every change takes the same time however
many clips there are.
"""

import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from operator import truediv

from streamd.core.clips import Clip


@dataclass(eq=False, slots=True)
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
        return self._frames_from(self.next_gop) / self.clip.fps

    @property
    def frames_ready(self) -> int:
        return self._frames_from(self.next_gop) - (0 if self.ready_gops is None else self._frames_from(self.ready_gops))

    def _frames_from(self, gop: int) -> int:
        gops = self.clip.gops
        return self.clip.frames - gops[gop].start if gop < len(gops) else 0


class FreshClips:
    def __init__(self) -> None:
        self.readable_seconds = self.unreadable_seconds = 0.0
        self._cursors: dict[str, Cursor] = {}
        self._requested: OrderedDict[str, list[Cursor]] = OrderedDict()
        self._ambient: OrderedDict[str, list[Cursor]] = OrderedDict()
        """Both by scene."""
        self._arrivals: defaultdict[str, OrderedDict[Cursor, int]] = defaultdict(OrderedDict)
        """For each generator, its ambient clips, with their numbers in the order of arrival."""
        self._numbers = count()
        self._unreadable: set[str] = set()
        # In frames for each frame rate, so that rounding cannot add up.
        self._readable_frames: Counter[int] = Counter()
        self._unreadable_frames: Counter[int] = Counter()

    def __len__(self) -> int:
        return len(self._cursors)

    def __contains__(self, cursor: Cursor) -> bool:
        return self._cursors.get(cursor.clip.id) is cursor

    def __iter__(self) -> Iterator[Cursor]:
        return chain.from_iterable(chain(self._requested.values(), self._ambient.values()))

    def get(self, clip_id: str) -> Cursor | None:
        return self._cursors.get(clip_id)

    def of_scene(self, scene: str) -> Sequence[Cursor]:
        return self._requested.get(scene) or self._ambient.get(scene) or ()

    def readable(self) -> Iterator[Cursor]:
        return self._only_readable(self)

    def readable_requested(self) -> Iterator[Cursor]:
        return self._only_readable(chain.from_iterable(self._requested.values()))

    def readable_ambient(self) -> Iterator[Cursor]:
        return self._only_readable(chain.from_iterable(self._ambient.values()))

    def first_readable_from(self, generators: Container[str]) -> Cursor | None:
        """The ambient clip of those generators that has waited longest."""
        queues = (queue for name, queue in self._arrivals.items() if name in generators)
        firsts = {queue[cursor]: cursor for queue in queues if (cursor := next(self._only_readable(queue), None))}
        return firsts[min(firsts)] if firsts else None

    def add(self, cursor: Cursor) -> None:
        clip = cursor.clip
        self._cursors[clip.id] = cursor
        self._scenes_like(clip).setdefault(clip.scene, []).append(cursor)
        if not clip.prompt_id:
            self._arrivals[clip.generator][cursor] = next(self._numbers)
        self._count(cursor, 1)

    def remove(self, cursor: Cursor) -> None:
        clip, scenes = cursor.clip, self._scenes_like(cursor.clip)
        self._count(cursor, -1)
        del self._cursors[clip.id]
        self._unreadable.discard(clip.id)
        self._arrivals[clip.generator].pop(cursor, None)
        scenes[clip.scene].remove(cursor)
        if not scenes[clip.scene]:
            del scenes[clip.scene]

    def grow(self, cursor: Cursor, clip: Clip, ready_gops: int | None) -> None:
        self._count(cursor, -1)
        cursor.clip, cursor.ready_gops = clip, ready_gops
        self._count(cursor, 1)

    def move_on(self, cursor: Cursor, next_gop: int) -> None:
        self._count(cursor, -1)
        cursor.next_gop = next_gop
        self._count(cursor, 1)

    def put_first(self, cursor: Cursor) -> None:
        """Add a clip ahead of all of its kind."""
        self.add(cursor)
        scenes = self._scenes_like(cursor.clip)
        scenes.move_to_end(cursor.clip.scene, last=False)
        scenes[cursor.clip.scene].insert(0, scenes[cursor.clip.scene].pop())

    def bring_forward(self, scene: str) -> None:
        """Put an ambient scene that has begun ahead of the others, so that none can come between its clips."""
        self._ambient.move_to_end(scene, last=False)

    def mark_unreadable(self, clip_id: str) -> None:
        if cursor := self._cursors.get(clip_id):
            self._count(cursor, -1)
            self._unreadable.add(clip_id)
            self._count(cursor, 1)

    def mark_all_readable(self) -> None:
        self._readable_frames.update(self._unreadable_frames)
        self._unreadable, self._unreadable_frames = set(), Counter()
        self.readable_seconds, self.unreadable_seconds = _seconds(self._readable_frames), 0

    def _scenes_like(self, clip: Clip) -> OrderedDict[str, list[Cursor]]:
        return self._requested if clip.prompt_id else self._ambient

    def _only_readable(self, cursors: Iterable[Cursor]) -> Iterator[Cursor]:
        return (cursor for cursor in cursors if cursor.clip.id not in self._unreadable)

    def _count(self, cursor: Cursor, sign: int) -> None:
        if cursor.clip.id in self._unreadable:
            self._unreadable_frames[cursor.clip.fps] += sign * cursor.frames_ready
            self.unreadable_seconds = _seconds(self._unreadable_frames)
        else:
            self._readable_frames[cursor.clip.fps] += sign * cursor.frames_ready
            self.readable_seconds = _seconds(self._readable_frames)


def _seconds(frames_by_rate: Counter[int]) -> float:
    return math.fsum(map(truediv, frames_by_rate.values(), frames_by_rate))
