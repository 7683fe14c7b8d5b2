"""Whether anybody is watching."""

from streamd.core.events import Emit, IdleChanged
from streamd.core.policy import CurrentPolicy


class Idling:
    def __init__(self, policy: CurrentPolicy, emit: Emit) -> None:
        self.active = False
        self.unwatched_seconds = 0.0
        self.gpu_seconds_saved = 0.0
        self._policy = policy
        self._emit = emit

    def wake(self) -> None:
        self.unwatched_seconds = 0
        self._set(False)

    def record(self, seconds: float, gpu_seconds_saved: float) -> None:
        """That much has aired since the last call."""
        limit = self._policy().idle_after_seconds
        self.unwatched_seconds += seconds
        self.gpu_seconds_saved += gpu_seconds_saved
        self._set(limit is not None and self.unwatched_seconds >= limit)

    def _set(self, active: bool) -> None:
        if active != self.active:
            self.active = active
            self._emit(IdleChanged(active))
