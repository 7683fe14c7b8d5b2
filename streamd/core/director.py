"""What to air next, one GOP at a time: a fresh clip, else a rerun, else the slate."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from streamd.core.buffer import Buffer, Cursor
from streamd.core.clips import Clip, Kind
from streamd.core.events import ClipAdvanced, Emit, FreshResumed, Underrun

IsLoaded = Callable[[Clip, int], bool]


@dataclass(frozen=True)
class Slot:
    """One GOP's place on air. `continues` is false at a seam."""

    kind: Kind
    clip: Clip | None
    gop: int
    frames: int
    continues: bool


class Director:
    def __init__(self, buffer: Buffer, fps: int, emit: Emit) -> None:
        self.on_air = Slot(Kind.SLATE, None, 0, fps, continues=True)
        self.underruns = 0
        self.aired_frames: Counter[Kind] = Counter(dict.fromkeys(Kind, 0))
        self._buffer = buffer
        self._fps = fps
        self._emit = emit
        self._playing: Cursor | None = None
        self._dry_frames = 0

    def next(self, is_loaded: IsLoaded) -> Slot:
        """Commit the next GOP. Only one that `is_loaded` is chosen, so a slow disk cannot make playout late."""
        for kind, cursor in self._candidates():
            if is_loaded(cursor.clip, cursor.next_gop):
                slot = self._advance(kind, cursor)
                break
        else:
            self._playing = None
            slot = Slot(Kind.SLATE, None, 0, self._fps, continues=self.on_air.kind is Kind.SLATE)
        self._account(slot)
        return slot

    def upcoming(self) -> Iterator[Cursor]:
        """The places that are worth reading ahead: the candidates, and those that the clip on air ends into."""
        yield from (cursor for _, cursor in self._candidates())
        yield from self._buffer.fresh[1:2]
        if self._playing and self._playing.clip in self._buffer and not self._buffer.reruns:
            yield Cursor(self._playing.clip)

    def _candidates(self) -> Iterator[tuple[Kind, Cursor]]:
        """Best first."""
        # A rerun plays to its end: giving way at once would flash a second of it between two late clips.
        playing = self._playing
        if self.on_air.kind is Kind.RERUN and playing and not playing.finished and playing.clip in self._buffer:
            yield Kind.RERUN, playing
        if self._buffer.fresh:
            yield Kind.FRESH, self._buffer.fresh[0]
        if rerun := next(iter(self._buffer.reruns.values()), None):
            yield Kind.RERUN, Cursor(rerun)

    def _advance(self, kind: Kind, cursor: Cursor) -> Slot:
        clip, gop = cursor.clip, cursor.next_gop
        slot = Slot(kind, clip, gop, len(clip.gops[gop]), continues=cursor is self._playing)
        self._playing = cursor
        cursor.next_gop += 1
        self._emit(ClipAdvanced(clip, kind, cursor.next_gop))
        if kind is Kind.RERUN:
            self._buffer.mark_aired(clip)
        elif cursor.finished:
            self._buffer.retire(cursor)
        return slot

    def _account(self, slot: Slot) -> None:
        was_fresh, is_fresh = self.on_air.kind is Kind.FRESH, slot.kind is Kind.FRESH
        if was_fresh and not is_fresh:
            self.underruns += 1
            self._dry_frames = 0
            self._emit(Underrun(slot.kind))
        elif is_fresh and not was_fresh and self.underruns:
            self._emit(FreshResumed(self._dry_frames / self._fps))
        if not is_fresh:
            self._dry_frames += slot.frames
        self.aired_frames[slot.kind] += slot.frames
        self.on_air = slot
