"""The status, metrics and alerts of the review."""

from collections.abc import Iterator
from typing import Any

from streamd.core.policy import CurrentPolicy
from streamd.core.review.pending import PendingClips
from streamd.core.review.review import Review
from streamd.core.values.entry import Hold
from streamd.system.reports import Metric, Problem, Reporter, counter, gauge


class ReviewReport(Reporter):
    def __init__(self, pending: PendingClips, review: Review, policy: CurrentPolicy) -> None:
        self._pending = pending
        self._review = review
        self._policy = policy

    def status(self, now: float) -> dict[str, Any]:
        pending, policy = self._pending, self._policy()
        if not (self._review.first_hold or pending.counts.total()):
            return {"review": None}
        return {
            "review": {
                "checks_pictures": policy.checks_pictures,
                "approval": policy.approves_clips,
                "held": dict(pending.counts),
                "max_held": policy.most_pending,
                "stops_generation": pending.is_full,
                "results": dict(self._review.results),
            }
        }

    def metrics(self, now: float) -> Iterator[Metric]:
        yield gauge("clips_held", "Clips that have not passed review.", self._pending.counts, "state")
        yield counter(
            "reviews", "Attempts to check a clip's pictures: passed, flagged or error.", self._review.results, "result"
        )

    def problems(self) -> dict[str, str | None]:
        failure = self._pending.last_failure
        return {"review": failure and f"clips are held because they cannot be checked: {failure}"}

    def problems_to_alert(self, now: float) -> Iterator[Problem]:
        pending, look = self._pending, "Look under Review in the console, or run: streamd review"
        if pending.failures:
            yield Problem("review", "New clips are not checked, so they cannot air.", *pending.failure_in_words)
        if flagged := pending.counts[Hold.FLAGGED]:
            cause = f"Flagged clips that are kept apart: {flagged}."
            yield Problem("flagged clips", "The review has flagged a clip.", cause, look, after_seconds=0)
        if left := pending.counts[Hold.UNCHECKED] + pending.counts[Hold.APPROVAL] - len(pending.waiting):
            cause = f"Clips that were held under other settings: {left}."
            yield Problem("pending clips", "Clips wait for somebody to release them.", cause, look)
        if pending.is_full and pending.counts[Hold.APPROVAL]:
            cause = f"Clips that wait for approval: {pending.counts[Hold.APPROVAL]}."
            yield Problem("approval", "Generation has stopped until clips are approved.", cause, look)
