"""Pacing: below real time, hold the target as a reserve and spread fresh scenes among planned reruns.

Footage above the target airs at once. The reserve is spent only when a scene is due, and scenes fall due at
DUE_PART of the expected share. So in normal running the reserve stays whole, and after a fault it drains slowly.
"""

import math
from collections.abc import Callable, Collection, Container, Sequence
from itertools import groupby
from typing import NamedTuple

from streamd.core.air.idling import Idling
from streamd.core.air.opening import Opening
from streamd.core.clips import AirKind
from streamd.core.library.buffer import Buffer
from streamd.core.values.entry import Cursor
from streamd.core.values.slot import Slot

DUE_PART = 0.8
JUST_AIRED_SECONDS = 30.0
"""Fresh footage is not held back for a rerun that aired less than this long ago."""
HEADROOM_SCENES = 3
"""Generation goes this far past the target, so that a generator does not rest while a rerun plays to its end."""


class Choice(NamedTuple):
    cursor: Cursor
    before_reruns: bool
    """If not, it airs only in place of the slate."""


class Pacer:
    def __init__(
        self,
        buffer: Buffer,
        opening: Opening,
        idling: Idling,
        target_seconds: Callable[[], float],
        awaited_clips: Callable[[], Container[str]],
        file_generators: Collection[str],
    ) -> None:
        """`awaited_clips` gives those that a further link will follow. Clips of `file_generators` never wait."""
        self.share: float | None = None
        """None while the channel is not paced."""
        self.waits_for_money = False
        """Only the budget keeps fresh footage short, so every rerun is planned."""
        self._buffer = buffer
        self._opening = opening
        self._idling = idling
        self._target_seconds = target_seconds
        self._awaited_clips = awaited_clips
        self._file_generators = file_generators
        self._longest_scene = 0.0
        self._for_sizes = 0.0
        self._owed = 0.0
        """Fresh seconds. A scene is due at 0."""
        self._scene_on_air: str | None = None

    @property
    def is_idle(self) -> bool:
        return self._idling.active

    @property
    def is_due(self) -> bool:
        """Whether a rerun that started now would be an underrun, unless it `waits_for_money`."""
        return not self._idling.active and (self.share is None or self._owed >= 0)

    @property
    def spending_rate(self) -> float:
        """Seconds of lead that air each second while nothing new comes."""
        if self._idling.active or self._opening.pending:
            return 0
        return 1 if self.share is None else DUE_PART * self.share

    @property
    def spare_seconds(self) -> float:
        """How long the lead would last with nothing new, until only half of the target is left."""
        if self._opening.pending:
            return 0
        spare = max(0, self._buffer.lead_seconds - self._target_seconds() / 2)
        return spare / (self.spending_rate or 1)

    def is_within_scene(self, cursor: Cursor) -> bool:
        """Whether that clip goes on from the ambient one that aired last."""
        return cursor.clip.scene == self._scene_on_air and not cursor.next_gop

    def follow(self, share: float | None, longest_scene_seconds: float) -> None:
        self.share, self._longest_scene = share, longest_scene_seconds

    def allow_for_sizes(self, seconds: float) -> None:
        """Lead that is wanted above the target, to be spent on a larger size."""
        self._for_sizes = seconds

    def begin_show(self) -> None:
        """It opens with a fresh scene, if it has one."""
        self._owed = max(self._owed, 0)

    def set_waiting_for_money(self, waiting: bool) -> None:
        self.waits_for_money = waiting

    def wanted_seconds(self, airing_meanwhile: float) -> float:
        """How much lead and work in flight there should be, given what could air while a job runs."""
        wanted = self._target_seconds() + self._for_sizes
        if not self._idling.active:
            wanted += airing_meanwhile + (0 if self.share is None else HEADROOM_SCENES * self._longest_scene)
        return max(wanted, self._opening.needed_seconds)

    def next_ambient(self, airtime: float) -> Choice | None:
        ambient = self._buffer.fresh.readable_ambient()
        if self.share is None and not self._idling.active:
            return next((Choice(cursor, True) for cursor in ambient), None)
        awaited, unfinished = self._awaited_clips(), None
        for scene, group in groupby(ambient, lambda cursor: cursor.clip.scene):
            first, *_ = cursors = list(group)
            if first.next_gop or scene == self._scene_on_air or first.clip.generator in self._file_generators:
                return Choice(first, True)
            if cursors[-1].clip.id not in awaited:
                file = self._buffer.fresh.first_readable_from(self._file_generators)
                return Choice(file, True) if file else Choice(first, self._may_start(cursors, airtime))
            unfinished = unfinished or Choice(first, False)
        return unfinished

    def wait_for(
        self, cursor: Cursor | None, ahead: float, airtime: float, arrival: tuple[float, float] | None
    ) -> float:
        """The seconds until that ambient scene may start, or else the one that is to arrive.

        So many seconds of fresh footage are `ahead` of it. An `arrival` is a time and a length, and can make it spare.
        """
        arrives_in, arriving = arrival or (math.inf, 0)
        ready_in = 0 if cursor else arrives_in
        is_free = cursor and (cursor.next_gop or cursor.clip.generator in self._file_generators)
        if not (rate := self.spending_rate) or self.share is None or is_free:
            return ready_in
        scene = self._buffer.fresh.of_scene(cursor.clip.scene) if cursor else ()
        short = self._target_seconds() + sum(each.seconds_left for each in scene) + ahead - self._buffer.lead_seconds
        if short <= 0 or self._lacks_a_rerun(airtime + max(ahead, ready_in)):
            return ready_in
        due = ahead + max(0, ahead * (1 - rate) - self._owed) / rate
        return min(due, arrives_in) if cursor and arriving >= short else max(due, ready_in)

    def seconds_until_spent(self, supply: float) -> float:
        """How long the reserve lasts at a supply under `spending_rate`. What is over the target airs at once."""
        rate, fresh, lead = self.spending_rate, self._buffer.fresh, self._buffer.lead_seconds
        scene = self._longest_scene
        begun = sum(cursor.seconds_left for cursor in fresh.of_scene(self._scene_on_air or ""))
        begun += sum(cursor.seconds_left for cursor in fresh.readable_requested())
        spare = max(0, (lead - begun - self._target_seconds()) // scene * scene)
        paced = lead - begun - spare
        if paced <= 0.01:
            return lead
        # The last scene starts once all those before it are earned, and then airs whole.
        credit = scene * (1 - rate) if spare else begun * (1 - rate) - self._owed
        return begun + spare + max(0, paced - min(scene, paced) + credit) / (rate - supply) + min(scene, paced)

    def record(self, slot: Slot, seconds: float, *, underrun: bool) -> None:
        clip, fresh = slot.clip, slot.kind is AirKind.FRESH
        if fresh and clip and not clip.prompt_id:
            if clip.scene != self._scene_on_air:
                self._owed = max(self._owed, 0)  # A scene that airs early does not put off the ones after the next.
            self._scene_on_air = clip.scene
        elif slot.kind is AirKind.RERUN:
            self._scene_on_air = None
        if self.share is None or underrun or self._idling.active:
            self._owed = 0  # What could not air is not made up for later, and a viewer who arrives need not wait.
        elif not slot.is_forced and (clip or self._owed < 0):
            # Requested clips earn credit, so that with a full prompt queue a failed job does not spend the reserve.
            most_credit = max(self._target_seconds(), HEADROOM_SCENES * self._longest_scene)
            self._owed = max(self._owed + (self.spending_rate - fresh) * seconds, -most_credit)
            if self.waits_for_money:
                self._owed = min(self._owed, self._longest_scene)

    def _may_start(self, scene: Sequence[Cursor], airtime: float) -> bool:
        if self._idling.active:
            return False
        is_spare = self._buffer.lead_seconds - sum(cursor.seconds_left for cursor in scene) >= self._target_seconds()
        return is_spare or self.is_due or self._lacks_a_rerun(airtime)

    def _lacks_a_rerun(self, airtime: float) -> bool:
        rerun = self._buffer.reruns.next()
        return not rerun or airtime - rerun.last_aired < JUST_AIRED_SECONDS
