"""Keeps a new channel on the slate until it has `open_after_seconds` of footage."""

from dataclasses import dataclass

from streamd.core.events import ChannelOpened, Emit
from streamd.core.library.buffer import Buffer
from streamd.core.policy import CurrentPolicy


@dataclass(frozen=True)
class OpeningProgress:
    ready_seconds: float
    needed_seconds: float


class Opening:
    def __init__(self, buffer: Buffer, policy: CurrentPolicy, emit: Emit) -> None:
        self._buffer = buffer
        self._policy = policy
        self._emit = emit
        self._opened = False

    @property
    def ready_seconds(self) -> float:
        return self._buffer.lead_seconds + self._buffer.reruns.on_air.seconds

    @property
    def needed_seconds(self) -> float:
        """0 once the channel has opened."""
        return 0 if self._opened else self._policy().open_after_seconds

    @property
    def pending(self) -> bool:
        return not self._opened and self.ready_seconds < self.needed_seconds

    @property
    def progress(self) -> OpeningProgress | None:
        """None unless the channel is waiting to open."""
        return OpeningProgress(round(self.ready_seconds, 1), self.needed_seconds) if self.pending else None

    def restore(self, opened: bool) -> None:
        self._opened = opened

    def open(self) -> None:
        if not self._opened:
            self._opened = True
            self._emit(ChannelOpened())
