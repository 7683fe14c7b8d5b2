"""The verdicts on clips, the clips that are held, and viewers' reports."""

from collections.abc import Sequence

from streamd.core.clips import Clip, HeldClip, Hold
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.review.complaint import Complaint
from streamd.core.review.complaints import Complaints
from streamd.core.review.held_clips import HeldClips
from streamd.core.review.review import Review
from streamd.core.takedowns import Takedowns


class ReviewInterface:
    def __init__(
        self, scheduler: Scheduler, held: HeldClips, review: Review, complaints: Complaints, takedowns: Takedowns
    ) -> None:
        self._scheduler = scheduler
        self._held = held
        self._review = review
        self._complaints = complaints
        self._takedowns = takedowns

    @property
    def first_hold(self) -> Hold | None:
        """What a new clip waits for. None without review."""
        return self._review.first_hold

    def checked(self, clip_id: str, flags: Sequence[str], now: float) -> None:
        """The endpoint's answer, for a clip or for the job that is preparing it. Without flags, it has passed."""
        self._review.checked(clip_id, flags, now, has_job=self._scheduler.find(clip_id) is not None)

    def not_checked(self, clip_id: str, cause: str) -> None:
        self._review.not_checked(clip_id, cause)

    def release(self, clip_id: str, now: float) -> Clip:
        return self._review.release(clip_id, now)

    def held(self, clip_id: str) -> HeldClip | None:
        return self._held.get(clip_id)

    def held_clips(self) -> list[HeldClip]:
        """Those that wait, and then those that are kept apart."""
        return [*self._held.waiting.values(), *self._held.apart.values()]

    def complain(self, clip_id: str, complaint: Complaint) -> None:
        self._takedowns.complain(clip_id, complaint)

    def dismiss_complaints(self, clip_id: str) -> Clip:
        return self._takedowns.dismiss_complaints(clip_id)

    def complaints_about(self, clip_id: str) -> Sequence[Complaint]:
        """Those that no operator has looked at."""
        return found.open if (found := self._complaints.of(clip_id)) else ()

    def reported_clips(self) -> list[Clip]:
        return list(self._complaints.open.values())
