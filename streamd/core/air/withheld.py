"""The scenes that are held off air, each clip with the place that it would go on from."""

from collections.abc import Iterator
from itertools import chain

from streamd.core.air.fresh import Cursor
from streamd.core.clips import Clip, Ground


class Withheld:
    def __init__(self) -> None:
        self.scenes: dict[str, list[Cursor]] = {}
        """In the order in which they were withheld."""
        self.grounds: dict[str, Ground] = {}
        """By scene."""
        self.clips: dict[str, Clip] = {}
        self.budgeted_bytes = 0

    def __iter__(self) -> Iterator[Cursor]:
        return chain.from_iterable(self.scenes.values())

    def add(self, cursor: Cursor, ground: Ground) -> None:
        clip = self.clips[cursor.clip.id] = cursor.clip
        self.scenes.setdefault(clip.scene, []).append(cursor)
        self.grounds[clip.scene] = ground
        self.budgeted_bytes += 0 if clip.filler else clip.size_bytes

    def remove(self, clip_id: str) -> None:
        clip = self.clips.pop(clip_id)
        self.budgeted_bytes -= 0 if clip.filler else clip.size_bytes
        self.scenes[clip.scene] = [cursor for cursor in self.scenes[clip.scene] if cursor.clip.id != clip_id]
        if not self.scenes[clip.scene]:
            del self.scenes[clip.scene], self.grounds[clip.scene]
