"""The status, metrics and alerts of the library's budgets and of viewers' reports."""

from collections.abc import Iterator
from typing import Any

from streamd.core.library.table import Library
from streamd.core.review.takedowns import Takedowns
from streamd.core.values.entry import BlockReason
from streamd.system.reports import Metric, Problem, Reporter, counter, gauge


class LibraryReport(Reporter):
    def __init__(self, library: Library, takedowns: Takedowns) -> None:
        self._library = library
        self._takedowns = takedowns

    def status(self, now: float) -> dict[str, Any]:
        library, (size_bytes, clips) = self._library, self._library.shelves.waiting_cut()
        return {
            "reruns": {
                "shelved_rehearsal_clips": len(library.shelves.shelved),
                "withheld": len(library.shelves.withheld),
            },
            "library": {
                "clips": len(library.entries),
                "awaiting_copies": library.block_counts[BlockReason.COPY],
                "evicted": dict(library.evicted),
                "trim": {"bytes": size_bytes, "clips": clips} if size_bytes else None,
            },
            "reports": {"clips": len(library.reported), "scenes_off_air": len(self._reported_off_air())},
        }

    def metrics(self, now: float) -> Iterator[Metric]:
        library = self._library
        yield gauge("clips_withheld", "Clips that are held off air.", len(library.shelves.withheld))
        yield counter(
            "clips_evicted",
            "Clips that a full budget has deleted: reruns, withheld or rejected.",
            library.evicted,
            "budget",
        )
        yield gauge(
            "library_excess_bytes", "The bytes that streamd state trim would delete.", library.shelves.waiting_cut()[0]
        )
        yield counter("viewer_reports", "Reports of clips that viewers have sent.", self._takedowns.reports_received)
        yield gauge("clips_reported", "Clips with reports that no operator has looked at.", len(library.reported))

    def problems_to_alert(self, now: float) -> Iterator[Problem]:
        # No title and no reason: a stranger wrote them, and an alert may go to a public room.
        action = "Look under Review in the console, or run: streamd review"
        if reported := self._library.reported:
            cause = f"The last is clip {next(reversed(reported))}, of {len(reported)} that nobody has looked at."
            yield Problem("viewers' reports", "Viewers have reported a clip.", cause, action, after_seconds=0)
        if self._reported_off_air():
            summary, cause = "Viewers' reports have taken a clip off air.", "It stays off until somebody looks at it."
            yield Problem("reported clips", summary, cause, action, after_seconds=0)

    def _reported_off_air(self) -> set[str]:
        return {e.clip.scene for e in self._library.reported.values() if BlockReason.REPORTS in e.standing.blocks}
