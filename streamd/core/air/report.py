"""The status and metrics of the buffer and of what is on air."""

from collections.abc import Iterator
from typing import Any

from streamd.core.air.buffer import Buffer
from streamd.core.air.director import Director
from streamd.core.clips import AirKind
from streamd.system.reports import Metric, Reporter, counter, gauge


class AirReport(Reporter):
    def __init__(self, buffer: Buffer, director: Director) -> None:
        self._buffer = buffer
        self._director = director

    def status(self, now: float) -> dict[str, Any]:
        buffer, director, clip = self._buffer, self._director, self._director.on_air.clip
        return {
            "on_air": {
                "kind": director.on_air.kind,
                "clip": clip.id if clip else None,
                "title": clip.title if clip else None,
                "rehearsal": bool(clip and clip.rehearsal),
            },
            "slate_held": director.holding_slate,
            "underruns": director.underruns,
            "aired_seconds": {kind: round(seconds, 3) for kind, seconds in self._aired_seconds().items()},
            "lead_seconds": round(buffer.lead_seconds, 3),
            "fresh": [
                {"clip": cursor.clip.id, "title": cursor.clip.title, "seconds_left": round(cursor.seconds_left, 3)}
                | {"prompt": cursor.clip.prompt_id}
                for cursor in buffer.fresh
            ],
            "reruns": {
                "clips": len(buffer.reruns),
                "seconds": round(sum(clip.seconds for clip in buffer.reruns.values()), 3),
                "bytes": sum(clip.size_bytes for clip in buffer.reruns.values()),
            },
        }

    def metrics(self, now: float) -> Iterator[Metric]:
        director = self._director
        yield gauge("buffer_lead_seconds", "Fresh footage that is ready and has not aired.", self._buffer.lead_seconds)
        yield counter("underruns", "Falls from fresh footage to a rerun or the slate.", director.underruns)
        yield counter("aired_seconds", "Airtime by kind.", self._aired_seconds(), "kind")
        on_air = {kind: kind is director.on_air.kind for kind in AirKind}
        yield gauge("on_air", "1 for the kind that is on air.", on_air, "kind")
        yield gauge("slate_held", "1 while an operator holds the slate on air.", director.holding_slate)

    def problems(self) -> dict[str, str | None]:
        return {"stored clips": self._buffer.problem}

    def _aired_seconds(self) -> dict[AirKind, float]:
        return {kind: frames / self._director.fps for kind, frames in self._director.aired_frames.items()}
