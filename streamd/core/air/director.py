"""What to air next, one GOP at a time: a requested clip, else an ambient one or a rerun, else the slate."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from streamd.core.air.airtime import Airtime
from streamd.core.air.opening import Opening
from streamd.core.air.pacer import Choice, Pacer
from streamd.core.air.unbroken import begun_scene, is_unbroken, unbroken_seconds
from streamd.core.clips import AirKind, Clip
from streamd.core.events import Emit, FreshResumed, GopCut, SlateChanged, Underrun
from streamd.core.library.table import Library
from streamd.core.policy import CurrentPolicy
from streamd.core.values.entry import Cursor, Entry
from streamd.core.values.slot import IsLoaded, Slot

WORTH_RESUMING_SECONDS = 2.0
SEAMS_FORESEEN = 32
"""Further ahead than this many clips, an estimate is too rough for the exact seam to matter."""
USUAL_WAIT_SECONDS = 120.0
"""The airtime over which the wait for the end of speech is averaged."""


class Director:
    def __init__(
        self,
        library: Library,
        pacer: Pacer,
        opening: Opening,
        fps: int,
        policy: CurrentPolicy,
        should_bridge: Callable[[], bool],
        emit: Emit,
    ) -> None:
        """`should_bridge` says that a requested clip is about to land, and a rerun may fill the time until then."""
        self.on_air = Slot(AirKind.SLATE, None, 0, fps, continues=True)
        self.slate_is_forced = False
        self.has_been_fresh = False
        self.underruns = 0
        self.aired = Airtime(fps)
        self._library = library
        self._buffer = library.buffer
        self._pacer = pacer
        self._opening = opening
        self._airtime = 0.0
        self.fps = fps
        self._policy = policy
        self._should_bridge = should_bridge
        self._emit = emit
        self._bridging = False
        """The rerun on air stands in for an ambient clip, which a requested one could not have cut at once."""
        self._playing: Cursor | None = None
        self._was_cut = False
        """Whatever comes next is a seam, even the same clip."""
        self._frames_since_seam = 0
        self._dry_frames: int | None = None
        """Since the last underrun, while it lasts."""
        self._usual_wait = 0.0
        """For the end of speech or of a show's scene, from a moment picked at random."""

    @property
    def in_underrun(self) -> bool:
        return self._dry_frames is not None

    @property
    def is_between_scenes(self) -> bool:
        """A forced slate may be in the middle of one."""
        playing = self._playing
        goes_on = playing and playing.clip in self._buffer and not self.on_air.ends_scene
        return not (self.slate_is_forced or goes_on or begun_scene(self._buffer))

    @property
    def seconds_to_scene_end(self) -> float:
        """How long the first requested clip must wait for an ambient scene or a rerun that it may not cut into."""
        is_requested = self.on_air.kind is AirKind.FRESH and self.on_air.clip and self.on_air.clip.prompt_id
        return 0 if is_requested else unbroken_seconds(self._playing, self._buffer)

    def next(self, is_loaded: IsLoaded) -> Slot:
        """Commit the next GOP. Only one that `is_loaded` is chosen, so a slow disk cannot make playout late."""
        for kind, cursor in () if self.slate_is_forced else self._candidates():
            if is_loaded(cursor.clip, cursor.next_gop):
                slot = self._advance(kind, cursor)
                break
        else:
            self._bridging = False
            self._playing, forced = None, self.slate_is_forced
            continues = self.on_air.kind is AirKind.SLATE and self.on_air.is_forced == forced
            slot = Slot(AirKind.SLATE, None, 0, self.fps, continues, forced)
        self._account(slot)
        return slot

    def wants_cut(self, frames: int, is_loaded: IsLoaded) -> bool:
        """Whether the slot on air should end after so many frames, and not at the end of its GOP."""
        slot, playing = self.on_air, self._playing
        if self.slate_is_forced:
            return not slot.is_forced
        if slot.is_forced or (slot.clip and not playing):
            return True
        requested = next(self._buffer.fresh.readable_requested(), None)
        if not (requested and is_loaded(requested.clip, requested.next_gop)):
            return False
        return not playing or self._may_cut(playing, unaired=slot.frames - frames)

    def cut_short(self, frames: int) -> None:
        """Only so many frames of the slot on air will air. Its other frames cannot be decoded without those."""
        slot, unaired = self.on_air, self.on_air.frames - frames
        if slot.clip and slot.kind is AirKind.FRESH:
            self._library.rewind(slot.clip, slot.gop, even_from_reruns=self.slate_is_forced and bool(self._playing))
        if self._dry_frames is not None and not slot.is_forced:
            self._dry_frames -= unaired
        self._pacer.record(slot, -unaired / self.fps, underrun=self.in_underrun)
        self._airtime -= unaired / self.fps
        self._frames_since_seam -= unaired
        self.aired.cut(slot.kind, unaired)
        self.on_air, self._was_cut = replace(slot, frames=frames), True
        self._emit(GopCut(unaired / self.fps))

    def force_slate(self, forced: bool) -> None:
        self.slate_is_forced = forced
        self._emit(SlateChanged(forced))

    def restore(self, slate_is_forced: bool) -> None:
        self.slate_is_forced = slate_is_forced

    def skip(self) -> None:
        """Leave the clip on air. What is left of a fresh one counts as aired."""
        playing, self._playing = self._playing, None
        if isinstance(playing, Entry) and playing in self._buffer.fresh:
            self._library.move_on(playing, len(playing.clip.gops), self._airtime)

    def leave(self, is_meant: Callable[[Clip], bool]) -> None:
        """Leave the clip on air if it is meant, and count nothing more of it as aired."""
        if self._playing and is_meant(self._playing.clip):
            self._playing = None

    def upcoming(self) -> Iterator[Cursor]:
        """The places that are worth reading ahead: the candidates, and those that the clip on air ends into."""
        yield from (cursor for _, cursor in self._candidates())
        yield from islice(self._buffer.fresh.readable(), 2)
        if following := self._following_rerun():
            yield Cursor(following)
        if self._playing and self._playing.clip in self._buffer and not self._buffer.reruns.on_air.scene_count:
            yield Cursor(self._playing.clip, ready_gops=self._playing.ready_gops)

    def next_chance_after(self, seconds: float) -> float:
        """How far from now a requested clip that is ready in `seconds` could start, if no other is ahead of it."""
        playing = self._playing
        if not playing:
            return seconds
        if seconds <= (unbroken := unbroken_seconds(playing, self._buffer)) and unbroken:
            return unbroken
        seconds += min(self._usual_wait, seconds)  # What will be on air by then is not known.
        chance = 0 if playing.clip.prompt_id else playing.seconds_left
        if (cut_after := self._policy().cut_after_seconds) is not None:
            owed = 0 if self.on_air.kind is AirKind.RERUN else cut_after - self._frames_since_seam / self.fps
            return max(seconds, min(owed, chance))
        for cursor in islice(self._buffer.fresh.readable_ambient(), SEAMS_FORESEEN if self._pacer.share is None else 0):
            if chance < seconds and cursor is not playing:
                chance += cursor.seconds_left
        return max(chance, seconds)

    def next_ambient_in(self, arrival: tuple[float, float] | None) -> tuple[Clip | None, float] | None:
        """The next ambient clip that is not on air, and the seconds until it airs.

        `arrival` is when the next clip will be ready, and its length. If that one is meant, the clip is None.
        """
        fresh, playing = self._buffer.fresh, self._playing
        cursor = next((cursor for cursor in fresh.readable_ambient() if cursor is not playing), None)
        if cursor and playing and playing.clip.scene == cursor.clip.scene:
            return cursor.clip, self._next_seam_after(0)
        if not (cursor or arrival):
            return None
        ahead = {*fresh.readable_requested(), *fresh.of_scene(playing.clip.scene if playing else "")}
        wait = self._pacer.wait_for(cursor, sum(each.seconds_left for each in ahead), self._airtime, arrival)
        return cursor.clip if cursor else None, self._next_seam_after(wait)

    def _next_seam_after(self, seconds: float) -> float:
        """How far from now an ambient clip that may air in `seconds` would start. It waits for a rerun to end."""
        requested = sum(
            each.seconds_left for each in self._buffer.fresh.readable_requested() if each is not self._playing
        )
        booked, reruns = requested + (self._playing.seconds_left if self._playing else 0), self._buffer.reruns.on_air
        booked = max(booked, requested + unbroken_seconds(self._playing, self._buffer))
        if seconds <= booked or not reruns.scene_count:
            return max(seconds, booked)
        return seconds + reruns.seconds / reruns.scene_count / 2

    def _candidates(self) -> Iterator[tuple[AirKind, Cursor]]:
        """Best first."""
        requested = next(self._buffer.fresh.readable_requested(), None)
        playing = self._playing
        if self._bridging and not (requested or self._should_bridge()) and (due := self._due_ambient()):
            yield AirKind.FRESH, due.cursor  # The requested clip did not come.
        if playing and not playing.finished and playing.clip in self._buffer:
            if requested and self._may_cut(playing):
                yield AirKind.FRESH, requested
            # Otherwise even a rerun plays to its end: giving way at once would flash a second of it between late clips.
            yield self.on_air.kind, playing
        if begun := begun_scene(self._buffer):
            yield AirKind.FRESH, begun
        if playing and playing.finished and playing.clip.running_order and (following := self._following_rerun()):
            yield AirKind.RERUN, Cursor(following)
        if requested:
            yield AirKind.FRESH, requested
        if self._opening.pending:
            return
        if playing and playing.finished and (following := self._following_rerun()):
            yield AirKind.RERUN, Cursor(following)
        ambient, rerun = self._pacer.next_ambient(self._airtime), self._buffer.reruns.next()
        goes_first = ambient and ambient.before_reruns and not self._is_bridged(ambient)
        if ambient and goes_first:
            yield AirKind.FRESH, ambient.cursor
        if rerun:
            yield AirKind.RERUN, Cursor(rerun.clips[0])
        # An idle channel keeps its fresh clips, but airs one that will give it something to rerun.
        keeps_fresh = self._pacer.is_idle and (rerun or not self._policy().rerun_bytes)
        if ambient and not goes_first and (ambient.before_reruns or not keeps_fresh):
            yield AirKind.FRESH, ambient.cursor

    def _due_ambient(self) -> Choice | None:
        ambient = self._pacer.next_ambient(self._airtime)
        return ambient if ambient and ambient.before_reruns else None

    def _is_bridged(self, ambient: Choice) -> bool:
        if not self._should_bridge() or self._pacer.is_within_scene(ambient.cursor):
            return False
        return not ((rerun := self._buffer.reruns.next()) and is_unbroken(rerun.clips[0], self._buffer))

    def _following_rerun(self) -> Clip | None:
        """The next clip of the scene that is being rerun."""
        if not (self._playing and self.on_air.kind is AirKind.RERUN):
            return None
        scene = self._buffer.reruns.scenes.get(self._playing.clip.scene)
        return scene.after(self._playing.clip) if scene else None

    def _may_cut(self, playing: Cursor, unaired: int = 0) -> bool:
        if (cut_after := self._policy().cut_after_seconds) is None or is_unbroken(playing.clip, self._buffer):
            return False
        aired_long_enough = self._frames_since_seam - unaired >= cut_after * self.fps
        return self.on_air.kind is AirKind.RERUN or (aired_long_enough and not playing.clip.prompt_id)

    def _advance(self, kind: AirKind, cursor: Cursor) -> Slot:
        clip, gop, cut = cursor.clip, cursor.next_gop, self._playing
        frames, continues = len(clip.gops[gop]), cursor is cut and not self._was_cut
        follows_on = continues or bool(cut and cut.finished and kind is self.on_air.kind and clip.comes_after(cut.clip))
        if clip.prompt_id and isinstance(cut, Entry) and cut in self._buffer.fresh and not cut.clip.prompt_id:
            self._give_up_if_short(cut)
        self._playing, airtime = cursor, self._airtime + frames / self.fps
        if not follows_on:
            due = self._due_ambient() if kind is AirKind.RERUN and self._should_bridge() else None
            self._bridging = bool(due and self._is_bridged(due) and not is_unbroken(clip, self._buffer))
        if isinstance(cursor, Entry):
            if not (follows_on or clip.prompt_id):
                self._buffer.fresh.bring_forward(clip.scene)
            self._library.move_on(cursor, gop + 1, airtime)
            goes_on = not cursor.finished or bool(self._buffer.fresh.of_scene(clip.scene))
        else:
            cursor.next_gop += 1
            self._library.rerun(clip, cursor.next_gop, airtime)
            scene = self._buffer.reruns.scenes.get(clip.scene)
            goes_on = not cursor.finished or bool(scene and scene.after(clip))
        return Slot(kind, clip, gop, frames, continues, starts_scene=not follows_on, ends_scene=not goes_on)

    def _give_up_if_short(self, cut: Entry) -> None:
        """A cut clip resumes later, because GPU time is costly, unless what is left would be a mere flash."""
        if cut.seconds_left < WORTH_RESUMING_SECONDS:
            self._library.move_on(cut, len(cut.clip.gops), self._airtime)

    def _account(self, slot: Slot) -> None:
        seconds = slot.frames / self.fps
        if slot.clip and not (slot.kind is AirKind.FRESH and slot.clip.prompt_id and self._opening.pending):
            self._opening.open()
        if slot.clip and slot.kind is AirKind.FRESH:
            if self._dry_frames is not None:
                self._emit(FreshResumed(self._dry_frames / self.fps))
            self.has_been_fresh, self._dry_frames = not self._opening.pending, None
        elif self._pacer.is_idle:
            self._dry_frames = None
        elif self.has_been_fresh and not slot.is_forced:
            if self._dry_frames is None and self._is_unplanned(slot):
                self.underruns, self._dry_frames = self.underruns + 1, 0
                self._emit(Underrun(slot.kind))
            if self._dry_frames is not None:
                self._dry_frames += slot.frames
        self._pacer.record(slot, seconds, underrun=self.in_underrun)
        self._airtime += seconds
        if self._usual_wait or (slot.clip and (slot.clip.subtitles or slot.clip.running_order)):
            wait = unbroken_seconds(self._playing, self._buffer)
            self._usual_wait += (wait - self._usual_wait) * seconds / USUAL_WAIT_SECONDS
        self._frames_since_seam = slot.frames + (self._frames_since_seam if slot.continues else 0)
        self.aired.add(slot)
        self.on_air, self._was_cut = slot, False

    def _is_unplanned(self, slot: Slot) -> bool:
        """The slate is never planned. A paced scene that falls due during a rerun is not late until that has ended."""
        is_due = self._pacer.is_due and not self._pacer.waits_for_money
        return slot.kind is AirKind.SLATE or (is_due and slot.starts_scene and not self._bridging)
