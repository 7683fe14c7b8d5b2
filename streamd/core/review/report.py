"""The status, metrics and alerts of the review."""

from collections.abc import Iterator
from typing import Any

from streamd.core.library.entry import Hold
from streamd.core.outlook.advice import review_failure
from streamd.core.policy import CurrentPolicy
from streamd.core.review.pending import PendingClips
from streamd.core.review.review import Review
from streamd.system.reports import Concern, Metric, Reporter, counter, gauge


class ReviewReport(Reporter):
    def __init__(self, held: PendingClips, review: Review, policy: CurrentPolicy) -> None:
        self._held = held
        self._review = review
        self._policy = policy

    def status(self, now: float) -> dict[str, Any]:
        held, policy = self._held, self._policy()
        if not (self._review.first_hold or held.counts.total()):
            return {"review": None}
        return {
            "review": {
                "checks_pictures": policy.checks_pictures,
                "approval": policy.approves_clips,
                "held": dict(held.counts),
                "max_held": policy.most_held,
                "stops_generation": held.is_full,
                "results": dict(self._review.results),
            }
        }

    def metrics(self, now: float) -> Iterator[Metric]:
        yield gauge("clips_held", "Clips that have not passed review.", self._held.counts, "state")
        yield counter("reviews", "Attempts to check a clip's pictures.", self._review.results, "result")

    def problems(self) -> dict[str, str | None]:
        failure = self._held.last_failure
        return {"review": failure and f"clips are held because they cannot be checked: {failure}"}

    def concerns(self, now: float) -> Iterator[Concern]:
        held, look = self._held, "Look under Review in the console, or run: streamd review"
        if advice := review_failure(held):
            yield Concern("review", "New clips are not checked, so they cannot air.", advice.cause, advice.action)
        if flagged := held.counts[Hold.FLAGGED]:
            cause = f"Flagged clips that are kept apart: {flagged}."
            yield Concern("flagged clips", "The review has flagged a clip.", cause, look, after_seconds=0)
        if left := held.counts[Hold.UNCHECKED] + held.counts[Hold.APPROVAL] - len(held.waiting):
            cause = f"Clips that were held under other settings: {left}."
            yield Concern("pending clips", "Clips wait for somebody to release them.", cause, look)
        if held.is_full and held.counts[Hold.APPROVAL]:
            cause = f"Clips that wait for approval: {held.counts[Hold.APPROVAL]}."
            yield Concern("approval", "Generation has stopped until clips are approved.", cause, look)
