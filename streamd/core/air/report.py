"""The status and metrics of the buffer and of what is on air."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from streamd.core.air.air import Air
from streamd.core.clips import AirKind
from streamd.core.library.table import Library
from streamd.core.policy import CurrentPolicy
from streamd.media.size import size_as_text
from streamd.system.reports import Metric, Reporter, counter, gauge


class AirReport(Reporter):
    def __init__(self, air: Air, library: Library, policy: CurrentPolicy) -> None:
        self._library = library
        self._buffer, self._director, self._pacer, _, self._opening, self._idling = air
        self._policy = policy

    def status(self, now: float) -> dict[str, Any]:
        buffer, director, clip = self._buffer, self._director, self._director.on_air.clip
        return {
            "on_air": {
                "kind": director.on_air.kind,
                "clip": clip.id if clip else None,
                "title": clip.title if clip else None,
                "rehearsal": bool(clip and clip.rehearsal),
                "generated_size": size_as_text(clip.generated_size) if clip else None,
                "planned": director.on_air.kind is AirKind.RERUN
                and director.has_been_fresh
                and not director.in_underrun,
                "stretch": round(clip.stretch, 3) if clip else None,
                "likes": self._library.likes_of(clip),
            },
            "paced": self._pacer.share is not None,
            "opening": self._opening_status(),
            "idle": self._idle_status(),
            "stretch": {"added_seconds": round(director.aired.added_seconds, 3)},
            "slate_held": director.slate_is_forced,
            "underruns": director.underruns,
            "aired_seconds": {
                kind: round(seconds, 3) for kind, seconds in self._seconds(director.aired.frames).items()
            },
            "lead_seconds": round(buffer.lead_seconds, 3),
            "fresh": (
                {"clip": cursor.clip.id, "title": cursor.clip.title, "seconds_left": round(cursor.seconds_left, 3)}
                | {"prompt": cursor.clip.prompt_id, "scene": cursor.clip.scene}
                for cursor in list(buffer.fresh.to_air())
            ),
            "reruns": {
                "clips": buffer.reruns.clip_count,
                "scenes": len(buffer.reruns.scenes),
                "pinned": len(buffer.reruns.pinned),
                "seconds": round(buffer.reruns.seconds, 3),
                "bytes": buffer.reruns.size_bytes,
            },
        }

    def metrics(self, now: float) -> Iterator[Metric]:
        director = self._director
        yield gauge(
            "buffer_lead_seconds",
            "Fresh footage that is ready and has not aired. Running jobs do not count.",
            self._buffer.lead_seconds,
        )
        yield counter(
            "underruns",
            "Falls from fresh footage to a rerun or the slate. A held slate or a planned rerun is none.",
            director.underruns,
        )
        yield counter(
            "aired_seconds",
            "Airtime by kind: fresh, rerun or slate.",
            self._seconds(director.aired.most_frames),
            "kind",
        )
        on_air = {kind: kind is director.on_air.kind for kind in AirKind}
        yield gauge("on_air", "1 for the kind that is on air.", on_air, "kind")
        yield gauge("slate_held", "1 while an operator holds the slate on air.", director.slate_is_forced)
        yield gauge("paced", "1 while the target is held as a reserve.", self._pacer.share is not None)
        yield gauge("opening", "1 while a new channel waits for open_after_seconds of footage.", self._opening.pending)
        yield gauge("idle", "1 while nobody is watching.", self._idling.active)
        yield counter("idle_gpu_seconds_saved", "Generator time that idling saved.", self._idling.gpu_seconds_saved)
        yield counter("stretch_added_seconds", "Fresh airtime that slow motion added.", director.aired.added_seconds)
        yield gauge("rerun_seconds", "The length of all reruns together.", self._buffer.reruns.seconds)

    def problems(self) -> dict[str, str | None]:
        return {"stored clips": self._buffer.problem}

    def _opening_status(self) -> dict[str, float] | None:
        progress = self._opening.progress
        return None if progress is None else asdict(progress)

    def _idle_status(self) -> dict[str, Any] | None:
        if self._policy().idle_after_seconds is None:
            return None
        return {
            "active": self._idling.active,
            "unwatched_seconds": round(self._idling.unwatched_seconds, 1),
            "gpu_seconds_saved": round(self._idling.gpu_seconds_saved, 1),
        }

    def _seconds(self, by_kind: Mapping[AirKind, int]) -> dict[AirKind, float]:
        return {kind: frames / self._director.fps for kind, frames in by_kind.items()}
