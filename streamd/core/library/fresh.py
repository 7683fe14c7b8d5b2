"""The clips that have not aired to their end, in the order in which they would.

Requested clips pass the ambient ones, and the clips of a scene stay together. Each show has its own queue, and only
that of the show on air counts as lead. Every change takes the same time however many clips there are.
"""

import math
from bisect import insort
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from operator import truediv

from streamd.core.clips import Clip
from streamd.core.values.entry import Cursor, Entry


@dataclass(eq=False)
class _Queue:
    scenes: OrderedDict[str, list[Entry]] = field(default_factory=OrderedDict)
    # In frames for each frame rate, so that rounding cannot add up.
    readable_frames: Counter[int] = field(default_factory=Counter)
    unreadable_frames: Counter[int] = field(default_factory=Counter)
    readable_seconds: float = 0.0


class FreshClips:
    def __init__(self, shows: Collection[str] = ()) -> None:
        """Clips of any other show join those of the channel's own programme."""
        self.readable_seconds = 0.0
        """Of the requested clips, and of the show on air."""
        self.unreadable_seconds = 0.0
        self._cursors: dict[str, Entry] = {}
        self._requested = _Queue()
        self._shows = {show: _Queue() for show in (None, *shows)}
        self._unfinished = {show: _Queue() for show in (None, *shows)}
        self._ambient = self._shows[None]
        self._set_aside: set[str] = set()
        self._queue_of: dict[str, _Queue] = {}
        """By scene."""
        self._arrivals: defaultdict[str, OrderedDict[Entry, int]] = defaultdict(OrderedDict)
        """For each generator, its clips for the channel's own programme, with their numbers in the order of arrival."""
        self._numbers = count()
        self._unreadable: set[str] = set()

    def __len__(self) -> int:
        return len(self._cursors)

    def __contains__(self, cursor: Cursor) -> bool:
        return self._cursors.get(cursor.clip.id) is cursor

    def __iter__(self) -> Iterator[Entry]:
        """All of them, those of the show on air first."""
        return _cursors_in(*self._queues())

    def get(self, clip_id: str) -> Entry | None:
        return self._cursors.get(clip_id)

    def of_scene(self, scene: str) -> Sequence[Entry]:
        return queue.scenes[scene] if (queue := self._queue_of.get(scene)) else ()

    def to_air(self) -> Iterator[Entry]:
        """Without those of other shows, and of unfinished scenes."""
        return _cursors_in(self._requested, self._ambient)

    def readable(self) -> Iterator[Entry]:
        return self._only_readable(self.to_air())

    def readable_requested(self) -> Iterator[Entry]:
        return self._only_readable(chain.from_iterable(self._requested.scenes.values()))

    def readable_ambient(self) -> Iterator[Entry]:
        return self._only_readable(chain.from_iterable(self._ambient.scenes.values()))

    def first_readable_from(self, generators: Container[str]) -> Entry | None:
        """The ambient clip of those generators that has waited longest."""
        if self._ambient is not self._shows[None]:
            return None
        queues = (queue for name, queue in self._arrivals.items() if name in generators)
        firsts = {queue[cursor]: cursor for queue in queues if (cursor := next(self._only_readable(queue), None))}
        return firsts[min(firsts)] if firsts else None

    def first_of(self, show: str | None) -> Entry | None:
        """The clip that the show would open with."""
        if (requested := next(self.readable_requested(), None)) and requested.clip.show == show:
            return requested
        return next(self._only_readable(_cursors_in(self._shows[show])), None)

    def seconds_of(self, show: str | None) -> float:
        return self._shows[show].readable_seconds

    def unfinished_seconds(self, show: str | None) -> float:
        return self._unfinished[show].readable_seconds

    def select(self, show: str | None) -> None:
        self._ambient = self._shows[show]
        self._add_up()

    def add_show(self, show: str) -> None:
        self._shows[show], self._unfinished[show] = _Queue(), _Queue()

    def set_aside(self, scene: str) -> None:
        """Its clips neither air nor count as lead until `bring_in`."""
        self._set_aside.add(scene)

    def bring_in(self, scene: str) -> None:
        self._set_aside.discard(scene)
        cursors = list(self.of_scene(scene))
        unreadable = [cursor.clip.id for cursor in cursors if cursor.clip.id in self._unreadable]
        for cursor in cursors:
            self.remove(cursor)
        self._unreadable.update(unreadable)
        for cursor in cursors:
            self.add(cursor)

    def add(self, cursor: Entry) -> None:
        clip = cursor.clip
        self._cursors[clip.id] = cursor
        queue = self._queue_of.setdefault(clip.scene, self._queue_for(clip))
        insort(queue.scenes.setdefault(clip.scene, []), cursor, key=lambda each: each.clip.running_order)
        if queue is self._shows[None]:
            self._arrivals[clip.generator][cursor] = next(self._numbers)
        self._count(cursor, 1)

    def remove(self, cursor: Entry) -> None:
        clip, scenes = cursor.clip, self._queue_of[cursor.clip.scene].scenes
        self._count(cursor, -1)
        del self._cursors[clip.id]
        self._unreadable.discard(clip.id)
        self._arrivals[clip.generator].pop(cursor, None)
        scenes[clip.scene].remove(cursor)
        if not scenes[clip.scene]:
            del scenes[clip.scene], self._queue_of[clip.scene]

    def update(self, cursor: Entry, to: Cursor) -> None:
        self._count(cursor, -1)
        cursor.clip, cursor.next_gop, cursor.ready_gops = to.clip, to.next_gop, to.ready_gops
        self._count(cursor, 1)

    def move_on(self, cursor: Entry, next_gop: int) -> None:
        self._count(cursor, -1)
        cursor.next_gop = next_gop
        self._count(cursor, 1)

    def put_first(self, cursor: Entry) -> None:
        """Ahead of all of its kind."""
        self.bring_forward(cursor.clip.scene)
        scene = self._queue_of[cursor.clip.scene].scenes[cursor.clip.scene]
        scene.insert(0, scene.pop(scene.index(cursor)))

    def bring_forward(self, scene: str) -> None:
        """Put a scene that has begun ahead of the others, so that none can come between its clips."""
        self._queue_of[scene].scenes.move_to_end(scene, last=False)

    def mark_unreadable(self, clip_id: str) -> None:
        if cursor := self._cursors.get(clip_id):
            self._count(cursor, -1)
            self._unreadable.add(clip_id)
            self._count(cursor, 1)

    def mark_all_readable(self) -> None:
        for queue in self._queues():
            queue.readable_frames.update(queue.unreadable_frames)
            queue.unreadable_frames.clear()
            queue.readable_seconds = _seconds(queue.readable_frames)
        self._unreadable = set()
        self._add_up()

    def _queues(self) -> Iterable[_Queue]:
        return dict.fromkeys([self._requested, self._ambient, *self._shows.values(), *self._unfinished.values()])

    def _queue_for(self, clip: Clip) -> _Queue:
        if clip.prompt_id:
            return self._requested
        queues = self._unfinished if clip.scene in self._set_aside else self._shows
        return queues.get(clip.show, queues[None])

    def _only_readable(self, cursors: Iterable[Entry]) -> Iterator[Entry]:
        return (cursor for cursor in cursors if cursor.clip.id not in self._unreadable)

    def _count(self, cursor: Entry, sign: int) -> None:
        queue = self._queue_of[cursor.clip.scene]
        if cursor.clip.id in self._unreadable:
            queue.unreadable_frames[cursor.clip.fps] += sign * cursor.frames_ready
            self._add_up()
        else:
            queue.readable_frames[cursor.clip.fps] += sign * cursor.frames_ready
            queue.readable_seconds = _seconds(queue.readable_frames)
            self.readable_seconds = self._requested.readable_seconds + self._ambient.readable_seconds

    def _add_up(self) -> None:
        self.readable_seconds = self._requested.readable_seconds + self._ambient.readable_seconds
        self.unreadable_seconds = sum(_seconds(queue.unreadable_frames) for queue in self._queues())


def _cursors_in(*queues: _Queue) -> Iterator[Entry]:
    return chain.from_iterable(chain.from_iterable(queue.scenes.values() for queue in queues))


def _seconds(frames_by_rate: Counter[int]) -> float:
    return math.fsum(map(truediv, frames_by_rate.values(), frames_by_rate))
