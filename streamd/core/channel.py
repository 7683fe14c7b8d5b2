"""All the decisions, behind one class. The daemon drives it on the real clock, and `streamd plan` on a simulated one.

Commands change state and emit the events that store it. Queries change nothing, and what they return is read-only.
Both raise `Refused` for a request that cannot be carried out. Those for the air and the shows are here, and the rest
are under `library`, `jobs`, `prompts`, `review` and `players`.
"""

from collections.abc import Callable, Sequence
from random import Random

from streamd.core.air.opening import OpeningProgress
from streamd.core.air.slot import IsLoaded, Slot, Upcoming
from streamd.core.clips import AirKind, Clip, Prompt
from streamd.core.events import Emit, GopCommitted
from streamd.core.jobs.job import Decisions
from streamd.core.jobs.presets import affords_slow_preset
from streamd.core.jobs.spec import GeneratorSpec
from streamd.core.outlook.coming import Making, NextFresh
from streamd.core.outlook.verdict import Verdict
from streamd.core.parts import CoreParts
from streamd.core.policy import CurrentPolicy
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.saved import SavedState
from streamd.core.shows.source import NoShows, ShowSource
from streamd.system.reports import Fault


class ChannelCore:
    def __init__(
        self,
        specs: Sequence[GeneratorSpec],
        policy: CurrentPolicy,
        *,
        fps: int,
        prepare_workers: int,
        next_ambient: Callable[[], Prompt],
        random: Random,
        emit: Emit,
        disk_problem: Callable[[], Fault | None] = lambda: None,
        shows: ShowSource | None = None,
    ) -> None:
        shows = shows or NoShows()
        parts = CoreParts(specs, policy, fps, prepare_workers, next_ambient, random, emit, disk_problem, shows)
        self.jobs = parts.jobs_interface
        self.prompts = parts.prompts_interface
        self.library = parts.library_interface
        self.review = parts.review
        self.players = parts.players_interface
        self.reporters = parts.reporters
        self._parts = parts
        self._assessor = parts.assessor
        self._buffer = parts.buffer
        self._coming = parts.coming
        self._director = parts.director
        self._dispatcher = parts.dispatcher
        self._emit = emit
        self._latency = parts.latency
        self._opening = parts.opening
        self._pacer = parts.pacer
        self._prompts = parts.prompts
        self._schedule = parts.schedule
        self._scheduler = parts.scheduler
        self._takedowns = parts.takedowns
        self._target = parts.target

    def restore(self, saved: SavedState) -> None:
        self._parts.restore(saved)

    def learn_share_again(self) -> None:
        self._assessor.expected_share.forget()

    # Air: commands

    def next_slot(self, is_loaded: IsLoaded) -> Slot:
        """Choose the next GOP, from those that are in memory."""
        schedule = self._schedule
        if schedule.has_shows and self._director.is_between_scenes and schedule.change(self._may_air(is_loaded)):
            self._pacer.begin_show()
            self._target.forget_dip()
        self._assessor.plan_pacing(self._parts.last_decided)
        slot = self._director.next(self._may_air(is_loaded))
        self._assessor.measure(slot)
        return slot

    def cut_slot(self, frames: int, is_loaded: IsLoaded, *, must: bool = False) -> bool:
        """End the slot on air after so many frames, if something should not wait for its GOP. Returns whether so."""
        if not (must or self._director.wants_cut(frames, self._may_air(is_loaded))):
            return False
        self._assessor.measure_cut(self.on_air, frames)
        self._director.cut_short(frames)
        return True

    def _may_air(self, is_loaded: IsLoaded) -> IsLoaded:
        if self._takedowns.is_rechecking:
            return lambda clip, gop: is_loaded(clip, gop) and self._takedowns.allows(clip)
        return is_loaded

    def slot_committed(self, slot: Slot, air_time: float, date: float) -> None:
        """The slot has gone to the outputs, and airs at that monotonic time and Unix date."""
        if prompt_id := slot.first_frame_of:
            self._latency.first_frame_due(prompt_id, air_time)
        self._emit(GopCommitted(slot, slot.frames / self._director.fps, date))

    def review_alarms(self, now: float) -> None:
        """Call it once for each slot."""
        self._assessor.review(now)

    def hold_slate(self, held: bool) -> None:
        self._director.hold_slate(held)

    def skip(self, clip_id: str | None = None) -> Clip:
        """Leave the clip on air, and return it. `clip_id` keeps a late request from skipping the clip after it."""
        if not (clip := self.on_air.clip):
            raise Refused(RefusalReason.CONFLICT, "the slate is on air, so there is no clip to skip")
        if clip_id not in (None, clip.id):
            raise Refused(RefusalReason.CONFLICT, "that clip is no longer on air")
        self._prompts.clip_lost(clip, "the operator skipped its clip")
        self._director.skip()
        return clip

    def set_block_list(self, is_blocked: Callable[[str], bool], digest: str = "") -> None:
        self._parts.blocks.set_block_list(is_blocked, digest)
        self._takedowns.begin_recheck()

    def texts_to_recheck(self) -> list[str]:
        return self._takedowns.texts_to_recheck()

    def recheck_library(self) -> bool:
        """Apply the last change of the bans or the block list to some more prompts and clips. True if any are left."""
        return self._takedowns.go_on_rechecking()

    # Air: queries

    @property
    def on_air(self) -> Slot:
        return self._director.on_air

    @property
    def lead_seconds(self) -> float:
        return self._buffer.lead_seconds

    @property
    def target_seconds(self) -> float:
        return self._target.seconds

    def spare_seconds(self) -> float:
        """How long preparing a clip may take at no risk. It is 0 while lead is short, or the workers are busy."""
        return self._pacer.spare_seconds if affords_slow_preset(self._scheduler) else 0

    @property
    def underruns(self) -> int:
        return self._director.underruns

    def aired_seconds(self, kind: AirKind) -> float:
        return self._director.aired.frames[kind] / self._director.fps

    def upcoming(self) -> list[Upcoming]:
        """The places that are worth reading ahead."""
        return [
            Upcoming(cursor.clip, cursor.next_gop, self._buffer.readable_gops(cursor))
            for cursor in (*self._director.upcoming(), *self._schedule.upcoming())
        ]

    def next_fresh(self, now: float) -> NextFresh:
        return self._coming.next_fresh(now)

    @property
    def opening(self) -> OpeningProgress | None:
        return self._opening.progress

    @property
    def has_been_fresh(self) -> bool:
        """Whether a fresh clip has aired in this run."""
        return self._director.has_been_fresh

    def making(self, now: float) -> list[Making]:
        return self._coming.making(now)

    def verdict(self, now: float) -> Verdict:
        return self._assessor.verdict(now)

    # Deciding

    def decide_jobs(self, now: float) -> Decisions:
        """Call it after every change, and at least once a second."""
        self.follow_timetable(now)
        return self._dispatcher.decide(now, self._target.seconds)

    # Shows

    def follow_timetable(self, now: float) -> None:
        """`decide_jobs` does this too. Call it before the first slot, so that a start airs the right show."""
        self._parts.follow_timetable(now)

    def choose_show(self, show: str | None) -> None:
        """None hands back to the timetable."""
        self._schedule.choose(show)

    @property
    def show_on_air(self) -> str | None:
        return self._schedule.on_air

    @property
    def show_due(self) -> str | None:
        return self._schedule.due

    @property
    def next_show(self) -> tuple[str | None, float] | None:
        """With the seconds until it is due, which are 0 for one that is waiting to take over."""
        return (self.show_due, 0) if self.show_due != self.show_on_air else self._schedule.coming
