"""Which show's clips are wanted first: those of the show that is due, or a reserve for the one that comes next."""

from streamd.core.air.air import Air
from streamd.core.air.pacer import DUE_PART
from streamd.core.jobs.scheduler import Demand, Scheduler
from streamd.core.jobs.supply import usual_supply

MOST_REPLACED_SECONDS = 600.0
"""Unreadable fresh footage is replaced up to this much beyond the target, so that a failing disk is not filled."""
UNTIMED_SUPPLY = 0.1
EARLY = 1 / (1 - DUE_PART) + 1
"""In times of what the next show's reserve takes to make. A paced show can spare only what it is not due."""
OPENING_SECONDS = 30.0
"""So much of that reserve is made even if the show on air runs short for it."""
URGENT = 1.5
MARGIN_SECONDS = 60.0


class Demands:
    def __init__(self, air: Air, scheduler: Scheduler) -> None:
        self._buffer, self._pacer, self._schedule = air.buffer, air.pacer, air.schedule
        self._scenes = scheduler.scenes
        self._scheduler = scheduler

    def scene_seconds(self, show: str | None) -> float:
        """The length of its longest recent scene, as generated."""
        return self._scenes.longest(show) * max(generator.times.clip_seconds for generator in self._scheduler.prompted)

    def present(self, target_seconds: float) -> Demand:
        """Of the show that is due."""
        unreplaced = max(0, self._buffer.fresh.unreadable_seconds - target_seconds - MOST_REPLACED_SECONDS)
        due = self._schedule.due
        unfinished = self._unfinished_seconds(due) if self._schedule.has_shows else 0
        return Demand(due, self._lead_of(due) + unreplaced - unfinished, self._pacer.wanted_seconds)

    def in_order(self, target_seconds: float) -> list[Demand]:
        fresh, due, present = self._buffer.fresh, self._schedule.due, self.present(target_seconds)
        if not (coming := self._schedule.coming):
            return [present]
        show, starts_in = coming
        covered = fresh.seconds_of(show) - self._unfinished_seconds(show)
        supply, opening = usual_supply(self._scheduler) or UNTIMED_SUPPLY, min(target_seconds, OPENING_SECONDS)
        if covered >= target_seconds or starts_in > EARLY * (target_seconds - covered) / supply + MARGIN_SECONDS:
            return [present]
        reserve = Demand(show, covered, lambda airing_meanwhile: target_seconds)
        if self._lead_of(due) >= target_seconds:
            return [reserve, present]
        can_wait = self._schedule.has_footage(due) or starts_in < self.scene_seconds(due) / supply
        if can_wait and covered < opening and starts_in < URGENT * (opening - covered) / supply + MARGIN_SECONDS:
            return [Demand(show, covered, lambda airing_meanwhile: opening), present, reserve]
        return [present, reserve]

    def _lead_of(self, show: str | None) -> float:
        return self._buffer.lead_seconds if show == self._schedule.on_air else self._buffer.fresh.seconds_of(show)

    def _unfinished_seconds(self, show: str | None) -> float:
        """Lead rises only as a scene's last clip is made, so the others are wanted on top of the target."""
        if (clips := self._scenes.longest(show)) == 1:
            return 0
        return max(0, self.scene_seconds(show) * (1 - 1 / clips) - self._buffer.fresh.unfinished_seconds(show))
