"""What to air next, one GOP at a time: a requested clip, else an ambient one, else a rerun, else the slate."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from streamd.core.air.buffer import Buffer, Cursor
from streamd.core.air.slot import IsLoaded, Slot
from streamd.core.clips import AirKind
from streamd.core.events import ClipAdvanced, Emit, FreshResumed, SlateChanged, Underrun
from streamd.core.policy import CurrentPolicy

WORTH_RESUMING_SECONDS = 2.0


class Director:
    def __init__(self, buffer: Buffer, fps: int, policy: CurrentPolicy, emit: Emit) -> None:
        self.on_air = Slot(AirKind.SLATE, None, 0, fps, continues=True)
        self.holding_slate = False
        self.has_been_fresh = False
        self.underruns = 0
        self.aired_frames: Counter[AirKind] = Counter(dict.fromkeys(AirKind, 0))
        self._buffer = buffer
        self.fps = fps
        self._policy = policy
        self._emit = emit
        self._playing: Cursor | None = None
        self._frames_since_seam = 0
        self._dry_frames: int | None = None
        """Since the last underrun, while it lasts."""

    def next(self, is_loaded: IsLoaded) -> Slot:
        """Commit the next GOP. Only one that `is_loaded` is chosen, so a slow disk cannot make playout late."""
        for kind, cursor in () if self.holding_slate else self._candidates():
            if is_loaded(cursor.clip, cursor.next_gop):
                slot = self._advance(kind, cursor)
                break
        else:
            self._playing, held = None, self.holding_slate
            continues = self.on_air.kind is AirKind.SLATE and self.on_air.held == held
            slot = Slot(AirKind.SLATE, None, 0, self.fps, continues, held)
        self._account(slot)
        return slot

    def hold_slate(self, held: bool) -> None:
        self.holding_slate = held
        self._emit(SlateChanged(held))

    def restore(self, holding_slate: bool) -> None:
        self.holding_slate = holding_slate

    def skip(self) -> None:
        """Leave the clip on air at the next GOP. What is left of a fresh one counts as aired."""
        playing, self._playing = self._playing, None
        if playing and playing in self._buffer.fresh:
            if playing.ready_gops is None:
                self._buffer.move_on(playing, len(playing.clip.gops))
            else:
                self._buffer.drop(playing.clip)  # It has no file yet, so it cannot be a rerun.

    def upcoming(self) -> Iterator[Cursor]:
        """The places that are worth reading ahead: the candidates, and those that the clip on air ends into."""
        yield from (cursor for _, cursor in self._candidates())
        yield from islice(self._buffer.readable_fresh(), 1, 2)
        if self._playing and self._playing.clip in self._buffer and not self._buffer.reruns:
            yield Cursor(self._playing.clip, ready_gops=self._playing.ready_gops)

    def opening_after(self, seconds: float) -> float:
        """How far from now a requested clip that is ready in `seconds` could start, if no other is ahead of it."""
        playing = self._playing
        if not playing:
            return seconds
        opening = 0 if playing.clip.prompt_id else playing.seconds_left
        if (cut_after := self._policy().cut_after_seconds) is not None:
            owed = 0 if self.on_air.kind is AirKind.RERUN else cut_after - self._frames_since_seam / self.fps
            return max(seconds, min(owed, opening))
        for cursor in self._buffer.fresh:
            if opening < seconds and cursor is not playing and not cursor.clip.prompt_id:
                opening += cursor.seconds_left
        return max(opening, seconds)

    def _candidates(self) -> Iterator[tuple[AirKind, Cursor]]:
        """Best first."""
        requested = ambient = None
        for cursor in self._buffer.readable_fresh():
            if not cursor.clip.prompt_id:
                ambient = cursor
                break
            requested = requested or cursor
        playing = self._playing
        if playing and not playing.finished and playing.clip in self._buffer:
            if requested and self._may_cut(playing):
                yield AirKind.FRESH, requested
            # Otherwise even a rerun plays to its end: giving way at once would flash a second of it between late clips.
            yield self.on_air.kind, playing
        yield from ((AirKind.FRESH, cursor) for cursor in (requested, ambient) if cursor)
        if rerun := self._buffer.next_rerun():
            yield AirKind.RERUN, Cursor(rerun)

    def _may_cut(self, playing: Cursor) -> bool:
        if (cut_after := self._policy().cut_after_seconds) is None:
            return False
        aired_long_enough = self._frames_since_seam >= cut_after * self.fps
        return self.on_air.kind is AirKind.RERUN or (aired_long_enough and not playing.clip.prompt_id)

    def _advance(self, kind: AirKind, cursor: Cursor) -> Slot:
        clip, gop, cut = cursor.clip, cursor.next_gop, self._playing
        slot = Slot(kind, clip, gop, len(clip.gops[gop]), continues=cursor is cut)
        if clip.prompt_id and cut and cut in self._buffer.fresh and not cut.clip.prompt_id:
            self._give_up_if_short(cut)
        self._playing = cursor
        if kind is AirKind.FRESH:
            self._buffer.move_on(cursor, gop + 1)
        else:
            cursor.next_gop += 1
            self._emit(ClipAdvanced(clip, kind, cursor.next_gop))
            self._buffer.mark_aired(clip)
        return slot

    def _give_up_if_short(self, cut: Cursor) -> None:
        """A cut clip resumes later, because GPU time is costly, unless what is left would be a mere flash."""
        if cut.seconds_left < WORTH_RESUMING_SECONDS:
            self._buffer.move_on(cut, len(cut.clip.gops))

    def _account(self, slot: Slot) -> None:
        if slot.kind is AirKind.FRESH:
            if self._dry_frames is not None:
                self._emit(FreshResumed(self._dry_frames / self.fps))
            self.has_been_fresh, self._dry_frames = True, None
        elif self.has_been_fresh and not slot.held:
            if self._dry_frames is None:
                self.underruns += 1
                self._emit(Underrun(slot.kind))
            self._dry_frames = (self._dry_frames or 0) + slot.frames
        self._frames_since_seam = slot.frames + (self._frames_since_seam if slot.continues else 0)
        self.aired_frames[slot.kind] += slot.frames
        self.on_air = slot
