"""The scenes that can be rerun, and which comes next.

A scene that has aired rests until half of the others have aired after it. The next one is drawn at random from those
that have rested, so there is no cycle to recognise. Every step takes the same time however many scenes there are.
"""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from operator import attrgetter
from random import Random

from streamd.core.clips import Clip

NEW_WEIGHT = PINNED_WEIGHT = 3
MOST_VOTES_WEIGHT = 4
"""A scene has a weight of 1. Being new or pinned adds to that, and so does each vote but the sender's own."""
NEW_PART = 0.2
"""The newest fifth of the scenes count as new."""


@dataclass(eq=False, slots=True)
class Scene:
    id: str
    number: int
    """Rises with each scene that joins the reruns."""
    clips: list[Clip] = field(default_factory=list)
    last_aired: float = float("-inf")
    """In seconds of this run's airtime."""

    def after(self, clip: Clip) -> Clip | None:
        return next((later for earlier, later in pairwise(self.clips) if earlier.id == clip.id), None)


class _Bag:
    """A set of scenes that can give a random member without a scan."""

    def __init__(self) -> None:
        self.scenes: list[Scene] = []
        self._places: dict[Scene, int] = {}

    def add(self, scene: Scene) -> None:
        self._places[scene] = len(self.scenes)
        self.scenes.append(scene)

    def discard(self, scene: Scene) -> None:
        if (place := self._places.pop(scene, None)) is not None and (last := self.scenes.pop()) is not scene:
            self.scenes[place], self._places[last] = last, place


class Reruns:
    def __init__(self, random: Random) -> None:
        self.scenes: dict[str, Scene] = {}
        self.pinned: set[str] = set()
        """A scene may be pinned while it is still fresh, so not all of these are in `scenes`."""
        self.shelved: OrderedDict[str, Clip] = OrderedDict()
        """Rehearsal clips on a real channel. They never air, but they take up the budget."""
        self.clip_count = 0
        self.seconds = 0.0
        self.size_bytes = 0
        self.budgeted_bytes = 0
        """Without filler, which has its own budget."""
        self._random = random
        self._added = 0
        self._rehearsals: OrderedDict[Scene, None] = OrderedDict()
        self._generated: OrderedDict[Scene, None] = OrderedDict()
        self._resting: OrderedDict[Scene, None] = OrderedDict()
        self._rested = _Bag()
        self.suspended: set[Scene] = set()
        self._next: Scene | None = None

    def clips(self) -> Iterator[Clip]:
        """Oldest first."""
        return chain.from_iterable(map(attrgetter("clips"), self.scenes.values()))

    def add(self, clip: Clip) -> None:
        if not (scene := self.scenes.get(clip.scene)):
            self._added += 1
            scene = self.scenes[clip.scene] = Scene(clip.scene, self._added)
            self._rested.add(scene)
            if not clip.filler:
                (self._rehearsals if clip.rehearsal else self._generated)[scene] = None
        scene.clips.append(clip)
        self._count(clip, 1)

    def remove(self, clip: Clip) -> None:
        scene = self.scenes.get(clip.scene)
        if not (scene and (held := next((held for held in scene.clips if held.id == clip.id), None))):
            return
        scene.clips.remove(held)
        self._count(held, -1)
        if not scene.clips:
            del self.scenes[scene.id]
            self._take_out_of_rotation(scene)
            self._rehearsals.pop(scene, None)
            self._generated.pop(scene, None)
            self.suspended.discard(scene)

    def shelve(self, clip: Clip) -> None:
        self.shelved[clip.id] = clip
        self._count_bytes(clip, 1)

    def unshelve(self, clip: Clip) -> None:
        if self.shelved.pop(clip.id, None):
            self._count_bytes(clip, -1)

    def set_pinned(self, scene_id: str, pinned: bool) -> None:
        (self.pinned.add if pinned else self.pinned.discard)(scene_id)

    def mark_aired(self, scene_id: str, airtime: float = float("-inf")) -> None:
        if (scene := self.scenes.get(scene_id)) and scene not in self.suspended:
            self._take_out_of_rotation(scene)
            self._resting[scene], scene.last_aired = None, airtime

    def suspend(self, scene_id: str) -> None:
        """Leave a scene out until `resume`, because one of its clips cannot be read."""
        if scene := self.scenes.get(scene_id):
            self._take_out_of_rotation(scene)
            self.suspended.add(scene)

    def resume(self, scenes: Iterable[Scene]) -> None:
        for scene in self.suspended.intersection(scenes):
            self.suspended.remove(scene)
            self._rested.add(scene)

    def next(self) -> Scene | None:
        """The same scene until it airs, so that it can be read ahead."""
        if not self._next:
            others = len(self._resting) + len(self._rested.scenes) - 1
            while self._resting and 2 * (len(self._resting) - 1) >= others:
                self._rested.add(self._resting.popitem(last=False)[0])
            self._next = self._draw() if self._rested.scenes else None
        return self._next

    def eviction_order(self) -> Iterator[Sequence[Clip]]:
        """The clips that go together: rehearsals, and then the oldest. Filler and pinned scenes are left out."""
        yield from ([clip] for clip in self.shelved.values())
        yield from (scene.clips for scene in chain(self._rehearsals, self._generated) if scene.id not in self.pinned)

    def _draw(self) -> Scene:
        heaviest = 1 + NEW_WEIGHT + PINNED_WEIGHT + MOST_VOTES_WEIGHT
        while True:
            scene = self._random.choice(self._rested.scenes)
            if self._random.random() * heaviest < self._weight(scene):
                return scene

    def _weight(self, scene: Scene) -> int:
        first = scene.clips[0]
        is_new = not first.filler and self._added - scene.number < NEW_PART * len(self.scenes)
        votes = min(max(first.votes - 1, 0), MOST_VOTES_WEIGHT)
        return 1 + NEW_WEIGHT * is_new + PINNED_WEIGHT * (scene.id in self.pinned) + votes

    def _take_out_of_rotation(self, scene: Scene) -> None:
        self._resting.pop(scene, None)
        self._rested.discard(scene)
        if self._next is scene:
            self._next = None

    def _count(self, clip: Clip, sign: int) -> None:
        self.clip_count += sign
        self.seconds = self.seconds + sign * clip.seconds if self.clip_count else 0
        self._count_bytes(clip, sign)

    def _count_bytes(self, clip: Clip, sign: int) -> None:
        self.size_bytes += sign * clip.size_bytes
        self.budgeted_bytes += 0 if clip.filler else sign * clip.size_bytes
