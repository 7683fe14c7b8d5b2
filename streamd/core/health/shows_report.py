"""The status and metrics of the shows."""

from collections.abc import Iterator
from typing import Any

from streamd.core.air.schedule import Schedule
from streamd.core.jobs.scenes import Scenes
from streamd.core.library.buffer import Buffer
from streamd.core.values.shows import ShowSource
from streamd.system.reports import Metric, Problem, Reporter, counter, gauge

LATE_SECONDS = 600.0


class ShowsReport(Reporter):
    def __init__(self, shows: ShowSource, schedule: Schedule, scenes: Scenes, buffer: Buffer) -> None:
        self._shows = shows
        self._schedule = schedule
        self._scenes = scenes
        self._buffer = buffer

    def status(self, now: float) -> dict[str, Any]:
        if not self._shows.names:
            return {}
        schedule, coming = self._schedule, self._schedule.coming
        return {
            "shows": {
                "on_air": schedule.on_air,
                "due": schedule.due,
                "chosen": schedule.chosen,
                "next": coming and {"show": coming[0], "in_seconds": round(coming[1])},
                "lost_clips": self._scenes.lost_clips,
                "footage": {name: self._footage(name) for name in self._shows.names},
            }
        }

    def metrics(self, now: float) -> Iterator[Metric]:
        if not self._shows.names:
            return
        on_air = {name: name == self._schedule.on_air for name in self._shows.names}
        yield gauge("show_on_air", "1 for the show that is on air.", on_air, "show")
        fresh = {name: self._buffer.fresh.seconds_of(name) for name in self._shows.names}
        yield gauge("show_fresh_seconds", "A show's whole scenes that have not aired.", fresh, "show")
        yield counter(
            "show_clips_lost", "Clips that failed for good, and left a gap in a scene.", self._scenes.lost_clips
        )

    def problems_to_alert(self, now: float) -> Iterator[Problem]:
        if self._schedule.late_since is not None and (due := self._schedule.due):
            cause = "It has no footage of its own yet, or the slate is held."
            action = "Check that its clips are being made, and look for failed jobs in the log."
            yield Problem(
                "show", f"The show {due} is due, and is not on air.", cause, action, after_seconds=LATE_SECONDS
            )

    def _footage(self, show: str) -> dict[str, float]:
        return {
            "fresh_seconds": round(self._buffer.fresh.seconds_of(show), 1),
            "rerun_seconds": round(self._buffer.reruns.rotation(show).seconds, 1),
            "scenes_being_made": len(self._scenes.open_in(show)),
        }
