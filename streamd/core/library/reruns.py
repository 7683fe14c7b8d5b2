"""The scenes that can be rerun, each in the rotation of its show."""

from bisect import insort
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from operator import attrgetter
from random import Random

from streamd.core.clips import Clip
from streamd.core.library.rotation import Rotation, Scene


class Reruns:
    def __init__(self, random: Random, shows: Collection[str] = ()) -> None:
        """Clips of any other show join those of the channel's own programme."""
        self.scenes: dict[str, Scene] = {}
        self.pinned: set[str] = set()
        """A scene may be pinned while it is still fresh, so not all of these are in `scenes`."""
        self.likes: dict[str, int] = {}
        """By scene, for those that have any."""
        self.clip_count = 0
        self.size_bytes = 0
        self.suspended: set[Scene] = set()
        self._rotations = {show: Rotation(self.pinned, self.likes, random) for show in (None, *shows)}
        self._random = random
        self.on_air = self._rotations[None]

    @property
    def seconds(self) -> float:
        return sum(rotation.seconds for rotation in self._rotations.values())

    def clips(self) -> Iterator[Clip]:
        """Oldest first."""
        return chain.from_iterable(map(attrgetter("clips"), self.scenes.values()))

    def rotation(self, show: str | None) -> Rotation:
        return self._rotations.get(show) or self._rotations[None]

    def add_show(self, show: str) -> None:
        self._rotations[show] = Rotation(self.pinned, self.likes, self._random)

    def select(self, show: str | None) -> None:
        self.on_air = self.rotation(show)

    def add(self, clip: Clip) -> None:
        if not (scene := self.scenes.get(clip.scene)):
            scene = self.scenes[clip.scene] = self.rotation(clip.show).begin(clip)
        insort(scene.clips, clip, key=attrgetter("running_order"))
        self._count(clip, 1)

    def remove(self, clip: Clip) -> None:
        scene = self.scenes.get(clip.scene)
        if not (scene and (kept := next((kept for kept in scene.clips if kept.id == clip.id), None))):
            return
        scene.clips.remove(kept)
        self._count(kept, -1)
        if not scene.clips:
            del self.scenes[scene.id]
            self.rotation(kept.show).end(scene)
            self.suspended.discard(scene)

    def set_likes(self, scene_id: str, likes: int) -> None:
        if likes:
            self.likes[scene_id] = likes
        else:
            self.likes.pop(scene_id, None)

    def mark_aired(self, scene_id: str, airtime: float = float("-inf")) -> None:
        if (scene := self.scenes.get(scene_id)) and scene not in self.suspended:
            self._rotation_of(scene).rest(scene, airtime)

    def suspend(self, scene_id: str) -> None:
        """Leave a scene out until `resume`, because one of its clips cannot be read."""
        if scene := self.scenes.get(scene_id):
            self._rotation_of(scene).take_out(scene)
            self.suspended.add(scene)

    def resume(self, scenes: Iterable[Scene]) -> None:
        for scene in self.suspended.intersection(scenes):
            self.suspended.remove(scene)
            self._rotation_of(scene).put_back(scene)

    def next(self) -> Scene | None:
        """Of the show on air."""
        return self.on_air.next()

    def _rotation_of(self, scene: Scene) -> Rotation:
        return self.rotation(scene.clips[0].show)

    def _count(self, clip: Clip, sign: int) -> None:
        self.clip_count += sign
        self.size_bytes += sign * (clip.size_bytes + clip.copy_bytes)
        self.rotation(clip.show).seconds += sign * clip.seconds
