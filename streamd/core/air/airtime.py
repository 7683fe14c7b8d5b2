"""How much of each kind has aired. The totals are counters, and so never fall."""

from collections import Counter

from streamd.core.air.slot import Slot
from streamd.core.clips import AirKind


class Airtime:
    def __init__(self, fps: int) -> None:
        self.frames: Counter[AirKind] = Counter(dict.fromkeys(AirKind, 0))
        self.added_seconds = 0.0
        """The part of the fresh airtime that slow motion added."""
        self._fps = fps
        self._overcounted: Counter[AirKind] = Counter()

    def add(self, slot: Slot) -> None:
        frames = slot.frames
        if owed := min(self._overcounted[slot.kind], frames):
            self._overcounted[slot.kind] -= owed
            frames -= owed
        self.frames[slot.kind] += frames
        if slot.clip and slot.kind is AirKind.FRESH:
            self.added_seconds += frames / self._fps * (1 - 1 / slot.clip.stretch)

    def cut(self, kind: AirKind, frames: int) -> None:
        """Frames that were counted and will not air are taken off the next of their kind."""
        self._overcounted[kind] += frames
