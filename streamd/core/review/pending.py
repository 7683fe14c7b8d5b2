"""The clips that wait for review, as they bear on generation and on the verdict."""

from streamd.core.library.table import Library
from streamd.core.policy import CurrentPolicy
from streamd.core.values.entry import ClipState, Entry, Hold


class PendingClips:
    def __init__(self, library: Library, policy: CurrentPolicy) -> None:
        self.counts = library.hold_counts
        self.flagged_in_a_row = 0
        self._failures: dict[str, str] = {}
        self._library = library
        self._policy = policy

    def is_awaited(self, entry: Entry) -> bool:
        """Otherwise it was held under other settings. It then waits for a person, and holds nothing up."""
        hold, policy = entry.standing.hold, self._policy()
        return policy.checks_pictures if hold is Hold.UNCHECKED else hold is Hold.APPROVAL and policy.approves_clips

    @property
    def waiting(self) -> list[Entry]:
        return list(filter(self.is_awaited, pending.values())) if (pending := self._library.shelves.pending) else []

    @property
    def failures(self) -> list[str]:
        """Why each clip that is still unchecked could not be checked, the latest last."""
        return [cause for clip_id, cause in self._failures.items() if self._is_unchecked(clip_id)]

    @property
    def is_full(self) -> bool:
        return len(self.waiting) >= self._policy().most_pending

    @property
    def is_stuck(self) -> bool:
        """No new footage reaches the buffer, however well the generators work."""
        return len(self.failures) > 1 or self.is_full

    @property
    def wait_is_unknown(self) -> bool:
        """Nobody can say when a new clip will pass."""
        return bool(self.failures) or self._policy().approves_clips

    @property
    def last_failure(self) -> str | None:
        return next(reversed(self.failures), None)

    @property
    def failure_in_words(self) -> tuple[str, str]:
        """The cause, and what to do."""
        fix = "Check the server of review.url. streamd asks again by itself. To watch and release clips: streamd review"
        return f"Clips are held because they cannot be checked: {self.last_failure}.", fix

    def has_clip_of(self, prompt_id: str) -> bool:
        return (entry := self._library.of_prompt(prompt_id)) is not None and entry.state is ClipState.PENDING

    def seconds_of(self, show: str | None) -> float:
        """The footage that the show will have if all of it passes."""
        return sum(each.clip.seconds for each in self.waiting if each.clip.show == show and not each.next_gop)

    def note_failure(self, clip_id: str, cause: str) -> None:
        others = {each: why for each, why in self._failures.items() if each != clip_id and self._is_unchecked(each)}
        self._failures = others | {clip_id: cause}

    def _is_unchecked(self, clip_id: str) -> bool:
        return (entry := self._library.entries.get(clip_id)) is not None and entry.standing.hold is Hold.UNCHECKED
