"""The clips that may air: the fresh ones in order, and the pool of reruns. It is a view of the library."""

from collections.abc import Collection
from random import Random

from streamd.core.clips import AirKind, Clip
from streamd.core.library.fresh import FreshClips
from streamd.core.library.reruns import Reruns
from streamd.core.values.entry import Cursor, Entry


class Buffer:
    def __init__(self, shows: Collection[str], random: Random) -> None:
        self.fresh = FreshClips(shows)
        self.reruns = Reruns(random, shows)
        self.show: str | None = None
        """The one whose ambient clips and reruns may air."""
        self.unreadable: dict[str, str] = {}
        """The cause, for each clip whose file cannot be read for now. It keeps its place, and others pass it."""
        self._entries: dict[str, Entry] = {}

    def __contains__(self, clip: Clip) -> bool:
        return clip.id in self._entries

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

    def select(self, show: str | None) -> None:
        self.show = show
        self.fresh.select(show)
        self.reruns.select(show)

    def readable_gops(self, cursor: Cursor) -> int:
        return 0 if cursor.clip.id in self.unreadable else cursor.ready_gops or len(cursor.clip.gops)

    def mark_unreadable(self, clip_id: str, cause: str) -> None:
        if entry := self._entries.get(clip_id):
            self.unreadable[clip_id] = cause
            self.fresh.mark_unreadable(clip_id)
            self.reruns.suspend(entry.clip.scene)

    def mark_all_readable(self) -> None:
        self.unreadable = {}
        self.fresh.mark_all_readable()
        self.reruns.resume(self.reruns.suspended)

    def of_scene(self, scene: str) -> list[Clip]:
        aired = self.reruns.scenes[scene].clips if scene in self.reruns.scenes else []
        return [*aired, *(entry.clip for entry in self.fresh.of_scene(scene))]

    def add(self, entry: Entry, kind: AirKind) -> None:
        self._entries[entry.clip.id] = entry
        if kind is AirKind.FRESH:
            self.fresh.add(entry)
        else:
            self.reruns.add(entry.clip)
        if cause := self.unreadable.get(entry.clip.id):
            self.mark_unreadable(entry.clip.id, cause)

    def remove(self, entry: Entry, *, keeps_airing: bool) -> None:
        clip = self._entries.pop(entry.clip.id).clip
        if entry in self.fresh:
            self.fresh.remove(entry)
        self.reruns.remove(clip)
        was_unreadable = None if keeps_airing else self.unreadable.pop(clip.id, None)
        scene = self.reruns.scenes.get(clip.scene)
        if was_unreadable and scene and not any(other.id in self.unreadable for other in scene.clips):
            self.reruns.resume([scene])
