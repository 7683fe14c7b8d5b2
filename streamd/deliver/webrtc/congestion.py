"""Whether a viewer's link can carry what it is sent."""

from streamd.deliver.webrtc.feedback import Feedback
from streamd.deliver.webrtc.rtp import HISTORY_PACKETS, PAYLOAD_BYTES

MOST_LOSS = 0.1
"""libwebrtc backs off above this too. Less is mended by sending packets again."""
PERIOD_SECONDS = 0.75
"""A period ends at the first keyframe after this, so that it is one whole GOP unless there are cuts."""
BAD_PERIODS = 3
"""In a row. A shorter outage, as when a phone changes cell, costs the viewer nothing afterwards."""


class Congestion:
    def __init__(self) -> None:
        self._began: float | None = None
        self._bad_periods = 0
        self._sent = 0
        self._wanted: dict[int, None] = {}
        """The latest packets that were asked for. On a long link a browser asks for each several times."""
        self._lost = 0
        self._missing = self._missing_before = 0

    def count_sent(self, packets: int) -> None:
        self._sent += packets

    def count_skipped(self, packets: int) -> None:
        """They did not fit in the viewer's queue."""
        self._sent += packets
        self._lost += packets

    def count_feedback(self, feedback: Feedback) -> None:
        self._missing = self._missing if feedback.missing is None else feedback.missing
        for sequence in feedback.wanted:
            self._lost += sequence not in self._wanted
            self._wanted[sequence] = None
            if len(self._wanted) > HISTORY_PACKETS:
                del self._wanted[next(iter(self._wanted))]

    def limit_kbps(self, now: float) -> float | None:
        """Call it at each keyframe. Once the link has been too narrow for a while, it gives about what got through."""
        if self._began is None:
            self._began = now
        if (seconds := now - self._began) < PERIOD_SECONDS:
            return None
        loss = max(self._lost, self._missing - self._missing_before) / max(self._sent, 1)
        arrived_kbps = max(1 - loss, 0) * self._sent * PAYLOAD_BYTES / 125 / seconds
        self._bad_periods = self._bad_periods + 1 if loss > MOST_LOSS else 0
        self._began, self._sent, self._lost, self._missing_before = now, 0, 0, self._missing
        if self._bad_periods < BAD_PERIODS:
            return None
        self._bad_periods = 0
        return arrived_kbps
