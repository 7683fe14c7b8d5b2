"""Which of a show's scenes is rerun next.

A scene that has aired rests until half of the others have aired after it. The next one is drawn at random from those
that have rested, so there is no cycle to recognise. Every step takes the same time however many scenes there are.
"""

from collections import OrderedDict
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from random import Random

from streamd.core.clips import Clip
from streamd.core.values.entry import MOST_LIKES

NEW_WEIGHT = PINNED_WEIGHT = 3
MOST_VOTES_WEIGHT = 4
"""A scene has a weight of 1. Being new or pinned adds to that, and so does each vote but the sender's own."""
MOST_LIKES_WEIGHT = MOST_LIKES.bit_length()
"""The first like adds 1, and each doubling adds 1 more, so that a crowd's favourite does not take over."""
NEW_PART = 0.2
"""The newest fifth of the scenes count as new."""


@dataclass(eq=False, slots=True)
class Scene:
    id: str
    number: int
    """Rises with each scene that joins its rotation."""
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


class Rotation:
    def __init__(self, pinned: Container[str], likes: Mapping[str, int], random: Random) -> None:
        self.scene_count = 0
        self.seconds = 0.0
        self._pinned = pinned
        self._likes = likes
        self._random = random
        self._added = 0
        self._resting: OrderedDict[Scene, None] = OrderedDict()
        self._rested = _Bag()
        self._next: Scene | None = None

    def begin(self, first: Clip) -> Scene:
        self._added += 1
        self.scene_count += 1
        self._rested.add(scene := Scene(first.scene, self._added))
        return scene

    def end(self, scene: Scene) -> None:
        self.take_out(scene)
        self.scene_count -= 1
        self.seconds = self.seconds if self.scene_count else 0

    def rest(self, scene: Scene, airtime: float) -> None:
        self.take_out(scene)
        self._resting[scene], scene.last_aired = None, airtime

    def take_out(self, scene: Scene) -> None:
        self._resting.pop(scene, None)
        self._rested.discard(scene)
        if self._next is scene:
            self._next = None

    def put_back(self, scene: Scene) -> None:
        self._rested.add(scene)

    def next(self) -> Scene | None:
        """The same scene until it airs, so that it can be read ahead."""
        if not self._next:
            others = len(self._resting) + len(self._rested.scenes) - 1
            while self._resting and 2 * (len(self._resting) - 1) >= others:
                self._rested.add(self._resting.popitem(last=False)[0])
            self._next = self._draw() if self._rested.scenes else None
        return self._next

    def _draw(self) -> Scene:
        heaviest = 1 + NEW_WEIGHT + PINNED_WEIGHT + MOST_VOTES_WEIGHT + (MOST_LIKES_WEIGHT if self._likes else 0)
        while True:
            scene = self._random.choice(self._rested.scenes)
            if self._random.random() * heaviest < self._weight(scene):
                return scene

    def _weight(self, scene: Scene) -> int:
        first = scene.clips[0]
        is_new = not first.filler and self._added - scene.number < NEW_PART * self.scene_count
        votes = min(max(first.votes - 1, 0), MOST_VOTES_WEIGHT)
        likes = self._likes.get(scene.id, 0).bit_length()
        return 1 + NEW_WEIGHT * is_new + PINNED_WEIGHT * (scene.id in self._pinned) + votes + likes
