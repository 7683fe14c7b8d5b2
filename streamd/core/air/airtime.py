"""How much of each kind has aired. A GOP counts as it begins, and a cut takes back the rest of it."""

from collections import Counter

from streamd.core.clips import AirKind
from streamd.core.values.slot import Slot


class Airtime:
    def __init__(self, fps: int) -> None:
        self.frames: Counter[AirKind] = Counter(dict.fromkeys(AirKind, 0))
        self.most_frames = self.frames.copy()
        """For Prometheus, which would take a counter that falls for a restart."""
        self.added_seconds = 0.0
        """The part of the fresh airtime that slow motion added."""
        self._fps = fps

    def seconds(self, kind: AirKind) -> float:
        return self.frames[kind] / self._fps

    def add(self, slot: Slot) -> None:
        self.frames[slot.kind] += slot.frames
        gained = max(0, self.frames[slot.kind] - self.most_frames[slot.kind])
        self.most_frames[slot.kind] += gained
        if slot.clip and slot.kind is AirKind.FRESH:
            self.added_seconds += gained / self._fps * (1 - 1 / slot.clip.stretch)

    def cut(self, kind: AirKind, frames: int) -> None:
        self.frames[kind] -= frames
